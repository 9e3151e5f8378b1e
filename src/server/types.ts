/** What an app hands to the server, and what its handlers are handed. */
import type { IncomingHttpHeaders } from 'node:http';
import type { Json } from '../protocol/json.ts';
import type { Confirmation, Outcome, SentFile } from '../protocol/wire.ts';
import type { Sql } from './sql/database.ts';
import type { PostgresPool } from './sql/postgres.ts';
import type { SqliteHandle } from './sql/sqlite.ts';

export type Awaitable<T> = T | Promise<T>;

/** An account's own stream, an account's `seq` stream, or a channel's stream. */
export type Target = { account: string } | { seq: string } | { channel: string };

/** Everything done through it commits together, or not at all. It is unusable once its handler has returned. */
export interface Transaction {
  readonly sql: Sql;
  /** Appends an update to a stream. */
  publish(target: Target, data: unknown): void;
  /** Lets the account read the channel, and tells it so on `seq`, with `data`. False if it already could. */
  join(account: string, channel: string, data?: unknown): Promise<boolean>;
  /** The opposite of `join`. False if the account was not a member. */
  leave(account: string, channel: string, data?: unknown): Promise<boolean>;
  isMember(account: string, channel: string): Promise<boolean>;
  /** Waits for other processes' transactions that locked the same name, and holds it until the commit. */
  lock(name: string): Promise<void>;
  /** The `pg` client or SQLite handle that this transaction runs on, for a query builder. */
  connection(): Promise<unknown>;
}

export interface SendContext extends Transaction {
  readonly account: string;
  readonly randomId: string;
  readonly files: SentFile[];
}

export interface ReadContext {
  readonly account: string;
  /** Sees one committed state throughout. */
  readonly sql: Sql;
}

export interface SignalContext extends ReadContext {
  /** Delivers to the target's open sockets, in every process. */
  signal(target: Target, data: unknown, options?: { except?: string }): void;
}

export interface SnapshotContext extends ReadContext {
  /** `account`, `seq` or `channel:<id>`. The account may read it. */
  readonly stream: string;
  /** Names a send of this account whose effect is in the snapshot. */
  confirm(confirmation: Confirmation): void;
}

/** The input comes from the client, and is unchecked whatever its declared type. */
export interface Handler<Context, Input = Json> {
  /** Anything but `true` refuses with `forbidden`. */
  allow(context: Context, input: Input): Awaitable<boolean>;
  run(context: Context, input: Input): unknown;
}

export interface Operation<Payload = Json> extends Handler<SendContext, Payload> {
  /** Names to `lock` before the batch starts. Taken in sorted order, they cannot deadlock. */
  locks?(payload: Payload): string[];
}

// biome-ignore lint/suspicious/noExplicitAny: each handler declares its own input
type AnyInput = any;

export interface Handlers {
  /** By the payload's `type`. What `run` returns is the send's result. */
  operations?: Record<string, Operation<AnyInput>>;
  /** By the query's name. */
  queries?: Record<string, Handler<ReadContext, AnyInput>>;
  /** By the data's `type`. */
  signals?: Record<string, Handler<SignalContext, AnyInput>>;
  /** The stream's present state as a list of items, for a client that has no usable cursor. */
  snapshot?(context: SnapshotContext): Awaitable<unknown[]>;
}

/** Handlers with tables of their own. */
export interface Module extends Handlers {
  name: string;
  /** SQL scripts. Each runs once per database, in order, so only ever append. */
  migrations?: string[];
}

/** Node's `IncomingMessage` fits. */
export interface UpgradeRequest {
  headers: IncomingHttpHeaders;
  url?: string;
}

export interface Credentials {
  /** From the client's `getToken`. Absent with cookies. */
  token: string | undefined;
  request: UpgradeRequest;
}

export interface Identity {
  account: string;
  /** In ms since 1970. The socket then gets `unauthorized`, and the client fetches a fresh token. */
  expiresAt?: number;
}

export interface Rate {
  perSecond: number;
  burst: number;
}

export interface Limits {
  /** Sends and idempotent HTTP requests, per account and process. */
  sends: Rate;
  /** Connections, differences and queries, per account and process. */
  requests: Rate;
  /** Signals over this rate are dropped. */
  signals: Rate;
  /** A socket with more than this still unsent is closed with `slow-reader`. */
  maxBufferedBytes: number;
  handlerTimeoutMs: number;
  /** How often a send's handler may throw unexpectedly before the send is rejected. */
  maxHandlerFailures: number;
}

export interface LogEntry {
  level: 'warn' | 'error';
  message: string;
  account?: string;
  error?: unknown;
}

export interface OutcomeEvent {
  account: string;
  /** Absent for an HTTP request. */
  lane?: string;
  payload: unknown;
  outcome: Outcome;
}

export type Metric =
  | { name: 'commit'; jobs: number; updates: number; durationMs: number }
  | { name: 'difference'; account: string; stream: string; type: string; durationMs: number }
  | { name: 'open'; account: string }
  | { name: 'close'; account: string | undefined; code: string }
  | { name: 'prune'; rows: number };

export interface ServerOptions extends Handlers {
  /** A `node:sqlite` or better-sqlite3 database, or a `pg` pool. It stays the app's to close. */
  database: SqliteHandle | PostgresPool;
  /** Returns whose credentials these are, or nothing to refuse them. */
  authenticate(credentials: Credentials): Awaitable<string | Identity | null | undefined>;
  modules?: Module[];
  /** Origins that may connect besides the server's own. */
  origins?: string[] | ((origin: string) => boolean);
  /** How long the log keeps an update: 30 days by default. */
  retentionMs?: number;
  /** `relaxed` leaves the database's own sync setting alone, so a power cut may undo confirmed sends. */
  durability?: 'strict' | 'relaxed';
  limits?: Partial<Limits>;
  /** Defaults to the console. */
  log?(entry: LogEntry): void;
  /** Called with each send's outcome, after the commit. */
  onOutcome?(event: OutcomeEvent): void;
  onMetric?(metric: Metric): void;
}
