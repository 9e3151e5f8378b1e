import { TabpostError } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import type { ClientFrame, Heads, WantedDifference } from '../protocol/wire.ts';
import { Disconnects } from './disconnects.ts';
import { Buffers } from './fairness/buffers.ts';
import { Intake } from './fairness/intake.ts';
import { RateLimiter } from './fairness/rate-limiter.ts';
import { Shares } from './fairness/shares.ts';
import { Turns } from './fairness/turns.ts';
import type { Awaitable, Handlers, Module, ModuleHost, Target } from './handlers.ts';
import { Monitor } from './monitor.ts';
import { Peers } from './peers.ts';
import { Reader } from './reader.ts';
import { Router } from './router.ts';
import { coreSchema } from './schema.ts';
import { checkAnswerLength, toJson } from './sizes.ts';
import { Deflater } from './socket/deflate.ts';
import { Devices } from './socket/devices.ts';
import { Lobby } from './socket/lobby.ts';
import { type Connection, type Database, MAX_MESSAGE_BYTES, type Sql } from './sql/database.ts';
import { migrate } from './sql/migrate.ts';
import { PostgresDatabase } from './sql/postgres.ts';
import { SqliteDatabase } from './sql/sqlite.ts';
import { type Found, readDifferences, readReadableHeads } from './streams/difference.ts';
import { Hub } from './streams/hub.ts';
import { Log } from './streams/log.ts';
import { keyOfTarget } from './streams/names.ts';
import { Tasks } from './tasks.ts';
import type { Limits, ServerOptions } from './types.ts';
import { Committer } from './write/committer.ts';
import { Failures } from './write/failures.ts';

const MIB = 1024 * 1024;

/** The rates are several times what a client does when it drains a full outbox or opens 1,000 channels. */
const DEFAULT_LIMITS: Limits = {
  sends: { perSecond: 5000, burst: 100_000 },
  requests: { perSecond: 1000, burst: 20_000 },
  signals: { perSecond: 50, burst: 500 },
  maxBufferedBytes: 32 * MIB,
  maxTotalBufferedBytes: 256 * MIB,
  maxAccountQueuedBytes: 8 * MIB,
  maxTotalQueuedBytes: 128 * MIB,
  maxAccountSockets: 100,
  maxTotalSockets: 100_000,
  maxAnonymousSockets: 10_000,
  handlerTimeoutMs: 10_000,
  maxHandlerFailures: 5,
};

type Query = Pick<Extract<ClientFrame, { t: 'query' }>, 'name' | 'params' | 'streams' | 'past'>;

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
  readonly tasks: Tasks;
  readonly reader: Reader;
  readonly devices: Devices;
  readonly disconnects: Disconnects;
  readonly rates: Record<'sends' | 'requests' | 'signals', RateLimiter>;
  readonly shares = new Shares();
  readonly turns = new Turns(this.shares);
  readonly deflater = new Deflater(this.shares);
  readonly lobby: Lobby;
  readonly intake: Intake;
  readonly buffers: Buffers;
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
      await engine.disconnects.start();
      await database.watch({ message: (text) => engine.#hear(text), missed: () => engine.#catchUp() });
      for (const module of (options.modules ?? []) as Module[]) module.start?.(engine.tasks.host);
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
    const { shares } = this;
    const modules: Module[] = options.modules ?? [];
    const peers = new Peers(database);
    const hub = new Hub(database, log, monitor);
    const failures = new Failures(limits.maxHandlerFailures, monitor);
    const handling = { timeoutMs: limits.handlerTimeoutMs, afterPause: database.afterPause };
    this.options = options;
    this.limits = limits;
    this.monitor = monitor;
    this.database = database;
    this.log = log;
    this.hub = hub;
    this.#peers = peers;
    this.#sources = [...modules, options];
    this.router = new Router(this.#sources);
    this.tasks = new Tasks({
      transaction: this.transaction,
      read: (work) => this.reader.read(work, {}),
      signal: (target, data) => this.signal(target, data),
      logError: (message, error) => monitor.error(message, error),
    });
    this.committer = new Committer({
      tasks: this.tasks,
      database,
      log,
      failures,
      handling,
      modules,
      hub,
      peers,
      shares,
      turns: this.turns,
      monitor,
    });
    this.reader = new Reader(database, shares, handling);
    this.devices = new Devices(peers);
    this.disconnects = new Disconnects({ database, peers, monitor });
    this.lobby = new Lobby(limits.maxAnonymousSockets);
    this.intake = new Intake(limits);
    this.buffers = new Buffers(limits);
    this.rates = {
      sends: new RateLimiter(limits.sends),
      requests: new RateLimiter(limits.requests),
      signals: new RateLimiter(limits.signals),
    };
  }

  get isClosing(): boolean {
    return this.tasks.host.closing.aborted;
  }

  readonly transaction: ModuleHost['transaction'] = (run, { account, locks } = {}) =>
    new Promise((resolve, reject) => {
      this.committer.submit({ run, size: 0, account, locks: locks?.map(String), resolve, reject });
    });

  /** A `Difference`, as JSON. */
  async difference(account: string, wanted: WantedDifference, isWanted?: () => boolean): Promise<string> {
    const [found] = await this.differences(account, [wanted], isWanted);
    return (found as Found).json;
  }

  /** Those of the first of `wanted`, and of as many more as are cheap. */
  async differences(account: string, wanted: WantedDifference[], isWanted?: () => boolean): Promise<Found[]> {
    const startedAt = Date.now();
    const read = (sql: Sql) => readDifferences(sql, this.log, this.#sources, account, wanted);
    const found = await this.reader.read(read, { account, isWanted });
    const durationMs = Date.now() - startedAt;
    for (const [index, { type, json }] of found.entries()) {
      const { stream } = wanted[index] as WantedDifference;
      this.monitor.metric({ name: 'difference', account, stream, type, durationMs });
      checkAnswerLength(json);
    }
    return found;
  }

  /** The query's result as JSON, and where `streams` were in the state that it shows. */
  query(
    account: string,
    { name, params, streams, past }: Query,
    isWanted?: () => boolean,
  ): Promise<{ json?: string; at?: Heads }> {
    const read = async (sql: Sql) => {
      const at = streams && (await readReadableHeads(sql, this.log, account, streams));
      if (at && past !== undefined && Object.values(at).every((pts) => pts <= past)) return { at };
      const value = await this.router.query({ account, sql }, name, params);
      return { json: checkAnswerLength(toJson(value ?? null)), at };
    };
    return this.reader.read(read, { account, isWanted });
  }

  /** Runs the handler for a client's signal. A read may run twice, so its own signals leave when it is done. */
  async relay(account: string, data: Json, isWanted?: () => boolean): Promise<void> {
    const read = async (sql: Sql) => {
      const signals: Parameters<Engine['signal']>[] = [];
      await this.router.signal({ account, sql, signal: (...signal) => void signals.push(signal) }, data);
      return signals;
    };
    for (const signal of await this.reader.read(read, { account, isWanted })) this.signal(...signal);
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

  async close(): Promise<void> {
    await this.committer.close();
    await this.disconnects.close();
    await this.database.close();
  }

  #hear(text: string): void {
    const message = this.#peers.decode(text);
    if (message?.t === 'wake') this.hub.wake(message.keys);
    else if (message?.t === 'signal') this.hub.signal(message.key, message.json, message.except);
    else if (message?.t === 'disconnect') void this.disconnects.check();
    else if (message?.t === 'claim') this.devices.hear(message);
  }

  /** Disconnects go first, so that a revoked socket is not pushed what came after. */
  #catchUp(): void {
    void this.disconnects.check().then(() => this.hub.wake());
  }
}

function openDatabase(
  { database, durability, listenOn }: ServerOptions,
  { handlerTimeoutMs }: Limits,
  monitor: Monitor,
): Awaitable<Database> {
  const isStrict = durability !== 'relaxed';
  if (typeof database === 'object' && database) {
    if ('prepare' in database) return SqliteDatabase.open(database, isStrict);
    if ('totalCount' in database)
      return new PostgresDatabase(database, { isStrict, handlerTimeoutMs, monitor, listenOn });
  }
  throw new TabpostError(
    'invalid-options',
    'database must be a node:sqlite or better-sqlite3 database, or a pg Pool.',
  );
}
