import { TabpostError } from '../protocol/errors.ts';
import { Monitor } from './monitor.ts';
import { Peers } from './peers.ts';
import { RateLimiter } from './rate-limiter.ts';
import { Router } from './router.ts';
import { coreSchema } from './schema.ts';
import { Devices } from './socket/devices.ts';
import { type Connection, type Database, MAX_MESSAGE_BYTES, type Sql } from './sql/database.ts';
import { migrate } from './sql/migrate.ts';
import { PostgresDatabase } from './sql/postgres.ts';
import { SqliteDatabase } from './sql/sqlite.ts';
import { type DifferenceRequest, readDifference } from './streams/difference.ts';
import { Hub } from './streams/hub.ts';
import { Log } from './streams/log.ts';
import { keyOfTarget } from './streams/names.ts';
import { withDeadline } from './timers.ts';
import type { Awaitable, Handlers, Limits, ServerOptions, Target } from './types.ts';
import { Committer } from './write/committer.ts';
import { Failures } from './write/failures.ts';
import { toJson } from './write/step.ts';

/** The rates are several times what a client does when it drains a full outbox or opens 1,000 channels. */
const DEFAULT_LIMITS: Limits = {
  sends: { perSecond: 5000, burst: 100_000 },
  requests: { perSecond: 1000, burst: 20_000 },
  signals: { perSecond: 50, burst: 500 },
  maxBufferedBytes: 32 * 1024 * 1024,
  handlerTimeoutMs: 10_000,
  maxHandlerFailures: 5,
};

/** The parts that sockets and HTTP handlers share, wired together. */
export class Engine {
  readonly options: ServerOptions;
  readonly limits: Limits;
  readonly monitor: Monitor;
  readonly database: Database;
  readonly log: Log;
  readonly router: Router;
  readonly hub: Hub;
  readonly committer: Committer;
  readonly devices: Devices;
  readonly rates: Record<'sends' | 'requests' | 'signals', RateLimiter>;
  readonly #peers: Peers;
  readonly #sources: Handlers[];

  static async start(options: ServerOptions): Promise<Engine> {
    if (typeof options.authenticate !== 'function') {
      throw new TabpostError('invalid-options', 'authenticate must be a function that returns the account.');
    }
    const monitor = new Monitor(options);
    const limits = { ...DEFAULT_LIMITS, ...options.limits };
    const database = await openDatabase(options, limits, monitor);
    try {
      const prepare = async (connection: Connection) => {
        await migrate(connection, database.dialect, [coreSchema, ...(options.modules ?? [])]);
        return Log.open(connection);
      };
      const log = await database.write(prepare, { mayTakeLong: true });
      const engine = new Engine(options, limits, monitor, database, log);
      await database.watch({ message: (text) => engine.#hear(text), missed: () => engine.hub.wake() });
      return engine;
    } catch (error) {
      await database.close();
      throw error;
    }
  }

  private constructor(
    options: ServerOptions,
    limits: Limits,
    monitor: Monitor,
    database: Database,
    log: Log,
  ) {
    const peers = new Peers(database);
    const hub = new Hub(database, log, monitor);
    const failures = new Failures(limits.maxHandlerFailures, monitor);
    const { handlerTimeoutMs } = limits;
    this.options = options;
    this.limits = limits;
    this.monitor = monitor;
    this.database = database;
    this.log = log;
    this.hub = hub;
    this.#peers = peers;
    this.#sources = [...(options.modules ?? []), options];
    this.router = new Router(this.#sources);
    this.committer = new Committer({ database, log, failures, handlerTimeoutMs, hub, peers, monitor });
    this.devices = new Devices(peers);
    this.rates = {
      sends: new RateLimiter(limits.sends),
      requests: new RateLimiter(limits.requests),
      signals: new RateLimiter(limits.signals),
    };
  }

  /** Runs the app's code against one committed state. The deadline frees the connection if it hangs. */
  read<T>(work: (sql: Sql) => Awaitable<T>): Promise<T> {
    return this.database.read((sql) => withDeadline(work(sql), this.limits.handlerTimeoutMs, 'A read'));
  }

  /** A `Difference`, as JSON. */
  async difference(request: DifferenceRequest): Promise<string> {
    const startedAt = Date.now();
    const { type, json } = await this.read((sql) => readDifference(sql, this.log, this.#sources, request));
    const { account, stream } = request;
    this.monitor.metric({ name: 'difference', account, stream, type, durationMs: Date.now() - startedAt });
    return json;
  }

  signal(target: Target, data: unknown, { except }: { except?: string } = {}): void {
    const key = keyOfTarget(target);
    const json = toJson(data);
    const message = this.#peers.encode({ t: 'signal', key, json, except });
    // On SQLite too, so that an app behaves the same after moving to PostgreSQL.
    if (Buffer.byteLength(message) > MAX_MESSAGE_BYTES) {
      throw new TabpostError(
        'signal-too-large',
        `A signal is over ${MAX_MESSAGE_BYTES} bytes. Publish an update.`,
      );
    }
    this.hub.signal(key, json, except);
    this.database.broadcast(message);
  }

  disconnect(account: string): void {
    this.hub.revoke(account);
    this.#peers.send({ t: 'disconnect', account });
  }

  #hear(text: string): void {
    const message = this.#peers.decode(text);
    if (message?.t === 'wake') this.hub.wake(message.keys);
    else if (message?.t === 'signal') this.hub.signal(message.key, message.json, message.except);
    else if (message?.t === 'disconnect') this.hub.revoke(message.account);
    else if (message?.t === 'claim') this.devices.hear(message);
  }
}

function openDatabase(
  { database, durability }: ServerOptions,
  { handlerTimeoutMs }: Limits,
  monitor: Monitor,
): Awaitable<Database> {
  const isStrict = durability !== 'relaxed';
  if (typeof database === 'object' && database) {
    if ('prepare' in database) return SqliteDatabase.open(database, isStrict);
    if ('totalCount' in database)
      return new PostgresDatabase(database, { isStrict, handlerTimeoutMs, monitor });
  }
  throw new TabpostError(
    'invalid-options',
    'database must be a node:sqlite or better-sqlite3 database, or a pg Pool.',
  );
}
