import { type IDBPDatabase, openDB } from 'idb';
import { TabpostError } from '../../protocol/errors.ts';
import type { SignIns } from '../transport.ts';

const DATABASE = 'tabpost-sign-in';
const STORE = 'meta';
const KEY = 'account';

/**
 * A browser has one set of cookies, which a worker can't read. So they are taken to belong to the account that a
 * tab connected for last. That is stored, because the first account's tab can outlive the second's, and this worker.
 */
export class LatestSignIn implements SignIns {
  #database: Promise<IDBPDatabase> | undefined;
  /** Stands in for the record until it is written, which on a full disk is never. */
  #unsaved: { account: string } | undefined;

  note(account: string): void {
    const signIn = { account };
    this.#unsaved = signIn;
    this.#use((database) => database.put(STORE, account, KEY)).then(
      () => {
        if (this.#unsaved === signIn) this.#unsaved = undefined;
      },
      () => undefined,
    );
  }

  async confirm(account: string): Promise<void> {
    const stored = this.#unsaved?.account ?? (await this.#use(readAccount));
    if ((this.#unsaved?.account ?? stored ?? account) === account) return;
    throw new TabpostError(
      'account-mismatch',
      'Another account has signed in since. Sign in again, and reload the page.',
    );
  }

  async #use<Value>(task: (database: IDBPDatabase) => Promise<Value>): Promise<Value> {
    this.#database ??= openDB(DATABASE, 1, {
      upgrade: (created, _from, _to, { done }) => {
        // An aborted upgrade fails the open too, and the error is taken from there.
        done.catch(() => undefined);
        created.createObjectStore(STORE);
      },
      blocking: () => this.#close(),
      terminated: () => this.#close(),
    });
    try {
      return await task(await this.#database);
    } catch (error) {
      this.#close();
      throw error;
    }
  }

  #close(): void {
    this.#database?.then(
      (database) => database.close(),
      () => undefined,
    );
    this.#database = undefined;
  }
}

/** `database.get` would leave an abort of its transaction unhandled. */
async function readAccount(database: IDBPDatabase): Promise<string | undefined> {
  const { store, done } = database.transaction(STORE);
  const [account] = await Promise.all([store.get(KEY), done]);
  return account;
}

/** Rejects if only cookies would say whose request this is, and they may be another account's. */
export async function confirmAuthor(
  { headers, credentials }: Request,
  { account, token }: { account: string; token: string | undefined },
  signIns: SignIns | undefined,
): Promise<void> {
  if (token || headers.has('authorization') || credentials === 'omit') return;
  await signIns?.confirm(account);
}
