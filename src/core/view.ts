/** What an app says to get a view: state that opens from disk, follows updates, and has the outbox laid over it. */
import { type Failure, toFailure } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import type { Field, QueryFunction, ResultOf, Schema } from '../protocol/schema.ts';
import type { Cursor } from '../protocol/wire.ts';
import type { Reset } from './feed.ts';
import type { OutboxEntry } from './outbox-entry.ts';

/** Add these to the app's declaration: `defineView<App & { state: Todo[] }>`. */
export interface ViewTypes extends Pick<Schema, 'snapshot' | 'results' | 'queries'> {
  /** What the server has said of one key. */
  state: unknown;
  /** The `data` of an update. */
  update?: unknown;
  /** The payload of an entry. Defaults to `update`. */
  operation?: unknown;
  /** What `view.load()` takes. */
  params?: unknown;
  /** What `present` returns. Defaults to `state`. */
  value?: unknown;
}

type DataOf<T extends ViewTypes> = 'update' extends keyof T ? T['update'] : Json;
/** What `apply` gets: the `data` of an update, or an item of a snapshot. */
export type UpdateOf<T extends ViewTypes> = DataOf<T> | ('snapshot' extends keyof T ? T['snapshot'] : never);
export type OperationOf<T extends ViewTypes> = 'operation' extends keyof T ? T['operation'] : DataOf<T>;
export type EntryOf<T extends ViewTypes> = OutboxEntry<OperationOf<T>, ResultOf<T, OperationOf<T>>>;
export type ParamsOf<T extends ViewTypes> = 'params' extends keyof T ? T['params'] : Json;
export type ValueOf<T extends ViewTypes> = 'value' extends keyof T ? T['value'] : T['state'];

/** A number is the same key as its digits. */
export type ViewKey = string | number;

/** Whose view it is, which key's state, and which of that account's sends caused the update, if any did. */
export interface Origin {
  account: string;
  key: string;
  randomId?: string;
}

export interface LoadContext<State = unknown, Query = QueryFunction<Schema>> {
  account: string;
  /** The state as it is when the load begins. */
  state: State;
  /** Where each stream stands when the load begins. */
  cursors: Record<string, Cursor>;
  /** As `client.query()`. If a load makes one query, and the server says where its answer stands, that is `at`. */
  query: Query;
  token(refresh?: boolean): Promise<string | undefined>;
  signal: AbortSignal;
}

/** `state` replaces the state. `updates` start from `initial()` in a first fill, and are added to it otherwise. */
export type Loaded<T extends ViewTypes> = ({ state: T['state'] } | { updates: UpdateOf<T>[] }) & {
  /** The newest update of each stream that it includes: a pts, or a cursor that the source passes to `append`. */
  at?: Record<string, number | string>;
  /** Adds the `updates` of a first fill to the state, as those of a page are. */
  merge?: boolean;
  /** The `params` of the page after this one, for `view.loadMore()`. Nothing at the end. */
  next?: ParamsOf<T> | null;
};

/** The page and the worker run the same functions, so they must depend on nothing but their arguments. */
export interface ViewOptions<T extends ViewTypes> {
  readonly name: string;
  /** A new version drops the stored records. */
  readonly version: number;
  /** Routes an update, a snapshot's item or an entry. It sees all of the app's data: return nothing for the rest. */
  keyOf(data: UpdateOf<T> | OperationOf<T>): ViewKey | readonly ViewKey[] | undefined;
  initial(): T['state'];
  /** Returns the next state. It may change `state` in place only if the view has a `present` of its own. */
  apply(state: T['state'], update: UpdateOf<T>, origin: Origin): T['state'];
  /** Shows an entry that has not failed. By default its payload goes to `apply`. */
  overlay?(state: T['state'], entry: EntryOf<T>, origin: Origin): T['state'];
  /** Shows a failed entry. Where `overlay` has no such partner, the change is taken back and `onError` hears of it. */
  overlayFailed?(state: T['state'], entry: EntryOf<T>, origin: Origin): T['state'];
  /** Runs in the worker: a first fill without `params`, a page with them. Throw the code `forbidden` to say so. */
  load?(
    key: string,
    params: ParamsOf<T> | undefined,
    context: LoadContext<T['state'], QueryFunction<{ queries: Field<T, 'queries', object> }>>,
  ): Loaded<T> | Promise<Loaded<T>>;
  /** The stream that carries a key's updates. It is fetched first while the key is open. */
  streamOf?(key: string): string;
  /** Applying a run of updates again, in order, gives the same state. A load then needs no `at`. */
  readonly idempotent?: boolean;
  /**
   * For an idempotent view whose keys each span many streams. Every stream's reset comes here, and clears nothing.
   * Return a state that `isIncomplete`. `snapshot` has this key's items, which `apply` does not get.
   */
  reset?(
    state: T['state'],
    stream: string,
    reason: Reset['reset'],
    snapshot: readonly T['update'][],
    origin: Origin,
  ): T['state'];
  /** Whether the state lacks something that only `load` can bring. A fill then follows, while the key is open. */
  isIncomplete?(state: T['state']): boolean;
  /** Whether a failed entry has nothing left to retry or to read. The owner discards it. */
  isMoot?(entry: { payload: OperationOf<T>; error?: Failure }): boolean;

  /** In place of the overlays: makes the value from the state and all of its entries, and changes neither. */
  present?(state: T['state'], entries: readonly EntryOf<T>[], origin: Origin): ValueOf<T>;
  /** For a state that is not JSON, or of which only a part is to be stored. */
  encode?(state: T['state']): unknown;
  decode?(stored: unknown): T['state'];
}

/** The default overlay hands a payload to `apply`, so it needs every operation to be an update too. */
export type NeedsOverlay<T extends ViewTypes> = [OperationOf<T>] extends [UpdateOf<T>]
  ? unknown
  : { overlay: unknown } | { present: unknown };

/** What `defineView` returns. */
export interface ViewDefinition<T extends ViewTypes> extends ViewOptions<T> {
  /** An entry whose overlay throws is left out, and `skipped` hears of it. */
  present(
    state: T['state'],
    entries: readonly EntryOf<T>[],
    origin: Origin,
    skipped?: (thrown: unknown) => void,
  ): ValueOf<T>;
  /** Of a list: the item that an operation changes. Nothing if the server makes its id. */
  idOf?(operation: unknown): unknown;
}

/** A view as a tab holds it. The runtime passes its data on without knowing the types. */
export type ShownView = ViewDefinition<Required<ViewTypes>>;
/** The worker shows nothing. */
export type AnyView = Omit<ShownView, 'present'>;

export type Report = (failure: Failure) => void;

export function viewFailure({ name }: AnyView, thrown: unknown): Failure {
  return { code: 'view-failed', message: `The view "${name}" failed: ${toFailure(thrown, '').message}` };
}

const NO_KEYS: readonly string[] = [];

export function keysOf(view: AnyView, data: unknown, report: Report): readonly string[] {
  try {
    // An update that only joins or leaves a channel has `null` for its data.
    const keys = (data === null ? undefined : view.keyOf(data)) ?? NO_KEYS;
    return typeof keys === 'object' ? keys.map(String) : [String(keys)];
  } catch (thrown) {
    report(viewFailure(view, thrown));
    return NO_KEYS;
  }
}

/** See `ViewDefinition.idOf`. It is `null` for a view without items, and for an entry that the tab leaves out and reports. */
export function itemOf({ idOf }: AnyView, operation: unknown): unknown {
  try {
    return idOf ? idOf(operation) : null;
  } catch {
    return null;
  }
}

/** Whether its state may run ahead of the updates or fall behind them, since an overlay can join it and a fill replaces it. */
export const canGuess = ({ load, overlay }: AnyView): boolean => Boolean(load && overlay);

export function encodeState(view: AnyView, state: unknown): unknown {
  return view.encode ? view.encode(state) : state;
}

export function decodeState(view: AnyView, stored: unknown): unknown {
  return view.decode ? view.decode(stored) : stored;
}
