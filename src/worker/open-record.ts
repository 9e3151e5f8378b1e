import { backoffMs, RETRY } from '../core/backoff.ts';
import type { Entry } from '../core/entry.ts';
import { type FeedItem, isReset, isSettlement, isUpdate } from '../core/feed.ts';
import type { Outbox } from '../core/outbox.ts';
import { isProvisional } from '../core/parents.ts';
import type { Streams } from '../core/streams.ts';
import { encodeState, itemOf, keysOf, viewFailure } from '../core/view.ts';
import { type Patch, ViewLoad } from '../core/view-load.ts';
import type { AnyLoaded } from '../core/view-pages.ts';
import { ANY_STREAM, type ViewRecord } from '../core/view-record.ts';
import { ACCOUNT, isChannel } from '../protocol/channels.ts';
import { type Failure, TabpostError, toError, toFailure } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import { randomId } from '../protocol/names.ts';
import type { ViewCache } from '../storage/view-cache.ts';
import type { Link, QueryPlace } from '../transports/transport.ts';
import type { ViewNews } from './api.ts';
import type { Backend } from './backend.ts';
import { now } from './clock.ts';
import { Preview } from './preview.ts';
import type { Tokens } from './tokens.ts';
import { hasSnapshots, readSnapshots, streamsOf } from './view-refill.ts';

const LOAD_DEADLINE_MS = 60_000;
/** How long a load waits for an opaque cursor, which a source may pass over, or for a reply, which may be lost. */
const PLACE_WAIT_MS = 5000;
/** A record that keeps going stale is loaded at most this often. Also the time that a source has for a snapshot. */
const REFILL_MS = 1000;
/** A refill waits this long after the key's last update, but no longer in all than the second. */
const PAUSE_MS = 2000;
const MAX_PUT_OFF_MS = 30_000;
const SENDING_POLL_MS = 100;

export interface LoadHost {
  readonly account: string;
  readonly signal: AbortSignal;
  readonly streams: Pick<
    Streams,
    'all' | 'cursors' | 'doubt' | 'hint' | 'anyLags' | 'restart' | 'isRestarting'
  >;
  readonly backend: Pick<Backend, 'connection' | 'query' | 'hasPts' | 'resumable'>;
  readonly outbox: Pick<Outbox, 'lanes' | 'entries'>;
  readonly tokens: Pick<Tokens, 'get' | 'confirmSignIn' | 'run' | 'renew'>;
  turn(): void;
}

/** A tab's call of `view.load()`. */
export interface LoadRequest {
  params: Json | undefined;
  /** It is for whichever page is the next when its turn comes, since a fill may run first. */
  isNext?: boolean;
  /** The record's, as the tab knew it. */
  revision: string | undefined;
  settle(error?: Failure): void;
}

interface Run {
  load: ViewLoad;
  params: Json | undefined;
  /** Those that it answers. A later one may know of a change that this load is too early for. */
  requests: LoadRequest[];
  controller: AbortController;
  deadline: number;
  loaded?: AnyLoaded;
  /** The one that was open when it was answered. By the next, the server may have another history. */
  link?: Link;
  /** The sends whose item it may include, under an id that is not known yet. */
  unnamed?: Entry[];
  failure?: Failure;
  /** Updates were lost while it ran, so another fill must follow. */
  isBeforeGap?: boolean;
}

/**
 * A record that some tab shows, and its loads, one at a time:
 *
 *     idle -> running -> answered, and waiting for the feed to reach its place -> landed, void or failed -> idle
 */
export class OpenRecord {
  readonly record: ViewRecord;
  readonly tabs = new Set<string>();
  readonly requests: LoadRequest[] = [];
  /** What the tabs have yet to be told. */
  change: 'state' | 'status' | Patch | undefined;
  /** Why its last fill failed. */
  error: Failure | undefined;
  /** Requests to settle once the turn is stored and the tabs are told. */
  readonly answers: (() => void)[] = [];
  readonly #cache: ViewCache;
  readonly #host: LoadHost;
  readonly #onNews: () => void;
  readonly #preview: Preview;
  /** Confirmed entries whose update is overdue. They are added between loads, so the next fill has their effect. */
  readonly #overdue = new WeakSet<Entry>();
  #updatedAt = 0;
  /** Since when a fill has waited for a pause in the updates. */
  #putOffAt: number | undefined;
  /** How many streams there were when no load last ran. */
  #streamCount = 0;
  #run: Run | undefined;
  #failures = 0;
  #refillAt = 0;
  #mustCheck = false;
  /** Changes may have passed since the last fill, unless the record follows a stream by now. */
  #mayHaveMissed = false;
  #lastPage: string | undefined;
  #hasRestarted = false;

  /** `onNews` asks for a call of `advance`. */
  constructor(record: ViewRecord, cache: ViewCache, host: LoadHost, onNews: () => void) {
    this.record = record;
    this.#cache = cache;
    this.#host = host;
    this.#onNews = onNews;
    this.#preview = new Preview(record, {
      streams: host.streams,
      load: (past) =>
        this.#load({ params: undefined, controller: new AbortController() }, host.streams.cursors(), past),
      changed: () => {
        this.change ??= 'status';
        onNews();
      },
    });
    this.wake();
  }

  get isLoading(): boolean {
    return this.#run !== undefined;
  }

  get isIdle(): boolean {
    return !this.#run && this.requests.length === 0 && !this.#wantsFill && !this.#preview.json;
  }

  /** Ends the backoff. No update tells when a refusal ends, or of a record that follows no stream, so ask again. */
  wake(): void {
    this.#failures = this.#refillAt = this.#updatedAt = 0;
    this.#mustCheck ||= this.record.status === 'forbidden';
    this.#mayHaveMissed = true;
    if (this.#host.backend.connection.link?.difference) void this.#preview.fetch();
  }

  /** `taken` is the part of `items` that the record has just applied. */
  follow(items: FeedItem[], taken: FeedItem[]): void {
    this.#run?.load.follow(items, taken);
    if (taken.some(isUpdate)) this.#updatedAt = now();
    if (taken.every(isUpdate)) return;
    this.#preview.end(true);
    const hasReset = taken.some(isReset);
    if (hasReset) this.#updatedAt = 0;
    const patch = taken.filter(isSettlement).flatMap((settlement) => {
      const guess = this.record.guessOf(settlement);
      return guess ? { guess } : [];
    });
    this.#tell(hasReset ? 'state' : patch);
  }

  noteGap(): void {
    if (this.#run) this.#run.isBeforeGap = true;
  }

  /** See `Echoes.overdue`. An update that is merely late would count twice, unless the view is idempotent. */
  noteOverdue(entry: Entry, isCutOff: boolean): void {
    const { idempotent, load } = this.record.view;
    if (!(idempotent || isCutOff) || !load || this.#run || this.#overdue.has(entry)) return;
    this.#overdue.add(entry);
    this.#mustCheck = true;
    this.#onNews();
  }

  /**
   * Lands or starts a load, and returns when to be called again. The record must be as of the streams' cursors.
   * `isRacing`: a send is on its way, and nothing would say whether a fill includes it.
   */
  advance(mayFill: boolean, isRacing: boolean): number {
    const { record } = this;
    const isFillHeld = isRacing && (record.status === 'ready' || !record.view.idempotent);
    if (isFillHeld && this.#run && this.#run.params === undefined) {
      this.#run.controller.abort();
      this.#run = undefined;
      this.#refillAt = now() + REFILL_MS;
    }
    if (this.#run) this.#finish(this.#run);
    const isWhole = !record.view.load && !record.stale && (this.#cache.complete || this.#hasRestarted);
    if (record.status === 'loading' && isWhole && hasSnapshots(record, this.#host.streams)) {
      record.status = 'ready';
      this.#changed([]);
    }
    // No later fill would clear it. A tab that asked for the one that failed has had its answer.
    if (this.error && record.status === 'ready' && !this.#wantsFill) {
      this.error = undefined;
      this.change ??= 'status';
    }
    if (this.#preview.end(record.status !== 'ready')) this.change ??= 'status';
    if (this.#run) return this.#run.deadline;
    this.#noteNewStreams();
    // A page would join the record, which is not what the tab is showing.
    if (this.#preview.json && this.#host.backend.connection.link) return Infinity;

    const [request] = this.requests;
    if (request?.isNext) request.params = record.more?.next;
    if (request && this.#isMoot(request)) {
      this.#answer([request]);
      return this.advance(mayFill, isRacing);
    }
    if (isFillHeld && request?.params === undefined) return Infinity;
    const canFill =
      mayFill &&
      this.#wantsFill &&
      this.#host.backend.connection.link &&
      (!this.#isAheadOfFeed || record.view.isIncomplete?.(record.state));
    if (!request && !canFill) return Infinity;
    const dueAt = request ? 0 : Math.max(this.#refillAt, this.#awaitPause());
    if (dueAt > now()) return dueAt;
    this.#putOffAt = undefined;
    return this.#start(request?.params, isWhole).deadline;
  }

  /** `change` says how much a tab lacks. */
  news(change: OpenRecord['change']): ViewNews {
    const { view, key, state, status, revision, arrived, more } = this.record;
    const news: ViewNews = {
      view: view.name,
      key,
      status,
      revision,
      arrived,
      hasMore: more?.next !== undefined,
      error: this.error,
      preview: this.#preview.json,
    };
    try {
      if (change === 'state') news.state = JSON.stringify(encodeState(view, state));
      else if (change !== 'status') news.patch = change;
    } catch (thrown) {
      news.error = viewFailure(view, thrown);
    }
    return news;
  }

  close(): void {
    this.#run?.controller.abort();
  }

  get #wantsFill(): boolean {
    const { view, state, stale, status, streams } = this.record;
    if (this.#mayHaveMissed && streams.has(ANY_STREAM)) return true;
    return this.#mustCheck || stale || status === 'loading' || view.isIncomplete?.(state) === true;
  }

  /** A fill would include updates that the feed has yet to bring. If the server is restored first, it never will. */
  get #isAheadOfFeed(): boolean {
    const { view, status, key } = this.record;
    const { streams, backend } = this.#host;
    if (!view.idempotent || status !== 'ready' || !backend.hasPts) return false;
    return view.reset ? streams.anyLags : streams.all.get(view.streamOf?.(key) ?? ANY_STREAM)?.lags === true;
  }

  /**
   * Without pts, only a pause suggests that no older update is on its way, which would undo a part of the fill. And
   * pages that are read during updates may not join up.
   */
  #awaitPause(): number {
    const { view, status, mayLackItem } = this.record;
    if (!view.idempotent || status !== 'ready' || (this.#host.backend.hasPts && !mayLackItem)) return 0;
    this.#putOffAt ??= now();
    return Math.min(this.#updatedAt + PAUSE_MS, this.#putOffAt + MAX_PUT_OFF_MS);
  }

  /** An opaque cursor may begin anywhere, so a load from before it may lack changes that no update will bring. */
  #noteNewStreams(): void {
    const { streams, backend } = this.#host;
    this.#mayHaveMissed ||= !backend.hasPts && streams.all.size > this.#streamCount;
    this.#streamCount = streams.all.size;
  }

  /** There is no next page, or another tab has just loaded the same one. */
  #isMoot({ params, isNext, revision }: LoadRequest): boolean {
    if (params === undefined) return isNext === true;
    return revision !== this.record.revision && JSON.stringify(params) === this.#lastPage;
  }

  #isUnnamed({ state, doubt, at, payload }: Entry): boolean {
    const { view, key } = this.record;
    if (state !== 'queued' || !doubt || at) return false;
    return keysOf(view, payload, () => undefined).includes(key) && itemOf(view, payload) === undefined;
  }

  #start(params: Json | undefined, isWhole: boolean): Run {
    const cursors = this.#host.streams.cursors();
    const controller = new AbortController();
    const requests =
      params === undefined
        ? this.requests.filter((each) => each.params === undefined && !each.isNext)
        : this.requests.slice(0, 1);
    const run = { params, requests, controller, deadline: now() + LOAD_DEADLINE_MS } as Run;
    const load = async () => {
      run.load = new ViewLoad(this.record, this.#host.backend.resumable());
      const loaded = await run.load.fetch(params, (page) => {
        controller.signal.throwIfAborted();
        run.deadline = now() + LOAD_DEADLINE_MS;
        return this.record.view.load
          ? this.#load({ params: page, controller }, cursors)
          : this.#refill(run, isWhole);
      });
      // An event id is often a number in JSON, and a string in its event. Without pts, it can only be a cursor.
      const at = Object.entries(loaded.at ?? {}).map(
        ([stream, place]) => [stream, this.#host.backend.hasPts ? place : String(place)] as const,
      );
      run.loaded = { ...loaded, at: Object.fromEntries(at) };
      run.link = this.#host.backend.connection.link;
      // Any other view's load waits for the updates that it includes.
      const { idempotent, idOf } = this.record.view;
      if (idempotent && idOf)
        run.unnamed = [...this.#host.outbox.entries.values()].filter((entry) => this.#isUnnamed(entry));
      if (run.unnamed?.length || at.some(([, place]) => typeof place === 'string'))
        run.deadline = now() + PLACE_WAIT_MS;
    };
    this.#run = run;
    load()
      .catch((thrown) => Object.assign(run, { failure: toFailure(thrown, 'load-failed') }))
      .then(() => this.#host.turn());
    return run;
  }

  async #load(
    { params, controller }: Pick<Run, 'params' | 'controller'>,
    cursors: ReturnType<Streams['cursors']>,
    past?: number,
  ): Promise<AnyLoaded | undefined> {
    const { account, backend, tokens, streams, signal } = this.#host;
    const { view, key, hasGap } = this.record;
    const state = hasGap && params === undefined ? view.initial() : this.record.state;
    if (isProvisional(key)) return { updates: [] };
    const places: QueryPlace[] = [];
    const query = async <Result>(name: string, given: unknown = null) => {
      const place = {
        streams:
          streamsOf(this.record) ??
          [...new Set([ACCOUNT, ...streams.all.keys()])].filter((each) => !isChannel(each)),
        past,
      };
      places.push(place);
      return (await backend.query(name, given as Json, place)) as Result;
    };
    const loaded = await tokens.run(() => {
      places.length = 0;
      return view.load?.(key, params, {
        account,
        state,
        cursors,
        query,
        token: (refresh) => tokens.get(refresh),
        signal: AbortSignal.any([signal, controller.signal]),
      });
    });
    await tokens.confirmSignIn();
    const at = places.length === 1 ? places[0]?.at : undefined;
    if (!view.idempotent || past !== undefined) return loaded && { at, ...loaded };
    // It lands without waiting for the feed, which only learns how far it has to go.
    for (const [stream, pts] of Object.entries(at ?? {}))
      if (streams.all.has(stream)) streams.hint(stream, pts, now(), 'reply');
    return loaded;
  }

  async #refill({ controller }: Run, isWhole: boolean): Promise<AnyLoaded> {
    const { backend, streams } = this.#host;
    const link = await backend.connection.whenReady();
    if (link.difference && streams.all.size > 0) {
      const names = streamsOf(this.record) ?? [...streams.all.keys()];
      return readSnapshots(this.record, names, link.difference.bind(link));
    }
    const mustRestart = () => !isWhole && !this.#hasRestarted;
    // Closing the link under an attempt would leave its send in doubt.
    while (mustRestart() && [...this.#host.outbox.lanes.flying()].length > 0) {
      await new Promise((resolve) => setTimeout(resolve, SENDING_POLL_MS));
      AbortSignal.any([this.#host.signal, controller.signal]).throwIfAborted();
    }
    if (mustRestart()) {
      // Only a source that starts without a cursor gives its snapshot again.
      this.#hasRestarted = this.#cache.complete = true;
      streams.restart();
      backend.connection.close();
    }
    // A snapshot makes this load void. Without one, the state is what the updates have brought.
    do await new Promise((resolve) => setTimeout(resolve, REFILL_MS));
    while (streams.isRestarting && !controller.signal.aborted && !this.#host.signal.aborted);
    await backend.connection.whenReady();
    return { updates: [], merge: true };
  }

  #finish(run: Run): void {
    const { load, loaded, params, deadline } = run;
    const { streams, backend } = this.#host;
    const isLate = now() >= deadline;
    try {
      // A refusal may be from before the join that a reset has told of since.
      const isOldRefusal = run.failure?.code === 'forbidden' && load.isVoid({});
      if (run.failure && !isOldRefusal) throw toError(run.failure);
      const hasLostLink = run.link !== undefined && run.link !== backend.connection.link;
      if (isOldRefusal || hasLostLink || (loaded && load.isVoid(loaded))) {
        this.#mustCheck ||= isOldRefusal;
        this.#run = undefined;
        // News brings another turn, in which a record that waited for this one's slot can start.
        this.change ??= 'status';
        return;
      }
      const places = loaded && load.places(loaded, (stream) => streams.all.get(stream)?.cursor);
      const awaited = Object.entries(loaded?.at ?? {}).filter(
        ([stream, place]) =>
          places?.has(stream) && places.get(stream) === undefined && !(isLate && typeof place === 'string'),
      );
      if (!loaded || !places || awaited.length > 0) {
        if (isLate) throw new TabpostError('timeout', 'The load took too long.');
        for (const [stream, pts] of awaited)
          if (typeof pts === 'number') streams.hint(stream, pts, now(), 'reply');
        return;
      }
      if (!isLate && run.unnamed?.some((entry) => this.#isUnnamed(entry))) return;
      const patch = load.land(loaded, places, params);
      for (const entry of params === undefined ? this.#host.outbox.entries.values() : []) {
        const { randomId, at } = entry;
        // A record that was dropped has forgotten whose updates it had taken.
        const isPassed = at && at.pts <= (places.get(at.stream) ?? -1);
        if (isPassed || (this.#overdue.has(entry) && !loaded.merge)) this.record.include(randomId);
      }
      this.record.stale ||= params === undefined && this.#isAheadOfFeed;
      this.record.revision = randomId();
      this.#lastPage = JSON.stringify(params);
      this.#changed(patch ?? 'state');
      this.#end(run, undefined);
    } catch (thrown) {
      this.#end(run, toFailure(thrown, 'load-failed'));
    }
  }

  #end({ params, requests, controller, isBeforeGap }: Run, error: Failure | undefined): void {
    controller.abort();
    this.#run = undefined;
    const isFill = params === undefined;
    if (error?.code === 'forbidden') {
      this.record.clear('forbidden');
      this.#changed('state');
    }
    // The app's own error may stand for a refused token.
    if (error?.code === 'load-failed') this.#host.tokens.renew();
    if (isFill) {
      this.#failures = error ? this.#failures + 1 : 0;
      if (!error || error.code === 'forbidden') this.#mustCheck = this.#mayHaveMissed = false;
      if (isBeforeGap) this.#mustCheck = true;
      this.#refillAt = now() + (error ? backoffMs(RETRY, this.#failures, Math.random()) : REFILL_MS);
      this.error = error;
      this.change ??= 'status';
    }
    this.#answer(requests, error);
  }

  #answer(requests: LoadRequest[], error?: Failure): void {
    for (const request of requests) {
      this.requests.splice(this.requests.indexOf(request), 1);
      this.answers.push(() => request.settle(error));
    }
  }

  #tell(change: 'state' | Patch): void {
    const earlier = Array.isArray(this.change) ? this.change : [];
    this.change = change === 'state' || this.change === 'state' ? 'state' : [...earlier, ...change];
  }

  #changed(change: 'state' | Patch): void {
    this.#tell(change);
    this.#cache.touch(this.record);
    this.#cache.isUrgent = true;
  }
}
