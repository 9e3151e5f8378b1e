import { type IDBPDatabase, type IDBPObjectStore, openDB, unwrap } from 'idb';
import { TabpostError } from '../protocol/errors.ts';
import { accountScope, randomId } from '../protocol/names.ts';
import { commitDeadline } from './deadline.ts';
import { isStub, LargeFiles } from './large-files.ts';

/** docs/architecture.md describes each store. A change to any of them needs a new version and a migration. */
const VERSION = 1;
const STORES = ['meta', 'outbox', 'blobs', 'marks', 'cursors', 'feed', 'chats'] as const;
export type Store = (typeof STORES)[number];

const OPEN_DEADLINE_MS = 10_000;

/** Without a value it deletes the key, and without a key it clears the store. */
export type Write = [store: Store, key?: IDBValidKey | IDBKeyRange, value?: unknown];

/** What can be fetched again, and so gives way when the quota is full. */
export const CACHE_STORES: Store[] = ['feed', 'chats'];

/** A file, where the browser stores no Blobs. */
interface FileBytes {
  type: string;
  size: number;
  bytes: ArrayBuffer;
}

interface Ownership {
  device: string;
  epoch: number;
}

type Claim = Ownership & { hasLargeFiles: boolean };

const CLOSED = 'The browser closed the database.';
const fenced = () => new TabpostError('fenced', 'Another worker has taken over.');

function storageError(cause: unknown): TabpostError {
  if (cause instanceof TabpostError) return cause;
  const { name, message } = cause as DOMException;
  if (name === 'QuotaExceededError') {
    return new TabpostError('storage-full', 'There is no room to save. Free some disk space and retry.');
  }
  if (name === 'VersionError') {
    return new TabpostError('storage-newer', 'A newer version of this app saved the data. Reload the page.');
  }
  return new TabpostError('storage-unavailable', `IndexedDB failed with ${name}: ${message}`);
}

/** One account's database, as its owner holds it. Opening it fences every earlier owner. */
export class Database {
  readonly device: string;
  readonly epoch: number;
  readonly largeFiles: LargeFiles;
  readonly #db: IDBPDatabase;

  private constructor(
    db: IDBPDatabase,
    { device, epoch, hasLargeFiles }: Claim,
    account: string,
    signal: AbortSignal,
  ) {
    this.#db = db;
    this.device = device;
    this.epoch = epoch;
    const main = {
      files: () => this.getAll('blobs'),
      noteUse: (isUsed: boolean) => this.commit([['meta', 'largeFiles', isUsed || undefined]]),
    };
    this.largeFiles = new LargeFiles(account, main, hasLargeFiles, signal);
  }

  /** Closes when `signal` aborts. `onClosed` reports a close by the browser, or for another version's sake. */
  static async open(
    account: string,
    signal: AbortSignal,
    onClosed: (error: TabpostError) => void,
  ): Promise<Database> {
    const closed = () => onClosed(new TabpostError('storage-closed', CLOSED));
    const deadline = setTimeout(
      () =>
        onClosed(
          new TabpostError('storage-blocked', 'The database is blocked. Close the other tabs of this app.'),
        ),
      OPEN_DEADLINE_MS,
    );
    try {
      const db = await openDB(accountScope(account), VERSION, {
        upgrade: (created, _from, _to, { done }) => {
          done.catch(reportedElsewhere);
          for (const store of STORES) created.createObjectStore(store);
        },
        blocking: closed,
        terminated: closed,
      });
      if (signal.aborted) db.close();
      signal.addEventListener('abort', () => db.close());

      const ownership = await claim(db).catch(async (error) => {
        if (error.name !== 'QuotaExceededError') throw error;
        // By itself, because a browser refuses any transaction that adds to a full quota.
        const clearing = db.transaction(CACHE_STORES, 'readwrite');
        await Promise.all([
          ...CACHE_STORES.map((store) => clearing.objectStore(store).clear()),
          clearing.done,
        ]);
        return claim(db);
      });
      return new Database(db, ownership, account, signal);
    } catch (error) {
      throw storageError(error);
    } finally {
      clearTimeout(deadline);
    }
  }

  async get<Value>(store: Store, key: IDBValidKey | IDBKeyRange): Promise<Value | undefined> {
    const value = await this.#read(store, (records) => records.get(key));
    if (store !== 'blobs' || !value || value instanceof Blob) return value;
    const file = isStub(value)
      ? this.largeFiles.read(value).catch((error) => Promise.reject(storageError(error)))
      : new Blob([value.bytes], { type: value.type });
    return file as Value;
  }

  getAll<Value>(store: Store, range?: IDBKeyRange): Promise<Value[]> {
    return this.#read(store, (records) => records.getAll(range));
  }

  /** All or nothing, on disk when it resolves, and only while this is still the newest owner. */
  async commit(writes: Write[]): Promise<void> {
    await this.#commit(writes).catch(async (error: TabpostError) => {
      if (error.code !== 'storage-unavailable' || !writes.some(isFileWrite)) throw error;
      // A private window of WebKit refuses Blobs. No file is read into memory if it refuses everything.
      await this.#commit([]);
      return this.#commit(await Promise.all(writes.map(withoutBlob)));
    });
    const files = writes.filter(([store]) => store === 'blobs');
    if (files.length > 0) this.largeFiles.committed(files.map(([, , value]) => value));
  }

  #commit(writes: Write[]): Promise<void> {
    let deadline: ReturnType<typeof setTimeout> | undefined;
    return new Promise<void>((resolve, reject) => {
      const stores = new Set<Store>(['meta', ...writes.map(([store]) => store)]);
      const transaction = this.#db.transaction([...stores], 'readwrite', { durability: 'strict' });
      // Raw requests: a promise for each would only repeat what `done` reports.
      const raw = unwrap(transaction) as IDBTransaction;
      transaction.done.then(resolve, (error) => reject(raw.error ?? error));
      const abort = (error: unknown) => {
        reject(error);
        try {
          raw.abort();
        } catch {
          // The commit has begun. The next owner finds out whether it landed.
        }
      };
      const fence = raw.objectStore('meta').get('owner');
      fence.onsuccess = () => (fence.result?.epoch === this.epoch ? raw.commit() : abort(fenced()));

      try {
        for (const [name, key, value] of writes) {
          const store = raw.objectStore(name);
          if (key === undefined) store.clear();
          else if (value === undefined) store.delete(key);
          else store.put(value, key as IDBValidKey);
        }
      } catch (error) {
        // Otherwise the writes before the one that threw would commit alone.
        abort(error);
      }
      const files = writes.filter(isFileWrite).map(([, , file]) => file);
      deadline = commitDeadline(files, abort);
    })
      .catch((error) => Promise.reject(storageError(error)))
      .finally(() => clearTimeout(deadline));
  }

  /** Fenced like a write: what a newer owner has stored does not fit this one's memory. */
  async #read<Value>(name: Store, request: (store: IDBPObjectStore) => Promise<Value>): Promise<Value> {
    try {
      const transaction = this.#db.transaction(['meta', name]);
      transaction.done.catch(reportedElsewhere);
      const [owner, value] = await Promise.all([
        transaction.objectStore('meta').get('owner'),
        request(transaction.objectStore(name) as IDBPObjectStore),
      ]);
      if (owner?.epoch !== this.epoch) throw fenced();
      return value;
    } catch (error) {
      throw storageError(error);
    }
  }
}

/** Takes the next epoch. */
async function claim(db: IDBPDatabase): Promise<Claim> {
  const { store, done } = db.transaction('meta', 'readwrite', { durability: 'strict' });
  const advance = async () => {
    const [stored, hasLargeFiles = false] = await Promise.all([store.get('owner'), store.get('largeFiles')]);
    const last: Ownership = stored ?? { device: randomId(), epoch: 0 };
    const next = { device: last.device, epoch: last.epoch + 1 };
    await store.put(next, 'owner');
    return { ...next, hasLargeFiles };
  };
  const [ownership] = await Promise.all([advance(), done]);
  return ownership;
}

function isFileWrite(write: Write): write is ['blobs', IDBValidKey, Blob] {
  return write[0] === 'blobs' && write[2] instanceof Blob;
}

async function withoutBlob(write: Write): Promise<Write> {
  if (!isFileWrite(write)) return write;
  const [store, key, blob] = write;
  const bytes = await blob.arrayBuffer().catch((error) => Promise.reject(storageError(error)));
  return [store, key, { type: blob.type, size: blob.size, bytes } satisfies FileBytes];
}

/** An abort fails the transaction's request too, and the error is taken from there. */
function reportedElsewhere(): void {}
