import { TabpostError } from '../../protocol/errors.ts';
import type { Monitor } from '../monitor.ts';
import { sleep } from '../timers.ts';
import type { Connection, Database, Sql, Watcher } from './database.ts';
import { type PostgresClient, PostgresConnection } from './postgres-connection.ts';
import { PostgresListener } from './postgres-listener.ts';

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
      await connection.end();
      const { command } = await client.query('COMMIT');
      if (command !== 'COMMIT')
        throw new TabpostError('rolled-back', 'A statement failed, so nothing was committed.');
      return value;
    } catch (error) {
      await connection.end();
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
