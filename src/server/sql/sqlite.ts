import { background, sleep, type Timer } from '../timers.ts';
import {
  type Connection,
  cacheByText,
  type Database,
  type Sql,
  type SqlParams,
  type Table,
  type TableRow,
  transactionEnded,
  type Watcher,
} from './database.ts';

interface Statement {
  all(...params: unknown[]): unknown[];
  run(...params: unknown[]): { changes: number | bigint };
}

/** `DatabaseSync` from `node:sqlite`, or a better-sqlite3 database. */
export interface SqliteHandle {
  exec(text: string): unknown;
  prepare(text: string): { all(...params: never[]): unknown[]; run(...params: never[]): unknown };
}

const BUSY_TIMEOUT_MS = 5000;
const MAX_OPEN_TRIES = 10;
/** SQLite reads a negative size as KiB. */
const DEFAULT_CACHE_SIZE = -2000;
const CACHE_SIZE = -32_000;
const POLL_MS = 1000;
const ROWS_PER_INSERT = 32;
/** BUSY, LOCKED, NOMEM, READONLY, IOERR, FULL and CANTOPEN: by number in `node:sqlite`, by name in better-sqlite3. */
const TRANSIENT_NUMBERS = new Set([5, 6, 7, 8, 10, 13, 14]);
const TRANSIENT_NAMES = /^SQLITE_(BUSY|LOCKED|NOMEM|READONLY|IOERR|FULL|CANTOPEN)/;

/** One connection, so transactions take turns: a read never sees an async handler's uncommitted rows. */
export class SqliteDatabase implements Database {
  readonly dialect = 'sqlite';
  readonly #handle: SqliteHandle;
  readonly #prepare: (text: string) => Statement;
  #isShared = false;
  #turn: Promise<unknown> = Promise.resolve();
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
    this.#prepare = cacheByText(
      (text) =>
        handle.prepare(text.replaceAll('= ANY(?)', 'IN (SELECT value FROM json_each(?))')) as Statement,
    );
  }

  write<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    return this.#transact('BEGIN IMMEDIATE', work);
  }

  read<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    return this.#transact('BEGIN', work);
  }

  isTransient(error: unknown): boolean {
    const { code, errcode } = Object(error);
    return TRANSIENT_NUMBERS.has(errcode & 0xff) || TRANSIENT_NAMES.test(code);
  }

  broadcast(): void {
    // SQLite has no channel between processes.
  }

  /** Notices another process's commits, such as an admin script's, within a second. */
  async watch(watcher: Watcher): Promise<void> {
    if (!this.#isShared) return;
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
    await this.#turn;
  }

  #configure(isStrict: boolean): void {
    const handle = this.#handle;
    if (!Number(this.#pragma('busy_timeout'))) handle.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
    this.#isShared = this.#pragma('journal_mode = WAL') !== 'memory';
    // A batch that outgrows the default 2 MB writes its pages more than once.
    if (Number(this.#pragma('cache_size')) === DEFAULT_CACHE_SIZE)
      handle.exec(`PRAGMA cache_size = ${CACHE_SIZE}`);
    // Only macOS knows fullfsync. Its plain fsync stops at the drive's cache.
    if (isStrict) handle.exec('PRAGMA synchronous = FULL; PRAGMA fullfsync = ON');
  }

  #pragma(text: string): unknown {
    return Object.values(this.#prepare(`PRAGMA ${text}`).all()[0] ?? {})[0];
  }

  #transact<T>(begin: string, work: (connection: Connection) => Promise<T>): Promise<T> {
    const done = this.#turn.then(async () => {
      const connection = new SqliteConnection(this.#handle, this.#prepare);
      this.#prepare(begin).run();
      try {
        const value = await work(connection);
        this.#prepare('COMMIT').run();
        return value;
      } catch (error) {
        this.#rollBack();
        throw error;
      } finally {
        connection.end();
      }
    });
    this.#turn = done.then(ignore, ignore);
    return done;
  }

  #rollBack(): void {
    try {
      this.#handle.exec('ROLLBACK');
    } catch {
      // After some errors, such as a full disk, SQLite has rolled back by itself.
    }
  }
}

function ignore(): void {}

function toSqlite(param: SqlParams[number]): unknown {
  if (Array.isArray(param)) return JSON.stringify(param);
  return typeof param === 'boolean' ? Number(param) : param;
}

const insertTexts = new WeakMap<Table, { one: string; many: string }>();

function insertTextsOf(table: Table): { one: string; many: string } {
  let texts = insertTexts.get(table);
  if (!texts) {
    const columns = Object.keys(table.columns);
    const row = `(${columns.map(() => '?')})`;
    const text = (count: number) =>
      `INSERT INTO ${table.name} (${columns}) VALUES ${Array(count).fill(row)} ${table.onConflict ?? ''}`;
    texts = { one: text(1), many: text(ROWS_PER_INSERT) };
    insertTexts.set(table, texts);
  }
  return texts;
}

class SqliteConnection implements Connection {
  readonly native: SqliteHandle;
  #prepare: (text: string) => Statement;

  constructor(handle: SqliteHandle, prepare: (text: string) => Statement) {
    this.native = handle;
    this.#prepare = prepare;
  }

  end(): void {
    this.#prepare = () => {
      throw transactionEnded();
    };
  }

  async all<Row>(text: string, params: SqlParams = []): Promise<Row[]> {
    return this.#prepare(text).all(...params.map(toSqlite)) as Row[];
  }

  async run(text: string, params: SqlParams = []): Promise<number> {
    return Number(this.#prepare(text).run(...params.map(toSqlite)).changes);
  }

  async script(text: string): Promise<void> {
    this.native.exec(text);
  }

  async insert(table: Table, rows: TableRow[]): Promise<void> {
    const { one, many } = insertTextsOf(table);
    let start = 0;
    for (; start + ROWS_PER_INSERT <= rows.length; start += ROWS_PER_INSERT) {
      this.#prepare(many).run(...([] as TableRow).concat(...rows.slice(start, start + ROWS_PER_INSERT)));
    }
    for (const row of rows.slice(start)) this.#prepare(one).run(...row);
  }

  async lock(): Promise<void> {
    // BEGIN IMMEDIATE has locked the whole database.
  }

  async notify(): Promise<void> {
    // Other processes poll.
  }
}
