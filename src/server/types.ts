/** What an app hands to the server. Handlers and what they are handed are in handlers.ts. */
import type { IncomingHttpHeaders } from 'node:http';
import type { Schema } from '../protocol/schema.ts';
import type { Outcome } from '../protocol/wire.ts';
import type { Awaitable, Handlers, Module } from './handlers.ts';
import type { PostgresPool } from './sql/postgres.ts';
import type { SqliteHandle } from './sql/sqlite-connection.ts';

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
  /** What all sockets of the process may hold. One account's may hold `maxBufferedBytes` between them. */
  maxTotalBufferedBytes: number;
  /** An account's sockets are not read while its unanswered frames weigh more than this. */
  maxAccountQueuedBytes: number;
  /** Past this in the whole process, only accounts that have nothing unanswered are read. */
  maxTotalQueuedBytes: number;
  /** Sockets and followers, per account and process. */
  maxAccountSockets: number;
  maxTotalSockets: number;
  /** Of those, the ones whose credentials have yet to be checked. */
  maxAnonymousSockets: number;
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

export interface ServerOptions<S extends Schema = Schema> extends Handlers<S> {
  /** A `node:sqlite` or better-sqlite3 database, or a `pg` pool. It stays the app's to close. */
  database: SqliteHandle | PostgresPool;
  /** A pool with a direct connection, for `LISTEN`, when `database` goes through a pooler in transaction mode. */
  listenOn?: PostgresPool;
  /** Returns whose credentials these are, or nothing to refuse them. */
  authenticate(credentials: Credentials): Awaitable<string | Identity | null | undefined>;
  /** Each may have a declaration of its own. */
  modules?: (Module<S> | Pick<Module, 'name'>)[];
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
