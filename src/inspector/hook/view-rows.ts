import { type AnyView, encodeState, keysOf } from '../../core/view.ts';
import { now } from '../../worker/clock.ts';
import type { OpenView, PluginHost } from '../../worker/plugins.ts';
import type { ViewRow } from './model.ts';
import { redactFailure, redactText } from './redact.ts';

/** Measuring writes a whole state out, so it is done this often for each, and for about this long in each poll. */
const MEASURE_EVERY_MS = 2000;
const MEASURE_FOR_MS = 10;

/** Describes the open views for a poll. */
export class ViewRows {
  readonly #owner: PluginHost;
  readonly #sizes = new WeakMap<OpenView, { bytes: number | undefined; at: number }>();

  constructor(owner: PluginHost) {
    this.#owner = owner;
  }

  list(): ViewRow[] {
    const views = [...this.#owner.views()];
    this.#measure(views);
    const definitions = new Set(views.map(({ record }) => record.view));
    const routed = new Map([...definitions].map((view) => [view, this.#entriesByKey(view)]));
    return views.map((open) => {
      const { view, key, status, stale, arrived, failure } = open.record;
      const randomIds = routed.get(view)?.get(key) ?? new Set();
      for (const randomId of arrived) randomIds.delete(randomId);
      return {
        view: view.name,
        key: redactText(key),
        status,
        stale,
        loading: open.isLoading,
        tabs: open.tabs.size,
        bytes: this.#sizes.get(open)?.bytes,
        entries: randomIds.size,
        error: redactFailure(open.error ?? failure),
      };
    });
  }

  #entriesByKey(view: AnyView): Map<string, Set<string>> {
    const byKey = new Map<string, Set<string>>();
    for (const { randomId, payload } of this.#owner.entries.values()) {
      for (const key of keysOf(view, payload, () => undefined))
        byKey.set(key, (byKey.get(key) ?? new Set<string>()).add(randomId));
    }
    return byKey;
  }

  #measure(views: OpenView[]): void {
    const at = now();
    const measuredAt = (open: OpenView) => this.#sizes.get(open)?.at ?? 0;
    for (const open of views.toSorted((a, b) => measuredAt(a) - measuredAt(b))) {
      if (at - measuredAt(open) < MEASURE_EVERY_MS || now() - at > MEASURE_FOR_MS) return;
      this.#sizes.set(open, { bytes: bytesOf(open), at });
    }
  }
}

/** Nothing if the view's `encode` throws, which the owner reports when it stores the record. */
function bytesOf({ record: { view, state } }: OpenView): number | undefined {
  try {
    return new TextEncoder().encode(JSON.stringify(encodeState(view, state))).length;
  } catch {
    return undefined;
  }
}
