/** Fetches the pages of a load. They are read at different times, so a list that goes by offset may shift between them. */
import type { Json } from '../protocol/json.ts';
import { itemOf, type Loaded, type ViewTypes } from './view.ts';
import type { ViewRecord } from './view-record.ts';

export type AnyLoaded = Loaded<Required<ViewTypes>>;
export type FetchPage = (params?: Json) => Promise<unknown>;

/** A list that changes during this many passes is taken as all of them together. */
const MAX_PASSES = 3;

export interface Pages {
  loaded: AnyLoaded;
  /** How many follow the first. */
  count: number;
  /** No two passes agreed, so each of them may have passed over an item. */
  isUnsure?: boolean;
}

/** A deletion between two pages hides an item. So they are read until they have the items of the state, or of the pass before. */
export async function fetchPages(
  record: ViewRecord,
  params: Json | undefined,
  fetchPage: FetchPage,
): Promise<Pages> {
  let seen: unknown[] = [];
  let last: Set<unknown> | undefined;
  for (let pass = 1; ; pass++) {
    const { loaded, count } = await fetchPass(record, params, fetchPage);
    if (count === 0 || !('updates' in loaded)) return { loaded, count };
    const ids = new Set(loaded.updates.map((data) => itemOf(record.view, data) ?? JSON.stringify(data)));
    if (hasExactly(record.state, ids) || hasExactly(last, ids)) return { loaded, count };
    last = ids;
    seen = [...seen, ...loaded.updates];
    if (pass === MAX_PASSES) return { loaded: { ...loaded, updates: seen }, count, isUnsure: true };
  }
}

/** A fill has as many pages as the record, which would else shrink under its reader. */
async function fetchPass(record: ViewRecord, params: Json | undefined, fetchPage: FetchPage): Promise<Pages> {
  const first = checkLoaded(await fetchPage(params), params);
  // Each page has its own place in the feed, which only an idempotent view can ignore.
  const isRefill = params === undefined && record.view.idempotent && (record.hasGap || !first.merge);
  if (!isRefill || !('updates' in first)) return { loaded: first, count: 0 };
  const maxPages = countPages(record, first.updates.length);
  const pages = [first.updates];
  let { next } = first;
  while (next !== undefined && pages.length < maxPages) {
    const page = checkLoaded(await fetchPage(next as Json), next);
    if ('state' in page) return { loaded: page, count: 0 };
    pages.push(page.updates);
    next = page.next;
  }
  return { loaded: { ...first, updates: pages.flat(), next }, count: pages.length - 1 };
}

/** A list that was whole stays so, with the items that updates have added, and with room to grow. */
function countPages({ more, revision, size }: ViewRecord, pageSize: number): number {
  const shown = (more?.count ?? 0) + 1;
  const wasWhole = revision !== undefined && more?.next === undefined;
  return wasWhole ? 2 * Math.max(shown, Math.ceil(size / (pageSize || 1))) : shown;
}

function hasExactly(items: unknown, ids: Set<unknown>): boolean {
  const hasIds = items instanceof Map || items instanceof Set;
  return hasIds && items.size === ids.size && [...ids].every((id) => items.has(id));
}

function checkLoaded(given: unknown, params: unknown): AnyLoaded {
  const loaded = given as AnyLoaded | undefined;
  if (loaded?.constructor !== Object || !('state' in loaded || Array.isArray(loaded.updates)))
    throw new TypeError('`load` must return { state } or { updates }.');
  const { next } = loaded;
  // APIs end a list with null, an empty token, or the token that they were given.
  const isLast = (!next && next !== 0) || JSON.stringify(next) === JSON.stringify(params);
  return isLast ? { ...loaded, next: undefined } : loaded;
}
