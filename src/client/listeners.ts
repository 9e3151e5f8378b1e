import type { Report } from '../core/view.ts';
import { toError } from '../protocol/errors.ts';
import type { ConnectOptions } from './options.ts';

/** Runs the app's code so that what it throws is reported, and harms nothing else. */
export function guarded(callback: () => void): void {
  try {
    callback();
  } catch (error) {
    reportError(error);
  }
}

/** Tells the page of a fault that no call or entry shows. */
export function reporter({ onError }: Pick<ConnectOptions, 'onError'>): Report {
  return (failure) => guarded(() => (onError ?? reportError)(toError(failure)));
}

export class Listeners<Value = void> {
  readonly #listeners = new Set<(value: Value) => void>();
  #scheduled = false;

  /** Returns a function that unsubscribes. */
  readonly add = (listener: (value: Value) => void): (() => void) => {
    // Its own identity, so that two subscriptions of one function end separately.
    const subscription = (value: Value) => listener(value);
    this.#listeners.add(subscription);
    return () => void this.#listeners.delete(subscription);
  };

  emit(value: Value): void {
    for (const listener of [...this.#listeners])
      if (this.#listeners.has(listener)) guarded(() => listener(value));
  }

  /** Any number of changes in one task make one notification, before the browser paints. */
  emitSoon(this: Listeners): void {
    if (this.#scheduled || this.#listeners.size === 0) return;
    this.#scheduled = true;
    queueMicrotask(() => {
      this.#scheduled = false;
      this.emit();
    });
  }
}
