import pLimit from 'p-limit';
import { SLICE_MS } from '../fairness/turns.ts';
import { background, nextLoop, sleep, type Timer } from '../timers.ts';
import type { Connection, Database, Sql, Watcher } from './database.ts';
import {
  firstValue,
  type Prepare,
  preparerOf,
  SqliteConnection,
  type SqliteHandle,
} from './sqlite-connection.ts';

const BUSY_TIMEOUT_MS = 5000;
const MAX_BUSY_PAUSE_MS = 50;
const MAX_OPEN_TRIES = 10;
/** SQLite reads a negative size as KiB. */
const DEFAULT_CACHE_SIZE = -2000;
const CACHE_SIZE = -32_000;
const READ_ALLOWANCE_MS = 15;
const POLL_MS = 1000;
const MAX_SECOND_HANDLES = 16;
/** BUSY, LOCKED, NOMEM, READONLY, IOERR, FULL and CANTOPEN: by number in `node:sqlite`, by name in better-sqlite3. */
const TRANSIENT_NUMBERS = new Set([5, 6, 7, 8, 10, 13, 14]);
const TRANSIENT_NAMES = /^SQLITE_(BUSY|LOCKED|NOMEM|READONLY|IOERR|FULL|CANTOPEN)/;

type HandleClass = new (file: string) => SqliteHandle & { close(): void };

/** Another process has the write lock, or the app has a transaction of its own open on the handle. */
class Occupied extends Error {}

/**
 * One connection, on which transactions take turns. The app may use it too, so a transaction stays open only for one
 * run of microtasks, in which no timer or request of the app can fire.
 */
export class SqliteDatabase implements Database {
  readonly dialect = 'sqlite';
  readonly maxReads = Number.POSITIVE_INFINITY;
  readonly linkMs = 0;
  readonly #handle: SqliteHandle;
  readonly #prepare: Prepare;
  readonly #turns = pLimit(1);
  readonly #secondHandles = pLimit(MAX_SECOND_HANDLES);
  /** Empty for a database in memory. */
  #file = '';
  #busyTimeoutMs = BUSY_TIMEOUT_MS;
  #sliceStart = 0;
  #poll: Timer | undefined;

  static async open(handle: SqliteHandle, isStrict: boolean): Promise<SqliteDatabase> {
    const database = new SqliteDatabase(handle);
    for (let tries = 1; ; tries++) {
      try {
        database.#configure(isStrict);
        return database;
      } catch (error) {
        // Two processes that switch a new file to WAL together get BUSY at once, whatever the timeout.
        if (tries === MAX_OPEN_TRIES || !database.isTransient(error)) throw error;
        await sleep(Math.random() * 20 * tries);
      }
    }
  }

  private constructor(handle: SqliteHandle) {
    this.#handle = handle;
    this.#prepare = preparerOf(handle);
  }

  get readAllowanceMs(): number {
    return this.#canOpenAgain ? READ_ALLOWANCE_MS : Number.POSITIVE_INFINITY;
  }

  /** A tick that a microtask asks for comes when no microtask is left, and before any timer or I/O. */
  afterPause(callback: () => void): void {
    process.nextTick(callback);
  }

  write<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    return this.#whenFree(async () => {
      // From a fresh task, so that none of the app's own microtasks are still to come.
      await nextLoop();
      this.#beginWrite();
      return this.#finish(work, 'ROLLBACK');
    });
  }

  async read<T>(work: (sql: Sql) => Promise<T>, { mayTakeLong = false } = {}): Promise<T> {
    if (mayTakeLong && this.#canOpenAgain) {
      try {
        return await this.#secondHandles(() => this.#readApart(work));
      } catch (error) {
        // A second handle lacks the functions, attachments and key that the app gave to its own.
        if (!/SQLITE_/.test(Object(error).code)) throw error;
      }
    }
    return this.#whenFree(async () => {
      if (Math.abs(Date.now() - this.#sliceStart) > SLICE_MS) {
        await nextLoop();
        this.#sliceStart = Date.now();
      }
      this.#begin('BEGIN');
      // Whatever was written during a read is the app's own, and stays.
      return this.#finish(work, 'COMMIT');
    });
  }

  isTransient(error: unknown): boolean {
    const { code, errcode } = Object(error);
    return error instanceof Occupied || TRANSIENT_NUMBERS.has(errcode & 0xff) || TRANSIENT_NAMES.test(code);
  }

  isStatementTimeout(): boolean {
    return false;
  }

  broadcast(): void {
    // SQLite has no channel between processes.
  }

  /** Notices another process's commits, such as an admin script's, within a second. */
  async watch(watcher: Watcher): Promise<void> {
    if (!this.#file) return;
    let seen = this.#pragma('data_version');
    const poll = () => {
      this.#poll = background(poll, POLL_MS);
      try {
        const version = this.#pragma('data_version');
        if (version !== seen) watcher.missed();
        seen = version;
      } catch {
        // The next poll asks again, and reads and writes report the database's trouble.
      }
    };
    poll();
  }

  async close(): Promise<void> {
    clearTimeout(this.#poll);
    await this.#turns(() => {});
  }

  get #canOpenAgain(): boolean {
    return this.#file !== '' && 'close' in this.#handle.constructor.prototype;
  }

  #configure(isStrict: boolean): void {
    const handle = this.#handle;
    this.#busyTimeoutMs = Number(this.#pragma('busy_timeout')) || BUSY_TIMEOUT_MS;
    handle.exec(`PRAGMA busy_timeout = ${this.#busyTimeoutMs}`);
    this.#pragma('journal_mode = WAL');
    this.#file = String(
      firstValue(this.#prepare("SELECT file FROM pragma_database_list WHERE name = 'main'")),
    );
    // A batch that outgrows the default 2 MB writes its pages more than once.
    if (Number(this.#pragma('cache_size')) === DEFAULT_CACHE_SIZE)
      handle.exec(`PRAGMA cache_size = ${CACHE_SIZE}`);
    // Only macOS knows fullfsync. Its plain fsync stops at the drive's cache.
    if (isStrict) handle.exec('PRAGMA synchronous = FULL; PRAGMA fullfsync = ON');
  }

  #pragma(text: string): unknown {
    return firstValue(this.#prepare(`PRAGMA ${text}`));
  }

  /** Waits for a lock between turns and off the thread, where SQLite's own wait would stop the whole process. */
  async #whenFree<T>(transact: () => Promise<T>): Promise<T> {
    for (let waitedMs = 0; ; ) {
      try {
        return await this.#turns(transact);
      } catch (error) {
        if (!(error instanceof Occupied) || waitedMs > this.#busyTimeoutMs) throw error;
        const pauseMs = Math.min(waitedMs + 1, MAX_BUSY_PAUSE_MS);
        waitedMs += pauseMs;
        await sleep(pauseMs);
      }
    }
  }

  #beginWrite(): void {
    if (this.#file) this.#handle.exec('PRAGMA busy_timeout = 0');
    try {
      this.#begin('BEGIN IMMEDIATE');
    } finally {
      if (this.#file) this.#handle.exec(`PRAGMA busy_timeout = ${this.#busyTimeoutMs}`);
    }
  }

  #begin(text: string): void {
    const statement = this.#prepare(text);
    try {
      statement.run();
    } catch (cause) {
      const { code, errcode } = Object(cause);
      // A plain BEGIN fails with SQLite's general error only inside another transaction.
      const isOccupied = [1, 5].includes(errcode & 0xff) || /^SQLITE_(ERROR|BUSY)/.test(code);
      throw isOccupied ? new Occupied('Another transaction has the database.', { cause }) : cause;
    }
  }

  async #finish<T>(work: (connection: Connection) => Promise<T>, onError: string): Promise<T> {
    const connection = new SqliteConnection(this.#handle, this.#prepare);
    try {
      const value = await work(connection);
      this.#prepare('COMMIT').run();
      return value;
    } catch (error) {
      this.#abandon(onError);
      throw error;
    } finally {
      connection.end();
    }
  }

  #abandon(statement: string): void {
    try {
      this.#handle.exec(statement);
    } catch {
      // After some errors, such as a full disk, SQLite has rolled back by itself.
    }
  }

  /** With WAL, a second handle keeps its own state for as long as it likes, and lets others run between statements. */
  async #readApart<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    const handle = new (this.#handle.constructor as HandleClass)(this.#file);
    const connection = new SqliteConnection(handle, preparerOf(handle));
    try {
      handle.exec('PRAGMA query_only = ON; BEGIN');
      return await work({
        all: (text, params) => nextLoop().then(() => connection.all(text, params)),
        run: (text, params) => nextLoop().then(() => connection.run(text, params)),
      });
    } finally {
      connection.end();
      handle.close();
    }
  }
}
