import type { Failure } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import type {
  AnyResult,
  Declared,
  QueryName,
  QueryParams,
  QueryResult,
  Schema,
  SnapshotItem,
} from '../protocol/schema.ts';
import type { Attempt, Cursor, Difference, Heads, Outcome, Update } from '../protocol/wire.ts';

type UpdateOf<S extends Schema> = Update<Declared<S, 'update'>, AnyResult<S>>;
export type DifferenceOf<S extends Schema> = Difference<Declared<S, 'update'>, SnapshotItem<S>, AnyResult<S>>;

/** How the worker reaches a backend. The worker does the storing, ordering, retrying and reconnecting. */
export interface Transport<S extends Schema = Schema> {
  /** The server honours `after`, so a lane's sends need not wait for each other. Otherwise one is in flight. */
  pipelined?: boolean;
  /** The server honours `cancel`. Otherwise cancelling an attempted entry leaves it `unknown`. */
  cancels?: boolean;
  /** For how long after its first attempt a payload can be repeated safely. Defaults to 0: never. */
  dedupWindowMs?(payload: Declared<S, 'operation'>): number;
  /**
   * How a send's own update is known, for which its entry stays in a view. `randomId`, the default: the update
   * carries that. `at`: the outcome names the update if there is one. `none`: the transport brings no updates.
   */
  echo?: 'randomId' | 'at' | 'none';
  /** Present if the server may take a request for the work of whoever holds the browser's cookies. */
  signIns?: SignIns;
  /**
   * Opens one connection. After `host.lost()`, or if `host.ready()` takes too long, the worker calls this again,
   * with backoff and a new host.
   */
  open(host: LinkHost<S>): Link<S>;
}

/** Which account the browser's cookies belong to, as far as the worker can tell. */
export interface SignIns {
  /** A tab has just called `connect()` for this account. */
  note(account: string): void;
  /** Rejects with the code `account-mismatch` if another account has connected since. */
  confirm(account: string): Promise<void>;
}

export interface Link<S extends Schema = Schema> {
  /** Every attempt must end in `host.outcomes()` or `host.lost()`. */
  send(attempts: Attempt<Declared<S, 'operation'>>[]): void;
  /**
   * Runs before an attempt is recorded, for a backend that can't deduplicate. A `retry` or `rejected`
   * outcome is taken in place of the attempt, and the entry still counts as never sent.
   */
  check?(attempt: Attempt<Declared<S, 'operation'>>): Promise<Outcome<AnyResult<S>> | undefined>;
  /** Needed if updates carry pts. `brief` says that nobody is looking at the stream, among many that are new. */
  difference?(stream: string, cursor: Cursor | undefined, brief?: boolean): Promise<DifferenceOf<S>>;
  /** How many differences may be under way. 10 by default. */
  fetchLimit?(): number;
  query?(
    name: QueryName<S>,
    params: QueryParams<S, QueryName<S>, Json>,
    place?: QueryPlace,
  ): Promise<QueryResult<S, QueryName<S>>>;
  signal?(data: Declared<S, 'signal'>): void;
  /** The network may have changed: make sure that the connection is alive. */
  probe?(): void;
}

/** Asks where a query's answer stands. A link that can tell sets `at` before the query resolves. */
export interface QueryPlace {
  readonly streams: string[];
  /** The answer is wanted only if one of them is past this pts. Otherwise a link that can tell need only set `at`. */
  readonly past?: number;
  /** The newest pts of each of those streams that the answer includes. */
  at?: Heads;
}

/** The worker's side of one connection. Calls made after the connection has ended are ignored. */
export interface LinkHost<S extends Schema = Schema> {
  readonly account: string;
  /** Names this browser profile's database. */
  readonly device: string;
  /** Rises with each owner. */
  readonly epoch: number;
  /** Aborted when the connection ends: close sockets and stop timers. */
  readonly signal: AbortSignal;
  /** The tabs' token, cached. Pass `true` after the server has refused it. */
  token(refresh?: boolean): Promise<string | undefined>;
  cursors(): Record<string, Cursor>;

  /**
   * For a link that can carry work in its greeting: sends and requests may start before `ready`. Resolves once those
   * that were waiting have been handed to the link.
   */
  opening(): Promise<void>;
  /** Sends may start. The streams in `behind` are fetched at once. */
  ready(behind?: Heads): void;
  /** The codes `unauthorized` and `account-mismatch` make the next `token()` a fresh one. */
  lost(error: Failure, waitMs?: number): void;
  /** Ends this link and opens the next at once, with no failure counted or shown. Resolves with that link. */
  reopen(): Promise<Link<S>>;
  /** For a link with no connection to lose: shows as `offline` in the status, and pauses nothing. */
  trouble(error: Failure | undefined): void;
  outcomes(outcomes: Outcome<AnyResult<S>>[]): void;
  /** Confirms a send by any other route. */
  acknowledge(randomId: string, result?: AnyResult<S>): void;
  /**
   * Names the scope within which the server now deduplicates, such as a login's device. It is stored, so never pass
   * a token. An entry whose unanswered attempt was made in another scope becomes `unknown`.
   */
  dedupScope(scope: string): void;
  /** Ends the backoff of every lane, because whatever they waited for has happened. */
  wake(): void;

  /** Updates with pts, in any order, repeats included. */
  updates(updates: UpdateOf<S>[]): void;
  /** The server's newest pts. A stream that stays behind it is fetched. */
  heads(heads: Heads): void;
  /** Updates from a source that keeps its own order. `cursor` comes back as the stream's `tag`. Without one, views are fetched again after each connect. */
  append(stream: string, updates: Pick<UpdateOf<S>, 'data' | 'randomId' | 'result'>[], cursor?: string): void;
  /** That source can't resume: subscribers get a reset, and the stream goes on from `cursor`. */
  reset(stream: string, cursor: string, snapshot?: SnapshotItem<S>[]): void;
  signalled(data: Declared<S, 'signal'>): void;
}

export interface UploadContext {
  account: string;
  name: string;
  /** Aborted when the entry is cancelled or the worker stops. */
  signal: AbortSignal;
  token(refresh?: boolean): Promise<string | undefined>;
  /** What an earlier try passed to `remember`, even before a browser restart. */
  resume: Json | undefined;
  remember(resume: Json): void;
  progress(bytesSent: number): void;
}

/**
 * Uploads one file and returns its media id. A `TypeError`, which is how `fetch` reports the network,
 * or an error with `temporary: true` is tried again with backoff, and no sooner than its `waitMs`. Any other
 * error fails the entry.
 */
export type Upload = (file: Blob, context: UploadContext) => Promise<Json>;
