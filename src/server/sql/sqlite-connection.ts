import {
  type Connection,
  cacheByText,
  type SqlParams,
  type Table,
  type TableRow,
  transactionEnded,
} from './database.ts';
import { lend } from './lend.ts';

interface Statement {
  all(...params: unknown[]): unknown[];
  run(...params: unknown[]): { changes: number | bigint };
}

export type Prepare = (text: string) => Statement;

/** `DatabaseSync` from `node:sqlite`, or a better-sqlite3 database. */
export interface SqliteHandle {
  exec(text: string): unknown;
  prepare(text: string): { all(...params: never[]): unknown[]; run(...params: never[]): unknown };
}

const ROWS_PER_INSERT = 32;

export function preparerOf(handle: SqliteHandle): Prepare {
  return cacheByText(
    (text) => handle.prepare(text.replaceAll('= ANY(?)', 'IN (SELECT value FROM json_each(?))')) as Statement,
  );
}

export function firstValue(statement: Statement): unknown {
  return Object.values(statement.all()[0] ?? {})[0];
}

/** A transaction on a handle that the app may use too. SQLite's count of changed rows shows when it has. */
export class SqliteConnection implements Connection {
  readonly #handle: SqliteHandle;
  #prepare: Prepare;
  /** The count when the savepoint opened, and how many of the changes since then went through this object. */
  #savepoint: { openedAt: number; seen: number } | undefined;
  #suspension: 'clean' | 'read-only' | undefined;

  constructor(handle: SqliteHandle, prepare: Prepare) {
    this.#handle = handle;
    this.#prepare = prepare;
  }

  end(): void {
    this.#prepare = () => {
      throw transactionEnded();
    };
  }

  async all<Row>(text: string, params: SqlParams = []): Promise<Row[]> {
    return this.#counting(() => this.#prepare(text).all(...params.map(toSqlite)) as Row[]);
  }

  async run(text: string, params: SqlParams = []): Promise<number> {
    return this.#counting(() => Number(this.#prepare(text).run(...params.map(toSqlite)).changes));
  }

  async script(text: string): Promise<void> {
    this.#handle.exec(text);
  }

  async insert(table: Table, rows: TableRow[]): Promise<void> {
    const { one, many } = insertTextsOf(table);
    this.#counting(() => {
      let start = 0;
      for (; start + ROWS_PER_INSERT <= rows.length; start += ROWS_PER_INSERT) {
        this.#prepare(many).run(...([] as TableRow).concat(...rows.slice(start, start + ROWS_PER_INSERT)));
      }
      for (const row of rows.slice(start)) this.#prepare(one).run(...row);
    });
  }

  insertSoon(table: Table, rows: TableRow[]): Promise<void> {
    return this.insert(table, rows);
  }

  lend(beforeUse: () => void): unknown {
    return lend(this.#handle, () => {
      beforeUse();
      this.resume();
    });
  }

  async openSavepoint(): Promise<void> {
    this.#open();
  }

  async releaseSavepoint(): Promise<void> {
    this.#release();
  }

  async undoSavepoint(): Promise<void> {
    this.#prepare('ROLLBACK TO tabpost_step').run();
    this.#release();
  }

  hasUnseenWrites(): boolean {
    return this.#savepoint !== undefined && this.#changesInSavepoint() !== this.#savepoint.seen;
  }

  /**
   * If the handler has written nothing, the app may write meanwhile, and the savepoint then moves past those rows.
   * Otherwise the two could not be undone apart, so the app's write is made to fail.
   */
  suspend(): void {
    this.#suspension = this.#changesInSavepoint() === 0 ? 'clean' : 'read-only';
    if (this.#suspension === 'read-only') this.#handle.exec('PRAGMA query_only = ON');
  }

  resume(): void {
    if (this.#suspension === 'read-only') this.#handle.exec('PRAGMA query_only = OFF');
    if (this.#suspension === 'clean' && this.#changesInSavepoint() > 0) {
      this.#release();
      this.#open();
    }
    this.#suspension = undefined;
  }

  async lock(): Promise<void> {
    // BEGIN IMMEDIATE has locked the whole database.
  }

  async notify(): Promise<void> {
    // Other processes poll.
  }

  #open(): void {
    this.#prepare('SAVEPOINT tabpost_step').run();
    this.#savepoint = { openedAt: this.#totalChanges(), seen: 0 };
  }

  #release(): void {
    this.#savepoint = undefined;
    this.#prepare('RELEASE tabpost_step').run();
  }

  #counting<T>(statements: () => T): T {
    const savepoint = this.#savepoint;
    if (!savepoint) return statements();
    const before = this.#totalChanges();
    try {
      return statements();
    } finally {
      savepoint.seen += this.#totalChanges() - before;
    }
  }

  #changesInSavepoint(): number {
    return this.#savepoint ? this.#totalChanges() - this.#savepoint.openedAt : 0;
  }

  #totalChanges(): number {
    return Number(firstValue(this.#prepare('SELECT total_changes()')));
  }
}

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
    // To undo a statement that fails half-way, SQLite would first copy each page that it changes.
    const text = (count: number) =>
      `INSERT OR FAIL INTO ${table.name} (${columns}) VALUES ${Array(count).fill(row)} ${table.onConflict ?? ''}`;
    texts = { one: text(1), many: text(ROWS_PER_INSERT) };
    insertTexts.set(table, texts);
  }
  return texts;
}
