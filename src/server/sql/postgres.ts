import { TabpostError } from '../../protocol/errors.ts';
import type { Monitor } from '../monitor.ts';
import { background, sleep } from '../timers.ts';
import type { Connection, Database, Sql, Watcher, WriteOptions } from './database.ts';
import { type PostgresClient, PostgresConnection } from './postgres-connection.ts';
import { PostgresListener } from './postgres-listener.ts';

/** A `Pool` from `pg`. */
export interface PostgresPool {
  connect(): Promise<PostgresClient>;
  on(event: 'error', listener: (error: Error) => void): unknown;
  query(text: string, values?: unknown[]): Promise<{ rows: Record<string, unknown>[] }>;
  off(event: 'error', listener: (error: Error) => void): unknown;
  options?: { max?: number };
}

interface PostgresSettings {
  isStrict: boolean;
  handlerTimeoutMs: number;
  monitor: Monitor;
  /** For `LISTEN`, if not the main pool. */
  listenOn?: PostgresPool;
}

const DEADLINE_MARGIN_MS = 10_000;
const MAX_TRIES = 5;
const DEFAULT_POOL_SIZE = 10;
/** One each to listen, to commit, to read what is pushed and to notify. */
const OWN_CONNECTIONS = 4;
const PAUSE_MS = 5;
/** `statement_timeout` and `lock_timeout`. */
const STATEMENT_TIMEOUT = /^(57014|55P03)$/;
/** What `pg` throws after its `query_timeout`, with no code. The server may still be at work on the statement. */
const GAVE_UP_WAITING = 'Query read timeout';
/** Serialisation failure and deadlock. */
const LOST_RACE = /^(40001|40P01)$/;
/** Connection trouble, a lost race, resources, shutdown, system errors, a read-only standby, timeouts. */
const TRANSIENT = /^(08|40|53|57P|57014|58|25006|25P03|55P03)/;

// The timeout frees the locks of a process that froze in mid-transaction.
const BEGIN_WRITE =
  "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '60s'";
const BE_STRICT =
  "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";
/** The key of an advisory lock, apart for each schema. */
const TURN = "hashtext('tabpost turn'), hashtext(current_schema())";
const TAKE_TURN = {
  shared: `SELECT pg_advisory_xact_lock_shared(${TURN})`,
  exclusive: `SELECT pg_advisory_xact_lock(${TURN})`,
};
const BEGIN_READ = 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY';

/** A statement that outlived its handler would keep its connection, unless the app has a limit of its own. */
function limitStatements(limitMs: number): string {
  return `SELECT set_config('statement_timeout', '${Math.min(Math.ceil(limitMs), 2 ** 31 - 1)}', true)
    WHERE current_setting('statement_timeout') = '0'`;
}

export class PostgresDatabase implements Database {
  readonly dialect = 'postgres';
  readonly maxReads: number;
  readonly readAllowanceMs = Number.POSITIVE_INFINITY;
  readonly linkMs = 5;
  readonly #pool: PostgresPool;
  readonly #listenOn: PostgresPool;
  readonly #limitStatements: string;
  readonly #monitor: Monitor;
  readonly #beginWrite: string;
  readonly #deadlineMs: number;
  /** Errors of a broken connection have no SQLSTATE to tell them by. */
  readonly #connectionErrors = new WeakSet<object>();
  #channel = '';
  #listener: PostgresListener | undefined;
  #unsent: string[] = [];
  #broadcasting: Promise<void> | undefined;

  constructor(
    pool: PostgresPool,
    { isStrict, handlerTimeoutMs, monitor, listenOn = pool }: PostgresSettings,
  ) {
    const poolSize = pool.options?.max ?? DEFAULT_POOL_SIZE;
    if (poolSize < 2 && listenOn === pool) {
      throw new TabpostError(
        'invalid-options',
        'One connection is kept for LISTEN. Give the pool a max of 2 or more.',
      );
    }
    this.maxReads = Math.max(1, poolSize - OWN_CONNECTIONS);
    this.#pool = pool;
    this.#listenOn = listenOn;
    this.#limitStatements = limitStatements(handlerTimeoutMs);
    this.#monitor = monitor;
    this.#deadlineMs = 2 * handlerTimeoutMs + DEADLINE_MARGIN_MS;
    this.#beginWrite = isStrict ? `${BEGIN_WRITE}; ${BE_STRICT}` : BEGIN_WRITE;
    pool.on('error', this.#onIdleError);
  }

  afterPause(callback: () => void): void {
    background(callback, PAUSE_MS);
  }

  async write<T>(
    work: (connection: Connection) => Promise<T>,
    { mayTakeLong, turn }: WriteOptions = {},
  ): Promise<T> {
    const steps = [this.#beginWrite, !mayTakeLong && this.#limitStatements, turn && TAKE_TURN[turn]];
    const begin = steps.filter(Boolean).join('; ');
    for (let tries = 1; ; tries++) {
      try {
        return await this.#transact(begin, work, mayTakeLong);
      } catch (error) {
        if (tries === MAX_TRIES || !LOST_RACE.test(Object(error).code)) throw error;
        await sleep(Math.random() * 20 * tries);
      }
    }
  }

  read<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    return this.#transact(`${BEGIN_READ}; ${this.#limitStatements}`, work);
  }

  isTransient(error: unknown): boolean {
    if (this.#connectionErrors.has(Object(error)) || hasGivenUp(error)) return true;
    return isFromServer(error) && TRANSIENT.test(error.code);
  }

  isStatementTimeout(error: unknown): boolean {
    return isFromServer(error) && STATEMENT_TIMEOUT.test(error.code);
  }

  broadcast(message: string): void {
    this.#unsent.push(message);
    this.#broadcasting ??= this.#sendBroadcasts();
  }

  async watch(watcher: Watcher): Promise<void> {
    // A channel spans the database, so apps in different schemas each get their own.
    const [row] = await this.read((sql) => sql.all<{ hash: string }>('SELECT md5(current_schema()) AS hash'));
    this.#channel = `tabpost_${row?.hash}`;
    this.#listener = new PostgresListener({
      pool: this.#pool,
      listenOn: this.#listenOn,
      channel: this.#channel,
      watcher,
      monitor: this.#monitor,
    });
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
    let isCommitting = false;
    try {
      await client.query(begin);
      const value = await work(connection);
      await connection.finish();
      await connection.end();
      isCommitting = !begin.startsWith(BEGIN_READ);
      const { command } = await client.query('COMMIT');
      isCommitting = false;
      if (command !== 'COMMIT')
        throw new TabpostError('rolled-back', 'A statement failed, so nothing was committed.');
      return value;
    } catch (error) {
      // Only the server's own refusal proves that a commit did not happen.
      const isUnknown = isCommitting && !(isFromServer(error) && error.severity === 'ERROR');
      if (isUnknown || hasGivenUp(error)) giveUp();
      await connection.end();
      if (!isBroken) await client.query('ROLLBACK').catch(onError);
      if (isBroken) blameConnection(isUnknown ? commitUnknown(error) : error);
      throw error;
    } finally {
      clearTimeout(deadline);
      release();
    }
  }
}

function commitUnknown(cause: unknown): TabpostError {
  const message = 'The commit got no answer, so it may have taken effect. Check before you run it again.';
  return Object.assign(new TabpostError('commit-unknown', message), { cause });
}

function hasGivenUp(error: unknown): boolean {
  return Object(error).message === GAVE_UP_WAITING;
}

function isFromServer(error: unknown): error is { code: string; severity: string } {
  return typeof Object(error).severity === 'string';
}
