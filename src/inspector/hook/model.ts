/** What the plugin in the owner tells a viewer, and what a viewer can ask. All of it is plain JSON. */
import type { Wait } from '../../core/lanes.ts';
import type { FetchReason } from '../../core/sequencer.ts';
import type { RecordStatus } from '../../core/view-record.ts';
import type { Failure } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import type { Difference } from '../../protocol/wire.ts';
import type { Status } from '../../worker/api.ts';

/** The plugin's key in `startWorker({ plugins })`. */
export const PLUGIN_NAME = 'inspector';

export type EntryState = 'queued' | 'sent' | 'failed' | 'unknown' | 'cancelled' | 'merged';
export type ConfirmedBy = 'reply' | 'update' | 'difference' | 'acknowledge';

export interface AttemptRecord {
  /** Counts from 1, across owners. */
  n: number;
  at: number;
  /** Absent while the attempt is in flight. */
  endedAt?: number;
  /** `lost`: the connection ended first. */
  outcome?: 'sent' | 'rejected' | 'retry' | 'unknown' | 'cancelled' | 'lost';
  error?: Failure;
  waitMs?: number;
}

export interface FileRow {
  name: string;
  type: string;
  size: number;
  loaded: number;
  done: boolean;
}

/** An entry without its payload. Times are in ms since 1970. */
export interface EntryRow {
  randomId: string;
  lane: string;
  /** The kind of operation, such as `chat.send`. */
  name: string;
  /** The start of what the user wrote. */
  text?: string;
  state: EntryState;
  order: number;
  tab: string;
  /** The sending tab is gone. */
  restored?: boolean;
  size: number;
  files?: FileRow[];
  /** The first randomId whose real id this entry waits for. */
  parent?: string;
  /** An attempt is waiting for its answer. */
  flying?: boolean;
  cancelling?: boolean;
  notBefore?: number;
  error?: Failure;
  uploadError?: Failure;
  attempts: number;
  /** The latest attempts that this owner made. */
  history: AttemptRecord[];
  confirmedBy?: ConfirmedBy;
  /** The server already had it. */
  repeat?: boolean;
  shownAt: number;
  savedAt: number;
  uploadedAt?: number;
  sentAt?: number;
  settledAt?: number;
  /** Numbers the entries that have left the outbox. */
  left?: number;
}

export interface EntryDetail {
  randomId: string;
  payload: Json;
  result?: Json;
  /** All that the user wrote. */
  text?: string;
}

/** A lane's `Wait`. Those that wait for the connection are left out: in an outage that is all of them. */
export interface LaneRow extends Omit<Wait, 'entry'> {
  lane: string;
  /** The entry whose turn it is. */
  randomId: string;
}

/** One key of a view that some tab has open. */
export interface ViewRow {
  view: string;
  key: string;
  status: RecordStatus;
  /** The state may be wrong, and is shown until a load replaces it. */
  stale: boolean;
  loading: boolean;
  tabs: number;
  /** Of the state as it is stored. */
  bytes?: number;
  /** How many entries are laid over it. */
  entries: number;
  /** Why its last fill failed, or else what a reducer last threw. */
  error?: Failure;
}

export interface StreamRow {
  stream: string;
  /** Absent until the first difference. */
  pts?: number;
  /** The newest pts heard of. */
  serverPts: number;
  /** How many updates came early. */
  held: number;
  /** The pts that are missing, both included. */
  gap?: { from: number; to: number };
  fetching: boolean;
  /** When the next difference is due. */
  fetchAt?: number;
  reason: FetchReason;
  failures: number;
}

export type TraceEventBody =
  | {
      kind: 'gap';
      stream: string;
      from: number;
      to: number;
      /** Absent while the gap is open. `reordered`: the missing updates were only late. */
      result?: 'reordered' | 'difference';
    }
  | {
      kind: 'difference';
      stream: string;
      reason: FetchReason;
      from?: number;
      /** Absent while the request is open. */
      result?: Difference['type'] | 'failed';
      to?: number;
      updates?: number;
      error?: Failure;
    }
  /** The server already had this entry. */
  | { kind: 'repeat'; randomId: string; lane: string }
  | { kind: 'lost-reply'; randomId: string; lane: string }
  | { kind: 'dropped-update'; stream: string; pts: number }
  | { kind: 'connected' }
  /** `times` counts the same failure in a row. */
  | { kind: 'disconnected'; error?: Failure; times: number };

export type TraceEvent = TraceEventBody & { id: number; at: number; endedAt?: number };

export interface Faults {
  offline: boolean;
  /** Added to each round trip. It also slows uploads. */
  latencyMs: number;
  /** The share of attempts, from 0 to 1, whose reply is lost after the server has run them. */
  lostReplies: number;
  /** The share of live updates, from 0 to 1, that never arrive. */
  droppedUpdates: number;
  /** Clears itself once used. */
  loseNextReply: boolean;
  /** Clears itself once used. */
  dropNextUpdate: boolean;
  /** When false, a temporary outcome or a lost reply fails the entry. */
  autoRetry: boolean;
  /** Nothing is attempted. */
  paused: boolean;
}

/** A stream that stands still, because its next update would confirm a send whose reply was lost on purpose. */
export interface Hold {
  stream: string;
  randomId: string;
}

export const NO_FAULTS: Readonly<Faults> = {
  offline: false,
  latencyMs: 0,
  lostReplies: 0,
  droppedUpdates: 0,
  loseNextReply: false,
  dropNextUpdate: false,
  autoRetry: true,
  paused: false,
};

export interface OwnerInfo {
  id: string;
  account: string;
  build: string;
  /** False in a dedicated worker. */
  shared: boolean;
  epoch: number;
  startedAt: number;
  pipelined: boolean;
  cancels: boolean;
}

export interface ConnectionInfo {
  state: Status['connection'];
  error?: Failure;
  /** A link with no connection to lose can't reach the server. Its lanes go on trying. */
  trouble?: Failure;
  /** When it last went up or down. */
  since: number;
  failures: number;
  reconnectAt?: number;
  /** Of the latest sends, differences and queries, oldest first. */
  roundTripsMs: number[];
}

/** The part of the state that is sent whole each time. */
export interface Summary {
  /** The owner's clock. */
  now: number;
  owner: OwnerInfo;
  connection: ConnectionInfo;
  tabs: string[];
  /** The tab through which the viewer asks. */
  viewerTab: string;
  storage: { outboxBytes: number; usage?: number; quota?: number };
  lanes: LaneRow[];
  views: ViewRow[];
  faults: Faults;
  holds: Hold[];
}

export interface Position {
  owner: string;
  version: number;
  /** The viewer has seen every entry leave, up to this `left`. */
  left: number;
}

/** The answer to a poll: what has changed since the viewer's position. */
export interface Frame extends Summary {
  version: number;
  left: number;
  /** The position is of no use, so the frame starts from nothing. */
  fresh: boolean;
  /** More rows have changed than one frame carries. */
  more: boolean;
  entries: EntryRow[];
  /** Rows with a `left` up to this are no longer kept. */
  forgotten: number;
  events: TraceEvent[];
  /** Absent if no stream has changed. */
  streams?: StreamRow[];
  /** The faults that this viewer set. Absent if it has no lease. */
  leased?: Partial<Faults>;
}

export type Action =
  | { t: 'retry' | 'cancel' | 'discard'; randomIds: string[] }
  | { t: 'reconnect' }
  /** Of every stream, unless one is named. */
  | { t: 'fetch'; stream?: string };

export type RequestBody =
  | Action
  | { t: 'poll'; after?: Position }
  | { t: 'details'; randomIds: string[] }
  | { t: 'faults'; faults: Partial<Faults> }
  | { t: 'release' };

export type Request = RequestBody & {
  viewer: string;
  /** How long the viewer's faults outlive the tab it asks through, so that they can span a reload. */
  lingerMs?: number;
};

/** How many events the owner and a viewer keep. */
export const MAX_EVENTS = 500;
