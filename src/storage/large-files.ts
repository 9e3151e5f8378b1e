/**
 * A transaction holds up all others of its database until its files are on disk. So large files are written to a
 * database of their own first, and the account's database gets a stub for each.
 */
import { type IDBPDatabase, openDB } from 'idb';
import { randomId } from '../protocol/names.ts';
import { commitDeadline } from './deadline.ts';

const STORE = 'files';

/** Rejects unless the work of writing `files` ends in time. */
function inTime(work: Promise<void>, files: Blob[]): Promise<void> {
  return new Promise((resolve, reject) => {
    const deadline = commitDeadline(files, reject);
    work.then(resolve, reject).finally(() => clearTimeout(deadline));
  });
}

export interface Stub {
  largeFile: string;
}

export function isStub(value: unknown): value is Stub {
  return typeof (value as Stub | undefined)?.largeFile === 'string';
}

interface MainDatabase {
  /** Every stored file and stub. It rejects once another owner has taken over. */
  files(): Promise<unknown[]>;
  /** Records whether there may be large files, so that an owner without any opens nothing for them. */
  noteUse(isUsed: boolean): Promise<void>;
}

export class LargeFiles {
  readonly #name: string;
  readonly #main: MainDatabase;
  readonly #signal: AbortSignal;
  /** Written by this owner, and not yet stored as a stub. */
  readonly #staged = new Set<string>();
  #db: Promise<IDBPDatabase> | undefined;
  #swept = Promise.resolve();
  #isUsed: boolean;
  #isSweepDue = false;

  constructor(account: string, main: MainDatabase, isUsed: boolean, signal: AbortSignal) {
    this.#name = `tabpost-files:${account}`;
    this.#main = main;
    this.#isUsed = isUsed;
    this.#signal = signal;
    this.committed([]);
  }

  async stage(blobs: Blob[]): Promise<string[]> {
    const ids = blobs.map(randomId);
    for (const id of ids) this.#staged.add(id);
    this.#isUsed = true;
    try {
      await inTime(this.#write(blobs, ids), blobs);
      return ids;
    } catch (error) {
      this.abandon(ids);
      throw error;
    }
  }

  /** Removes those that no stub names. A command that comes later saves its files itself. Call between two turns. */
  abandon(ids: Iterable<string>): void {
    for (const id of ids) this.#staged.delete(id);
    this.committed([]);
  }

  /** Resolves when only the files that a stub names are left, or else leaves the rest to the next owner. */
  tidy(): Promise<void> {
    this.abandon(this.#staged);
    return inTime(this.#swept, []).catch(() => undefined);
  }

  /** Nothing for what an earlier owner staged, which may have been swept or cleared since. */
  stubOf(id: string | undefined): Stub | undefined {
    return id !== undefined && this.#staged.has(id) ? { largeFile: id } : undefined;
  }

  async read({ largeFile }: Stub): Promise<Blob | undefined> {
    return (await this.#open()).get(STORE, largeFile);
  }

  /** Call with the files and stubs of each transaction that wrote or removed any. It removes what no stub names. */
  committed(values: unknown[]): void {
    for (const value of values) if (isStub(value)) this.#staged.delete(value.largeFile);
    if (!this.#isUsed || this.#isSweepDue) return;
    this.#isSweepDue = true;
    // What fails is swept the next time.
    this.#swept = this.#swept.then(() => this.#sweep()).catch(() => undefined);
  }

  async #write(blobs: Blob[], ids: string[]): Promise<void> {
    await this.#main.noteUse(true);
    const db = await this.#open();
    // The last sweep may be over.
    if (!ids.every((id) => this.#staged.has(id))) return;
    const { store, done } = db.transaction(STORE, 'readwrite', { durability: 'strict' });
    await Promise.all([...blobs.map((blob, index) => store.put(blob, ids[index])), done]);
  }

  async #sweep(): Promise<void> {
    this.#isSweepDue = false;
    const db = await this.#open();
    // In this order, so that a file on its way from staged to stored is found in one of the two.
    const ids = await db.getAllKeys(STORE);
    const kept = new Set(this.#staged);
    for (const value of await this.#main.files()) if (isStub(value)) kept.add(value.largeFile);
    for (const id of ids) if (!kept.has(id as string)) await db.delete(STORE, id);
    if (kept.size + this.#staged.size > 0 || this.#isSweepDue) return;
    this.#isUsed = false;
    await this.#main.noteUse(false);
  }

  #open(): Promise<IDBPDatabase> {
    this.#db ??= openDB(this.#name, 1, { upgrade: (created) => void created.createObjectStore(STORE) }).then(
      (db) => {
        db.onversionchange = () => db.close();
        if (this.#signal.aborted) db.close();
        this.#signal.addEventListener('abort', () => db.close());
        return db;
      },
    );
    return this.#db;
  }
}
