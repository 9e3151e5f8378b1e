/** Fetches the pages of a load. They are read at different times, so a list that goes by offset may shift between them. */
import type { Json } from '../protocol/json.ts';
import { itemOf, type Loaded, type ViewTypes } from './view.ts';
import type { ViewRecord } from './view-record.ts';

export type AnyLoaded = Loaded<Required<ViewTypes>>;
export type FetchPage = (params?: Json) => Promise<unknown>;

export interface Pages {
  loaded: AnyLoaded;
  /** How many follow the first. */
  count: number;
  /** The list changed while it was read back, so an item may still have been passed over. */
  isUnsure?: boolean;
}

/**
 * A fill has as many pages as the record, which would else shrink under its reader. `countChanges` says how many
 * items of the feed the record has taken.
 */
export async function fetchPages(
  record: ViewRecord,
  params: Json | undefined,
  fetchPage: FetchPage,
  countChanges: () => number,
): Promise<Pages> {
  const { view, hasGap } = record;
  const first = checkLoaded(await fetchPage(params), params);
  // Each page has its own place in the feed, which only an idempotent view can ignore.
  const isRefill = params === undefined && view.idempotent && (hasGap || !first.merge);
  if (!isRefill || !('updates' in first)) return { loaded: first, count: 0 };
  const maxPages = countPages(record, first.updates.length);
  const pages = [{ params: params as Json | undefined, updates: first.updates }];
  let { next } = first;
  while (next !== undefined && pages.length < maxPages) {
    const page = checkLoaded(await fetchPage(next as Json), next);
    if ('state' in page) return { loaded: page, count: 0 };
    pages.push({ params: next as Json, updates: page.updates });
    next = page.next;
  }
  const updates = () => pages.flatMap((page) => page.updates);

  // A deletion moves an item back, to a page that may have been read already. Read backwards, none can escape.
  const changes = countChanges();
  const earlier = pages.slice(0, -1).reverse();
  for (const page of earlier.length > 0 && !hasSameItems(record, updates()) ? earlier : []) {
    const again = checkLoaded(await fetchPage(page.params), page.params);
    if ('updates' in again) page.updates = [...page.updates, ...again.updates];
  }
  const loaded = { ...first, updates: updates(), next };
  return { loaded, count: earlier.length, isUnsure: countChanges() > changes };
}

/** A list that was whole stays so, with the items that updates have added, and with room to grow. */
function countPages({ more, revision, size }: ViewRecord, pageSize: number): number {
  const shown = (more?.count ?? 0) + 1;
  const wasWhole = revision !== undefined && more?.next === undefined;
  return wasWhole ? 2 * Math.max(shown, Math.ceil(size / (pageSize || 1))) : shown;
}

function hasSameItems({ view, state }: ViewRecord, updates: unknown[]): boolean {
  const ids = new Set(updates.map((update) => itemOf(view, update)));
  return state instanceof Map && state.size === ids.size && [...ids].every((id) => state.has(id));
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
