/** What code that an app runs inside the owner may see and do. See docs/plugins.md. */
import type { Entry } from '../core/entry.ts';
import type { FeedItem } from '../core/feed.ts';
import type { Flight, Wait } from '../core/lanes.ts';
import type { OutboxChanges } from '../core/outbox.ts';
import type { Sequencer } from '../core/sequencer.ts';
import type { ViewRecord } from '../core/view-record.ts';
import type { Failure } from '../protocol/errors.ts';
import type { Transport, Upload } from '../transports/transport.ts';
import type { Status } from './api.ts';
import type { Connection } from './connection.ts';
import type { WorkerOptions } from './options.ts';

/** Called once for each owner, before its first connection. `tabpost/inspect` is one. */
export type Plugin = (host: PluginHost) => PluginHooks;

export interface PluginHooks {
  /** Stands between the worker and `Transport.open`. */
  wrapOpen?(open: Transport['open']): Transport['open'];
  wrapUpload?(upload: Upload): Upload;
  /** Runs after each transaction, with what it stored. */
  committed?(changes: OutboxChanges, items: FeedItem[]): void;
  /** Answers `client.callPlugin()`. */
  call?(request: unknown, tab: string): unknown;
}

export interface LaneState {
  readonly flying: ReadonlyMap<Entry, Flight>;
  readonly wait?: Readonly<Wait>;
}

export type StreamState = Readonly<
  Pick<Sequencer, 'cursor' | 'head' | 'held' | 'fetching' | 'fetchAt' | 'reason' | 'failures'>
>;

export type ConnectionState = Readonly<Pick<Connection, 'state' | 'error' | 'failures' | 'deadline'>>;

/** One key of a view that some tab has open. */
export interface OpenView {
  readonly record: Readonly<
    Pick<ViewRecord, 'view' | 'key' | 'state' | 'status' | 'stale' | 'arrived' | 'failure'>
  >;
  readonly tabs: ReadonlySet<string>;
  readonly isLoading: boolean;
  /** Why its last fill failed. */
  readonly error: Failure | undefined;
}

/** The collections are live, and for reading. Changes go through the methods, and are stored in the next turn. */
export interface PluginHost {
  /** Names this owner. */
  readonly id: string;
  readonly account: string;
  /** Rises with each owner. */
  readonly epoch: number;
  readonly options: Readonly<WorkerOptions>;
  /** Aborted when this owner ends. */
  readonly signal: AbortSignal;

  readonly tabs: ReadonlySet<string>;
  /** By randomId. */
  readonly entries: ReadonlyMap<string, Readonly<Entry>>;
  readonly streams: ReadonlyMap<string, StreamState>;
  views(): Iterable<OpenView>;
  /** What a lane has in flight, and why the rest waits. Nothing if it has no entry to send. */
  lane(name: string): LaneState | undefined;
  status(): Status;
  /** Not to be called before the plugin has returned its hooks. */
  connection(): ConnectionState;

  /** As the methods of `client.outbox`. */
  command(name: 'retry' | 'cancel' | 'discard', randomId: string): void;
  /** Ends a queued entry's retries. It becomes `failed`, or `unknown` if an attempt may have taken effect. */
  giveUp(randomId: string, error: Failure): void;
  /** While paused, nothing is attempted. */
  pause(paused: boolean): void;
  /** Ends the backoff of the connection, the lanes and the uploads. With `anew`, it first drops the connection. */
  connect(anew?: boolean): void;
  /** Asks for a stream's difference. */
  fetch(stream: string): void;
  /** Resolves once the changes made so far are stored. */
  flush(): Promise<void>;
}
