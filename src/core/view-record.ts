import type { Failure } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import type { Settlement } from './entry.ts';
import { type FeedItem, isReset, isUpdate, type Reset } from './feed.ts';
import type { OutboxEntry } from './outbox-entry.ts';
import { idFor, isProvisional } from './parents.ts';
import {
  type AnyView,
  canGuess,
  decodeState,
  encodeState,
  keysOf,
  type Origin,
  type Report,
  viewFailure,
} from './view.ts';

/**
 * Stands for every stream, in a record that was loaded at no known cursor of its own. It may have missed updates since,
 * so it is fetched again now and then. No stream has this name.
 */
export const ANY_STREAM = '';

/** `loading`: not fetched yet, so the state has only what updates have brought. An empty state is `ready`. */
export type RecordStatus = 'loading' | 'ready' | 'forbidden';

/** The `params` of the next page, and how many such pages the state has on top of its first. */
interface MorePages {
  next?: Json;
  count: number;
  /** An item has left the list since its fill. If `next` is an offset, it now passes over another. */
  isShifted?: boolean;
  /** Nothing has shown that its pages join up. A deletion from before one of them may be heard of at any time. */
  isUnsure?: boolean;
}

/** A record on the disk, and on its way to a tab. */
export interface StoredRecord {
  state: unknown;
  status: RecordStatus;
  stale?: boolean;
  hasGap?: boolean;
  streams: string[];
  assumed?: string[];
  exact?: string[];
  arrived?: string[];
  revision?: string;
  more?: MorePages;
}

export interface RecordHost {
  account: string;
  isInOutbox(randomId: string): boolean;
  report: Report;
}

/** What the server has said of one key of a view. */
export class ViewRecord {
  readonly view: AnyView;
  readonly key: string;
  state: unknown;
  status: RecordStatus;
  /** The state may be wrong. It is shown until a load replaces it. */
  stale: boolean;
  /** It lacks some updates, or has an overlay in place of one, so no load or snapshot can build on the state. */
  hasGap: boolean | undefined;
  /** Those whose updates or snapshots are in the state. */
  streams: Set<string>;
  /** After a load, the streams in which its place is known. It may include later updates of any other. */
  exact: string[] | undefined;
  /** Names the last load, since loads change the state outside the feed. */
  revision: string | undefined;
  more: MorePages | undefined;
  /** What a reducer last threw, since the record was read. */
  failure: Failure | undefined;
  readonly #host: RecordHost;
  /** Those of `streams` that a load named among others, and that have brought nothing for this key themselves. */
  readonly #assumed: Set<string>;
  #arrived: Set<string>;

  constructor(view: AnyView, key: string, host: RecordHost, stored?: StoredRecord) {
    this.view = view;
    this.key = key;
    this.#host = host;
    this.state = stored ? decodeState(view, stored.state) : view.initial();
    // What the server has yet to make has nothing to fetch.
    this.status = stored?.status ?? (isProvisional(key) ? 'ready' : 'loading');
    this.stale = stored?.stale ?? false;
    this.hasGap = stored?.hasGap;
    this.streams = new Set(stored?.streams);
    this.#assumed = new Set(stored?.assumed);
    this.exact = stored?.exact;
    this.revision = stored?.revision;
    this.more = stored?.more;
    this.#arrived = new Set(stored?.arrived);
  }

  /** The entries that are still in the outbox, though the state has their update. The overlay leaves them out. */
  get arrived(): string[] {
    const arrived = [...this.#arrived].filter(this.#host.isInOutbox);
    this.#arrived = new Set(arrived);
    return arrived;
  }

  /** How many items a list has. */
  get size(): number {
    return this.state instanceof Map ? this.state.size : 0;
  }

  /** An item may have fallen between two pages, and a fill would bring it. */
  get mayLackItem(): boolean {
    return Boolean(this.more?.isShifted && this.more.isUnsure && this.view.idempotent);
  }

  toJSON(): StoredRecord {
    const { status, stale, hasGap, exact, arrived, revision, more } = this;
    const state = encodeState(this.view, this.state);
    return {
      state,
      status,
      stale,
      hasGap,
      streams: [...this.streams],
      assumed: [...this.#assumed],
      exact,
      arrived,
      revision,
      more,
    };
  }

  /** Takes an item that `route` has given to this key. One that throws is skipped, and makes the record stale. */
  take(item: FeedItem): void {
    if (isUpdate(item)) {
      const { stream, data, randomId } = item;
      if (this.exact && !this.view.idempotent && !this.exact.includes(stream)) this.stale = true;
      if (randomId) this.#arrived.add(randomId);
      this.follow(stream);
      const { size } = this;
      this.#apply(data, randomId);
      if (this.size < size) this.notePages({ isShifted: true });
    } else if (isReset(item)) {
      this.#reset(item);
    } else if (item.unechoed) {
      if (this.view.load) this.stale = true;
    } else {
      const entry = this.guessOf(item);
      const { view, state } = this;
      if (!entry) return;
      this.#guard(() => (view.overlay ? view.overlay(state, entry, this.originOf(entry.key)) : state));
      this.stale = true;
      this.hasGap ||= canGuess(view);
    }
  }

  /** The entry whose overlay stands in for its update, until a load brings the server's word. */
  guessOf({ randomId, operation, result, fields, unechoed, skipped }: Settlement): OutboxEntry | undefined {
    if (unechoed || this.#arrived.has(randomId) || (skipped && !this.hasGap)) return undefined;
    // Each tab counts its own up from 1e9, so this is none of theirs.
    const localId = fields?.order ?? 0;
    const id = idFor(randomId, result);
    return {
      ...fields,
      key: randomId,
      randomId,
      id,
      localId,
      state: 'sent',
      payload: operation,
      result,
    } as OutboxEntry;
  }

  originOf(randomId?: string): Origin {
    return { account: this.#host.account, key: this.key, randomId };
  }

  /** Applies a load's updates to `first`. One that throws is skipped, unless all do: then the load itself is at fault. */
  fill(first: unknown, updates: unknown[]): void {
    const origin = this.originOf();
    const errors: unknown[] = [];
    let state = checkState(first);
    for (const data of updates) {
      try {
        state = checkState(this.view.apply(state, data, origin));
      } catch (thrown) {
        if (errors.push(thrown) === updates.length) throw thrown;
      }
    }
    this.state = state;
    if (errors.length === 0) return;
    this.failure = viewFailure(this.view, errors[0]);
    this.#host.report(this.failure);
  }

  notePages(change: Partial<MorePages>): void {
    this.more &&= { ...this.more, ...change };
    if (this.mayLackItem) this.stale = this.hasGap = true;
  }

  /** The state has this entry's update, though the record has not taken it from the feed. */
  include(randomId: string): void {
    this.#arrived.add(randomId);
  }

  follow(stream: string): void {
    if (!this.view.reset) this.streams.add(stream);
    this.#assumed.delete(stream);
  }

  /** Takes the streams of a load's `at`. Of several, any may be the one that carries this key. */
  followAny(streams: string[]): void {
    for (const stream of streams.filter((each) => !this.streams.has(each))) {
      this.follow(stream);
      if (streams.length > 1) this.#assumed.add(stream);
    }
  }

  clear(status: RecordStatus): void {
    this.state = this.view.initial();
    this.status = status;
    this.stale = false;
    this.hasGap = this.exact = this.more = undefined;
  }

  #reset({ stream, reset, snapshot, brief }: Reset): void {
    const { view } = this;
    if (view.reset) {
      this.#guard(() => view.reset?.(this.state, stream, reset, snapshot, this.originOf()));
      return;
    }
    const carriers = [...this.streams].filter((each) => each !== ANY_STREAM && !this.#assumed.has(each));
    const isOwn = snapshot.length > 0 || carriers.includes(stream) || view.streamOf?.(this.key) === stream;
    const mayBeOwn = isOwn || carriers.length === 0;
    const isAlone = isOwn && carriers.every((other) => other === stream);
    // A view's own `load` may include any stream, even if it was empty. A fill from snapshots has only those that it names.
    const mayBeLoaded = view.load
      ? this.exact || this.streams.has(ANY_STREAM)
      : this.exact && this.streams.has(stream);
    const isUnheardOf = reset === 'first' && !mayBeLoaded && !this.hasGap && this.status !== 'forbidden';
    if (reset === 'gone' && isOwn) {
      this.clear(isAlone ? 'forbidden' : 'loading');
      this.stale = !isAlone;
    } else if (reset === 'tooLong' && snapshot.length === 0 && mayBeOwn && canGuess(view)) {
      // Nothing has come to take the state's place, and the device may be offline before a load does.
      this.stale = this.hasGap = true;
    } else if (isAlone && !isUnheardOf && !brief && (snapshot.length > 0 || reset === 'tooLong')) {
      this.clear('loading');
      this.stale = [...this.#assumed].some((other) => other !== stream);
    } else if (!isUnheardOf) {
      // The state holds more than this snapshot could bring back.
      this.stale = true;
      if (!view.idempotent) return;
    }
    if (isOwn) {
      this.follow(stream);
      this.streams.delete(ANY_STREAM);
    }
    if (snapshot.length > 0) this.status = 'ready';
    if (brief) this.stale = true;
    for (const data of snapshot) this.#apply(data);
  }

  #apply(data: unknown, randomId?: string): void {
    this.#guard(() => this.view.apply(this.state, data, this.originOf(randomId)));
  }

  #guard(reduce: () => unknown): void {
    try {
      this.state = checkState(reduce());
    } catch (thrown) {
      this.failure = viewFailure(this.view, thrown);
      if (!this.stale) this.#host.report(this.failure);
      this.stale = true;
    }
  }
}

export function checkState(state: unknown): unknown {
  if (state === undefined) throw new TypeError('It returned no state.');
  return state;
}

/**
 * Sorts a run of the feed by key. A reset goes to the keys in its snapshot, each with its own items, and to those of
 * the `known` keys that follow its stream.
 */
export function route(
  view: AnyView,
  items: FeedItem[],
  known: Iterable<[key: string, { streams: Iterable<string> }]>,
  report: Report,
): Map<string, FeedItem[]> {
  const routed = new Map<string, FeedItem[]>();
  const followers = new Map<string | undefined, string[]>();
  const hasReset = items.some(isReset);
  for (const [key, { streams }] of hasReset ? known : []) {
    for (const stream of view.reset ? [ANY_STREAM] : [...streams, view.streamOf?.(key)])
      addTo(followers, stream, key);
  }

  for (const item of items) {
    if (isReset(item)) {
      const keys = [...(followers.get(item.stream) ?? []), ...(followers.get(ANY_STREAM) ?? [])];
      const snapshots = new Map(keys.map((key): [string, Reset['snapshot']] => [key, []]));
      for (const data of item.snapshot)
        for (const key of keysOf(view, data, report)) addTo(snapshots, key, data);
      for (const [key, snapshot] of snapshots) addTo(routed, key, { ...item, snapshot });
      followers.set(item.stream, [...snapshots.keys()]);
    } else {
      for (const key of keysOf(view, isUpdate(item) ? item.data : (item.operation ?? null), report)) {
        addTo(routed, key, item);
        if (hasReset && isUpdate(item)) addTo(followers, view.reset ? ANY_STREAM : item.stream, key);
      }
    }
  }
  return routed;
}

function addTo<Key, Value>(lists: Map<Key, Value[]>, key: Key, value: Value): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}
