import { TabpostError } from '../../protocol/errors.ts';
import type { Monitor } from '../monitor.ts';
import { sleep } from '../timers.ts';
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
import { PostgresListener } from './postgres-listener.ts';

interface Result {
  rows: Record<string, unknown>[];
  rowCount: number | null;
  command: string;
  fields: { name: string; dataTypeID: number }[];
}

export interface PostgresClient {
  query(text: string, values?: unknown[]): Promise<Result>;
  release(destroy?: boolean): void;
  on(event: 'error', listener: (error: Error) => void): unknown;
  on(event: 'notification', listener: (notification: { payload?: string }) => void): unknown;
  off(event: 'error', listener: (error: Error) => void): unknown;
}

/** A `Pool` from `pg`. */
export interface PostgresPool {
  connect(): Promise<PostgresClient>;
  on(event: 'error', listener: (error: Error) => void): unknown;
  off(event: 'error', listener: (error: Error) => void): unknown;
  options?: { max?: number };
}

interface PostgresSettings {
  isStrict: boolean;
  handlerTimeoutMs: number;
  monitor: Monitor;
}

const DEADLINE_MARGIN_MS = 10_000;
const BIGINT_TYPE = 20;
const MAX_TRIES = 5;
/** Serialisation failure and deadlock. */
const LOST_RACE = /^(40001|40P01)$/;
/** Connection trouble, a lost race, resources, shutdown, system errors, a read-only standby, a lock timeout. */
const TRANSIENT = /^(08|40|53|57P|58|25006|25P03|55P03)/;

// The timeout frees the locks of a process that froze in mid-transaction.
const BEGIN_WRITE =
  "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '60s'";
const BE_STRICT =
  "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";
const BEGIN_READ = 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY';
const NOTIFY = 'SELECT pg_notify(?, message) FROM unnest(?::text[]) AS message';
// DO UPDATE locks an existing row even when its condition is false, and then writes nothing.
const LOCK = `INSERT INTO tabpost_locks (name) SELECT unnest(?::text[])
  ON CONFLICT (name) DO UPDATE SET name = excluded.name WHERE false`;

export class PostgresDatabase implements Database {
  readonly dialect = 'postgres';
  readonly #pool: PostgresPool;
  readonly #monitor: Monitor;
  readonly #beginWrite: string;
  readonly #deadlineMs: number;
  /** Errors of a broken connection have no SQLSTATE to tell them by. */
  readonly #connectionErrors = new WeakSet<object>();
  #channel = '';
  #listener: PostgresListener | undefined;
  #unsent: string[] = [];
  #broadcasting: Promise<void> | undefined;

  constructor(pool: PostgresPool, { isStrict, handlerTimeoutMs, monitor }: PostgresSettings) {
    if ((pool.options?.max ?? 2) < 2) {
      throw new TabpostError(
        'invalid-options',
        'One connection is kept for LISTEN. Give the pool a max of 2 or more.',
      );
    }
    this.#pool = pool;
    this.#monitor = monitor;
    this.#deadlineMs = 2 * handlerTimeoutMs + DEADLINE_MARGIN_MS;
    this.#beginWrite = isStrict ? `${BEGIN_WRITE}; ${BE_STRICT}` : BEGIN_WRITE;
    pool.on('error', this.#onIdleError);
  }

  async write<T>(work: (connection: Connection) => Promise<T>, { mayTakeLong = false } = {}): Promise<T> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#transact(this.#beginWrite, work, mayTakeLong);
      } catch (error) {
        if (tries === MAX_TRIES || !LOST_RACE.test(Object(error).code)) throw error;
        await sleep(Math.random() * 20 * tries);
      }
    }
  }

  read<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    return this.#transact(BEGIN_READ, work);
  }

  isTransient(error: unknown): boolean {
    return this.#connectionErrors.has(Object(error)) || (isFromServer(error) && TRANSIENT.test(error.code));
  }

  broadcast(message: string): void {
    this.#unsent.push(message);
    this.#broadcasting ??= this.#sendBroadcasts();
  }

  async watch(watcher: Watcher): Promise<void> {
    // A channel spans the database, so apps in different schemas each get their own.
    const [row] = await this.read((sql) => sql.all<{ hash: string }>('SELECT md5(current_schema()) AS hash'));
    this.#channel = `tabpost_${row?.hash}`;
    this.#listener = new PostgresListener(this.#pool, this.#channel, watcher, this.#monitor);
    await this.#listener.start();
  }

  async close(): Promise<void> {
    this.#listener?.stop();
    await this.#broadcasting;
    this.#pool.off('error', this.#onIdleError);
  }

  readonly #onIdleError = (error: Error): void => {
    this.#monitor.log({ level: 'warn', message: 'An idle PostgreSQL connection broke.', error });
  };

  async #sendBroadcasts(): Promise<void> {
    while (this.#unsent.length > 0) {
      const messages = this.#unsent.splice(0);
      await this.#transact('BEGIN; SET LOCAL synchronous_commit = off', (connection) =>
        connection.notify(() => messages),
      ).catch((error) =>
        this.#monitor.log({ level: 'warn', message: 'Other processes missed a signal.', error }),
      );
    }
    this.#broadcasting = undefined;
  }

  async #transact<T>(
    begin: string,
    work: (connection: Connection) => Promise<T>,
    mayTakeLong = false,
  ): Promise<T> {
    const blameConnection = (error: unknown): never => {
      this.#connectionErrors.add(Object(error));
      throw error;
    };
    const client = await this.#pool.connect().catch(blameConnection);
    const connection = new PostgresConnection(client, this.#channel);
    let isBroken = false;
    const onError = () => {
      isBroken = true;
    };
    client.on('error', onError);
    let isReleased = false;
    const release = () => {
      if (isReleased) return;
      isReleased = true;
      // A broken client may report once more, and an 'error' that nobody hears ends the process.
      if (!isBroken) client.off('error', onError);
      client.release(isBroken);
    };
    // A link that drops bytes without closing would stall every later commit. Destroying the client fails its query.
    const giveUp = () => {
      isBroken = true;
      release();
    };
    const deadline = mayTakeLong ? undefined : setTimeout(giveUp, this.#deadlineMs);
    try {
      await client.query(begin);
      const value = await work(connection);
      connection.end();
      const { command } = await client.query('COMMIT');
      if (command !== 'COMMIT')
        throw new TabpostError('rolled-back', 'A statement failed, so nothing was committed.');
      return value;
    } catch (error) {
      connection.end();
      await client.query('ROLLBACK').catch(onError);
      if (isBroken) blameConnection(error);
      throw error;
    } finally {
      clearTimeout(deadline);
      release();
    }
  }
}

function isFromServer(error: unknown): error is { code: string } {
  return typeof Object(error).severity === 'string';
}

/** Numbers each `?` outside quotes and comments. A text that has `$1` is left alone, so jsonb's `?` stays usable. */
const numberPlaceholders = cacheByText((text) => {
  let count = 0;
  let isNumbered = false;
  const numbered = text.replace(/'[^']*'|"[^"]*"|--.*|\/\*[\s\S]*?\*\/|\$1|\?/g, (match) => {
    isNumbered ||= match === '$1';
    return match === '?' ? `$${++count}` : match;
  });
  return isNumbered ? text : numbered;
});

class PostgresConnection implements Connection {
  readonly native: PostgresClient;
  readonly #channel: string;
  #hasEnded = false;

  constructor(client: PostgresClient, channel: string) {
    this.native = client;
    this.#channel = channel;
  }

  end(): void {
    this.#hasEnded = true;
  }

  async all<Row>(text: string, params?: SqlParams): Promise<Row[]> {
    const { rows, fields } = await this.#query(text, params);
    // `pg` gives a bigint as text, and SQLite as a number.
    for (const { name, dataTypeID } of fields) {
      if (dataTypeID !== BIGINT_TYPE) continue;
      for (const row of rows) {
        const value = Number(row[name] ?? Number.NaN);
        if (Number.isSafeInteger(value)) row[name] = value;
      }
    }
    return rows as Row[];
  }

  async run(text: string, params?: SqlParams): Promise<number> {
    return (await this.#query(text, params)).rowCount ?? 0;
  }

  async script(text: string): Promise<void> {
    await this.native.query(text);
  }

  async insert({ name, columns, onConflict = '' }: Table, rows: TableRow[]): Promise<void> {
    if (rows.length === 0) return;
    const types = Object.values(columns);
    await this.#query(
      `INSERT INTO ${name} (${Object.keys(columns)})
       SELECT * FROM unnest(${types.map((type) => `?::${type}[]`)}) ${onConflict}`,
      types.map((_, column) => rows.map((row) => row[column])),
    );
  }

  async lock(names: Iterable<string>): Promise<void> {
    const sorted = [...new Set(names)].sort();
    if (sorted.length > 0) await this.#query(LOCK, [sorted]);
  }

  async notify(messages: () => string[]): Promise<void> {
    await this.#query(NOTIFY, [this.#channel, messages()]);
  }

  #query(text: string, params: readonly unknown[] = []): Promise<Result> {
    if (this.#hasEnded) throw transactionEnded();
    return params.length > 0
      ? this.native.query(numberPlaceholders(text), [...params])
      : this.native.query(text);
  }
}
