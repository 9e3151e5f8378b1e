import type { EntryOf, ParamsOf, ShownView, ValueOf, ViewTypes } from '../core/view.ts';
import type { Failure } from '../protocol/errors.ts';
import { copyPayload } from '../protocol/json.ts';
import type { Replica, ViewStatus } from './replica.ts';
import type { Views } from './views.ts';

/** One key of a view, in one tab. */
export interface View<T extends ViewTypes> {
  /** An immutable snapshot: the state with the outbox laid over it. */
  readonly value: ValueOf<T>;
  /** What the server has said, with no entries. */
  readonly state: T['state'];
  readonly status: ViewStatus;
  /** Why it can't be opened, or why its last fill failed. A fill is tried again by itself. */
  readonly error: Failure | undefined;
  /** Its entries from all tabs, failed ones too, in sending order. */
  readonly entries: readonly EntryOf<T>[];
  /** Whether its last load named a `next` page. */
  readonly hasMore: boolean;
  subscribe(listener: () => void): () => void;
  /** Resolves once the stored record has been read, so `status` is past `opening`. */
  opened(): Promise<void>;
  /** Runs the view's `load`: a page with `params`, and a new fill without. Resolves once `value` has it. */
  load(params?: ParamsOf<T>): Promise<void>;
  /** Loads the `next` page, if there is one. */
  loadMore(): Promise<void>;
  /** Ends its subscriptions, and stops following the key. */
  close(): void;
}

export interface OpenOptions {
  /** Keeps the view open only while it has a subscriber, so that it can be made during a render. */
  lazy?: boolean;
}

/** Each subscription holds the record open, and so does the view itself unless it is lazy. */
export function openView(
  views: Views,
  view: ShownView,
  key: string,
  { lazy }: OpenOptions,
): View<Required<ViewTypes>> {
  const holds = new Set<() => void>();
  const blank = views.find(view, key);
  /** Another view may open or close the key meanwhile. */
  const current = (): Replica => {
    const found = views.find(view, key);
    return found.isUnused ? blank : found;
  };

  function subscribe(listener: () => void): () => void {
    const replica = views.open(view, key);
    const unsubscribe = replica.listeners.add(listener);
    const release = () => {
      unsubscribe();
      if (holds.delete(release)) views.close(replica);
    };
    holds.add(release);
    return release;
  }

  if (!lazy) subscribe(() => undefined);
  return {
    get value() {
      return current().value;
    },
    get state() {
      return current().state;
    },
    get status() {
      return current().status;
    },
    get error() {
      return current().error;
    },
    get entries() {
      return current().entries;
    },
    get hasMore() {
      return current().hasMore;
    },
    subscribe,
    opened: () => views.flush(),
    load: async (params) =>
      views.load(current(), params === undefined ? params : copyPayload(params).payload),
    loadMore: () => views.load(current(), undefined, true),
    close() {
      for (const release of holds) release();
    },
  };
}
