import { defineView, freeze } from './define-view.ts';
import { idFor } from './parents.ts';
import type {
  EntryOf,
  NeedsOverlay,
  OperationOf,
  Origin,
  UpdateOf,
  ViewDefinition,
  ViewOptions,
  ViewTypes,
} from './view.ts';

export type ItemId = string | number;

export interface ListTypes extends Omit<ViewTypes, 'state' | 'value'> {
  item: unknown;
}

type Shared = 'name' | 'version' | 'keyOf' | 'load' | 'streamOf' | 'idempotent' | 'isMoot';

export type ListView<T extends ListTypes> = Omit<T, 'item'> & {
  state: Map<ItemId, T['item']>;
  value: readonly T['item'][];
};

type Reducer<T extends ListTypes, Input> = (
  item: T['item'] | undefined,
  input: Input,
  origin: Origin,
) => T['item'] | undefined;

export interface ListOptions<T extends ListTypes> extends Pick<ViewOptions<ListView<T>>, Shared> {
  /** The item that it changes. An entry that names none makes a new item, under the entry's `id`. */
  idOf(data: UpdateOf<ListView<T>> | OperationOf<ListView<T>>): ItemId | undefined;
  /** Returns the next item, or nothing to remove it. */
  apply: Reducer<T, UpdateOf<ListView<T>>>;
  overlay?: Reducer<T, EntryOf<ListView<T>>>;
  overlayFailed?: Reducer<T, EntryOf<ListView<T>>>;
}

/** An id is needed only from a send's update until its reply, so the latest few are enough. */
const MAX_MADE_IDS = 100;

type AnyList = Required<ListTypes>;
type Items = ListView<AnyList>['state'];
type ListEntry = EntryOf<ListView<AnyList>>;

/** A view of items with ids, in the order in which they came. An update costs the same however long the list is. */
export function defineList<T extends ListTypes>(
  options: ListOptions<T> & NeedsOverlay<ListView<T>>,
): ViewDefinition<ListView<T>>;
export function defineList(options: ListOptions<AnyList>): object {
  const { idOf, apply, overlayFailed } = options;
  const overlay: Reducer<AnyList, ListEntry> =
    options.overlay ?? ((item, { payload }, origin) => apply(item, payload, origin));

  /**
   * The items that this account's sends have made, by provisional id. A send's update can come before its reply, while
   * later entries still hold that id. They would show as a second item.
   */
  const made = new Map<ItemId, ItemId>();

  /** What each entry last made of its item. An item that a change doesn't touch stays the same object. */
  const overlaid = new WeakMap<ListEntry, { key: string; before: unknown; after: unknown }>();

  function show(reduce: Reducer<AnyList, ListEntry>, before: unknown, entry: ListEntry, origin: Origin) {
    const last = overlaid.get(entry);
    if (last?.key === origin.key && last.before === before) return last.after;
    const after = freeze(reduce(freeze(before), entry, { ...origin, randomId: entry.key }));
    overlaid.set(entry, { key: origin.key, before, after });
    return after;
  }

  function applyUpdate(items: Items, update: unknown, origin: Origin) {
    const id = idOf(update);
    if (origin.randomId && id !== undefined && !items.has(id)) {
      made.set(idFor(origin.randomId), id);
      if (made.size > MAX_MADE_IDS) made.delete(made.keys().next().value as ItemId);
    }
    return change(items, id, apply, update, origin);
  }

  function change<Input>(
    items: Items,
    id: ItemId | undefined,
    reduce: Reducer<AnyList, Input>,
    input: Input,
    origin: Origin,
  ) {
    if (id === undefined) return items;
    const item = freeze(reduce(freeze(items.get(id)), input, origin));
    if (item === undefined) items.delete(id);
    else items.set(id, item);
    return items;
  }
  const inPlace = (reduce: Reducer<AnyList, ListEntry>) => (items: Items, entry: ListEntry, origin: Origin) =>
    change(items, idOf(entry.payload) ?? entry.id, reduce, entry, origin);

  return defineView<ListView<AnyList>>({
    ...options,
    initial: () => new Map(),
    apply: applyUpdate,
    overlay: inPlace(overlay),
    overlayFailed: overlayFailed && inPlace(overlayFailed),
    present(items, entries, origin, skipped?: (thrown: unknown) => void) {
      const changed = new Map<ItemId, unknown>();
      for (const entry of entries) {
        const reduce = entry.state === 'failed' ? overlayFailed : overlay;
        try {
          const named = idOf(entry.payload) ?? entry.id;
          const id = made.get(named) ?? named;
          const item = changed.has(id) ? changed.get(id) : items.get(id);
          if (reduce) changed.set(id, show(reduce, item, entry, origin));
        } catch (thrown) {
          skipped?.(thrown);
        }
      }
      const list: unknown[] = [];
      items.forEach((item, id) => void list.push(changed.has(id) ? changed.get(id) : item));
      for (const [id, item] of changed) if (!items.has(id)) list.push(item);
      return list.filter((item) => item !== undefined);
    },
    encode: (items) => [...items],
    decode: (stored) => new Map(stored as [ItemId, unknown][]),
  });
}
