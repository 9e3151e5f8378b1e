/**
 * A load travels beside the updates, so it may be older or newer than the state that it meets. It is put into the
 * feed's order at its own place:
 *
 *     state when asked, updates that it includes | the load | updates that overtook it
 */
import { TabpostError } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import type { Cursor } from '../protocol/wire.ts';
import { type FeedItem, isReset, isUpdate } from './feed.ts';
import type { OutboxEntry } from './outbox-entry.ts';
import { decodeState, encodeState } from './view.ts';
import { type AnyLoaded, type FetchPage, fetchPages, type Pages } from './view-pages.ts';
import { ANY_STREAM, checkState, type ViewRecord } from './view-record.ts';

/** What a tab applies to its own copy of the state: updates, or a `guess` as in `ViewRecord.guessOf`. */
export type Patch = { data?: unknown; randomId?: string; guess?: OutboxEntry }[];

export class ViewLoad {
  readonly #record: ViewRecord;
  readonly #cursors: Record<string, Cursor>;
  /** The state when asked, as JSON, for a view that can't take an update twice. */
  readonly #before: string | undefined;
  /** The record's items since then. */
  readonly #since: FeedItem[] = [];
  readonly #resetStreams = new Set<string>();
  /** The pts of each opaque cursor since then, by stream and cursor. */
  readonly #tags = new Map<string, number>();
  #pages: Omit<Pages, 'loaded'> = { count: 0 };

  constructor(record: ViewRecord, cursors: Record<string, Cursor>) {
    const { view, state } = record;
    this.#record = record;
    this.#cursors = cursors;
    this.#before = view.idempotent ? undefined : JSON.stringify(encodeState(view, state));
  }

  /** Call with every run of the feed, and with the part of it that the record took. */
  follow(items: FeedItem[], taken: FeedItem[]): void {
    for (const item of taken) this.#since.push(item);
    for (const item of items) {
      if (isReset(item)) this.#resetStreams.add(item.stream);
      else if (isUpdate(item) && item.tag && this.#before)
        this.#tags.set(`${item.stream} ${item.tag}`, item.pts);
    }
  }

  async fetch(params: Json | undefined, fetchPage: FetchPage): Promise<AnyLoaded> {
    const { loaded, ...pages } = await fetchPages(this.#record, params, fetchPage);
    this.#pages = pages;
    return loaded;
  }

  /** After a reset, updates are missing between the load and the state. */
  isVoid({ at = {} }: Pick<AnyLoaded, 'at'>): boolean {
    if (this.#record.view.reset) return false;
    return this.#since.some(isReset) || Object.keys(at).some((stream) => this.#resetStreams.has(stream));
  }

  /** The load's pts in each stream. `undefined` is a place that the feed has not reached. */
  places({ at = {} }: AnyLoaded, cursorOf: (stream: string) => Cursor | undefined) {
    const places = new Map<string, number | undefined>();
    for (const [stream, place] of this.#before ? Object.entries(at) : []) {
      const asked = this.#cursors[stream];
      const now = cursorOf(stream);
      if (typeof place === 'string') {
        const cursor = [asked, now].find((each) => each && String(each.tag) === place);
        // A source that has never given a cursor may never give this one.
        if (now) places.set(stream, cursor?.pts ?? this.#tags.get(`${stream} ${place}`));
      } else if (place < (asked?.pts ?? 0)) {
        throw new TabpostError(
          'stale-load',
          `The load is older than "${stream}", which had reached ${asked?.pts}.`,
        );
      } else {
        places.set(stream, now && place <= now.pts ? place : undefined);
      }
    }
    return places;
  }

  /** Changes the record. Returns the same change as a patch, if it is one. */
  land(loaded: AnyLoaded, places: Map<string, number | undefined>, params: Json | undefined) {
    const record = this.#record;
    const { view } = record;
    const isFill = params === undefined;
    const isIncluded = (item: FeedItem) => isUpdate(item) && item.pts <= (places.get(item.stream) ?? -1);
    const overtaking = this.#since.filter((item) => !isIncluded(item));
    const updates = 'updates' in loaded ? loaded.updates : [];
    const replaces = 'state' in loaded || (isFill && (!loaded.merge || record.hasGap));
    const rewinds = !replaces && this.#before !== undefined && overtaking.length > 0;

    let { state } = record;
    if (replaces) {
      state = 'state' in loaded ? loaded.state : view.initial();
    } else if (rewinds) {
      state = decodeState(view, JSON.parse(this.#before as string));
      state = applyAll(record, state, this.#since.filter(isUpdate).filter(isIncluded));
    }
    const page: Patch = updates.map((data) => ({ data }));
    record.fill(state, updates);

    const placed = [...places].flatMap(([stream, pts]) => (pts === undefined ? [] : [stream]));
    if (isFill || replaces) Object.assign(record, { status: 'ready', stale: false, hasGap: undefined });
    this.#turnPage(loaded.next as Json | undefined, params, replaces);
    if (replaces) record.exact = placed;
    else if (page.length > 0)
      record.exact = record.exact?.filter((stream) => placed.includes(stream)) ?? placed;
    record.followAny(Object.keys(loaded.at ?? {}));
    const hasCursor = [...record.streams, view.streamOf?.(record.key) ?? ANY_STREAM].some(
      (stream) => this.#cursors[stream] || placed.includes(stream),
    );
    if (!hasCursor && !view.reset) record.streams.add(ANY_STREAM);
    else if (isFill) record.streams.delete(ANY_STREAM);
    for (const item of overtaking) record.take(item);

    const isPatch = !replaces && !rewinds && overtaking.every(isUpdate);
    return isPatch ? [...page, ...overtaking] : undefined;
  }

  #turnPage(next: Json | undefined, params: Json | undefined, replaces: boolean | undefined): void {
    const record = this.#record;
    const { more } = record;
    if (more && params !== undefined && params === more.next) {
      record.notePages({ next, count: more.count + 1, isUnsure: true });
    } else if (replaces || (params === undefined && !more)) {
      record.more = this.#pages.count > 0 || next !== undefined ? { next, ...this.#pages } : undefined;
    }
  }
}

/** The state that a first fill gives by itself. */
export function stateOf(record: ViewRecord, loaded: AnyLoaded): unknown {
  if ('state' in loaded) return loaded.state;
  const updates = loaded.updates.map((data) => ({ data }));
  return applyAll(record, record.view.initial(), updates);
}

function applyAll(record: ViewRecord, first: unknown, updates: Patch): unknown {
  return updates.reduce(
    (state, { data, randomId }) => checkState(record.view.apply(state, data, record.originOf(randomId))),
    first,
  );
}
