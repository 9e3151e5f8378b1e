/** The little that the server needs from a database. Everything above this is written once for SQLite and PostgreSQL. */
import { TabpostError } from '../../protocol/errors.ts';

export type SqlValue = string | number | bigint | boolean | null | Uint8Array;
export type SqlParams = readonly (SqlValue | readonly string[] | readonly number[])[];

/** Placeholders are `?`. A list goes to `= ANY(?)`. Both work on both databases. */
export interface Sql {
  all<Row = Record<string, unknown>>(text: string, params?: SqlParams): Promise<Row[]>;
  /** Returns how many rows changed. */
  run(text: string, params?: SqlParams): Promise<number>;
}

/** The target of a bulk insert. Its names are SQL, so they must never come from a client. */
export interface Table {
  name: string;
  /** In the order of a row's values. */
  columns: Record<string, 'text' | 'bigint'>;
  /** Such as `ON CONFLICT DO NOTHING`. */
  onConflict?: string;
}

export type TableRow = (string | number | null)[];

/** An open write transaction. */
export interface Connection extends Sql {
  /** The driver's own object. `beforeUse` runs before each of its methods, and may throw. */
  lend(beforeUse: () => void): unknown;
  /** One savepoint is open at a time. */
  openSavepoint(): Promise<void>;
  releaseSavepoint(): Promise<void>;
  undoSavepoint(): Promise<void>;
  /** Whether something has written since the savepoint without going through this object. */
  hasUnseenWrites(): boolean;
  /** The transaction stays open while a handler waits. Until `resume`, nobody else's write may come to depend on it. */
  suspend(): void;
  resume(): void;
  script(text: string): Promise<void>;
  /** If it fails, some of the rows may be in, so the transaction must not commit. */
  insert(table: Table, rows: TableRow[]): Promise<void>;
  /** `insert`, for when no savepoint is open. It may share a statement with others, and a later call may throw its error. */
  insertSoon(table: Table, rows: TableRow[]): Promise<void>;
  /** Excludes other processes' holders of these names until the commit. */
  lock(names: Iterable<string>): Promise<void>;
  /** Reaches every process's watcher, if the transaction commits. */
  notify(messages: () => string[]): Promise<void>;
}

export interface WriteOptions {
  mayTakeLong?: boolean;
  /** An exclusive transaction runs beside no other that has a turn, in any process. */
  turn?: 'shared' | 'exclusive';
}

export interface Watcher {
  message(text: string): void;
  /** Another process may have written anything, unannounced. */
  missed(): void;
}

export interface Database {
  readonly dialect: 'sqlite' | 'postgres';
  /** How many of the app's reads can run at once, and still leave connections for the server's own work. */
  readonly maxReads: number;
  /** After this long a read holds others up, and had better start again with `mayTakeLong`. */
  readonly readAllowanceMs: number;
  /** How much of a short transaction's time may be only its round trips. */
  readonly linkMs: number;
  /** See `HandlingSettings`. */
  afterPause(callback: () => void): void;
  /** Runs `work` again if it loses a deadlock. Throws `commit-unknown` if the commit got no answer. */
  write<T>(work: (connection: Connection) => Promise<T>, options?: WriteOptions): Promise<T>;
  /** `work` sees one committed state. */
  read<T>(work: (sql: Sql) => Promise<T>, options?: { mayTakeLong?: boolean }): Promise<T>;
  /** Whether the error is the database's trouble, and no fault of the statement. */
  isTransient(error: unknown): boolean;
  /** Whether one statement ran out of time, and the transaction can go on without it. */
  isStatementTimeout(error: unknown): boolean;
  /** Reaches every process's watcher, at most once. */
  broadcast(message: string): void;
  watch(watcher: Watcher): Promise<void>;
  close(): Promise<void>;
}

/** PostgreSQL's limit for a notification is 8,000. */
export const MAX_MESSAGE_BYTES = 7900;

export function transactionEnded(): TabpostError {
  return new TabpostError(
    'transaction-ended',
    'This transaction has ended. Await every call inside its handler.',
  );
}

const PAIRS_PER_QUERY = 100;

/**
 * Answers one question about many things in few round trips. `select` reads the table `wanted`, whose columns `a` and
 * `b` hold the pairs as text.
 */
export async function selectForPairs<Row>(
  sql: Sql,
  select: string,
  pairs: [string, string][],
): Promise<Row[]> {
  const found: Row[][] = [];
  for (let start = 0; start < pairs.length; start += PAIRS_PER_QUERY) {
    const run = pairs.slice(start, start + PAIRS_PER_QUERY);
    found.push(
      await sql.all<Row>(`WITH wanted (a, b) AS (VALUES ${run.map(() => '(?, ?)')}) ${select}`, run.flat()),
    );
  }
  return found.flat();
}

const MAX_CACHED_STATEMENTS = 500;

/** Remembers what `prepare` made of recent SQL texts. */
export function cacheByText<T>(prepare: (text: string) => T): (text: string) => T {
  const cache = new Map<string, T>();
  return (text) => {
    let prepared = cache.get(text);
    if (prepared === undefined) {
      if (cache.size === MAX_CACHED_STATEMENTS) cache.clear();
      prepared = prepare(text);
      cache.set(text, prepared);
    }
    return prepared;
  };
}
