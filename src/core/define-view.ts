import { TabpostError } from '../protocol/errors.ts';
import { isName } from '../protocol/json.ts';
import type { OutboxEntry } from './outbox-entry.ts';
import type {
  NeedsOverlay,
  Origin,
  ShownView,
  ValueOf,
  ViewDefinition,
  ViewOptions,
  ViewTypes,
} from './view.ts';
import { checkState } from './view-record.ts';

type AnyOptions = ViewOptions<Required<ViewTypes>>;
/** Without `present`, the value is the state. */
type NeedsPresent<T extends ViewTypes> = [T['state']] extends [ValueOf<T>] ? unknown : { present: unknown };

/** Describes a view. Pass the result to `startWorker({ views })` and to `client.view()`. See docs/views.md. */
export function defineView<T extends ViewTypes>(
  options: ViewOptions<T> & NeedsOverlay<T> & NeedsPresent<T>,
): ViewDefinition<T>;
export function defineView(view: AnyOptions): AnyOptions {
  if (!isName(view.name) || !Number.isInteger(view.version)) {
    throw new TabpostError('invalid-option', 'A view needs a `name`, and a whole number as its `version`.');
  }
  for (const member of ['keyOf', 'initial', 'apply'] as const) {
    if (typeof view[member] !== 'function')
      throw new TabpostError('invalid-option', `The view "${view.name}" needs the function \`${member}\`.`);
  }
  return view.present ? view : withOverlays(view);
}

function withOverlays(view: AnyOptions): ShownView {
  const overlay: NonNullable<ShownView['overlay']> =
    view.overlay ?? ((state, entry, origin) => view.apply(state, entry.payload, origin));
  const protect = view.encode ? (state: unknown) => state : freeze;
  const show = (state: unknown, entry: OutboxEntry<unknown>, origin: Origin) => {
    const reducer = entry.state === 'failed' ? view.overlayFailed : overlay;
    return reducer ? protect(checkState(reducer(state, entry, { ...origin, randomId: entry.key }))) : state;
  };
  /** A new entry goes on top of the last value, so a long queue is not laid over the state again for each. */
  let last:
    | { key: string; state: unknown; entries: readonly OutboxEntry<unknown>[]; value: unknown }
    | undefined;

  return {
    ...view,
    overlay,
    present(state, entries, origin, skipped) {
      const isGrown =
        last?.key === origin.key &&
        last.state === state &&
        last.entries.every((entry, index) => entry === entries[index]);
      let value = last && isGrown ? last.value : protect(state);
      for (const entry of entries.slice(last && isGrown ? last.entries.length : 0)) {
        try {
          value = show(value, entry, origin);
        } catch (thrown) {
          skipped?.(thrown);
        }
      }
      last = entries.length > 0 ? { key: origin.key, state, entries, value } : undefined;
      return value;
    },
  };
}

/**
 * An overlay that changed the state in place would count its entry twice, and a `Map` or a `Date` would not come back
 * from the disk. Both throw here instead. What an earlier call has frozen is not walked again.
 */
export function freeze<Value>(value: Value): Value {
  if (typeof value !== 'object' || value === null || Object.isFrozen(value)) return value;
  const kind = Object.prototype.toString.call(value).slice(8, -1);
  if (kind !== 'Object' && kind !== 'Array')
    throw new TypeError(`Its state holds a ${kind}. Use JSON, or give it \`encode\` and \`decode\`.`);
  for (const child of Object.values(Object.freeze(value))) freeze(child);
  return value;
}
