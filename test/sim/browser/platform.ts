/** The small parts of the web platform. Node's own cost more than all the rest of a schedule. */
import { realm } from '../scheduler.ts';

export class Target {
  #listeners: { type: string; listener; removed?: boolean }[] = [];

  addEventListener(type: string, listener, options?): void {
    if (options?.signal?.aborted) return;
    this.#listeners.push({ type, listener });
    options?.signal?.addEventListener('abort', () => this.removeEventListener(type, listener));
  }

  removeEventListener(type: string, listener): void {
    for (const each of this.#listeners) each.removed ||= each.type === type && each.listener === listener;
    this.#listeners = this.#listeners.filter(({ removed }) => !removed);
  }

  dispatch(type: string, event = {}): void {
    const listeners = this.#listeners;
    for (let index = 0, count = listeners.length; index < count; index++) {
      const each = listeners[index];
      if (each.type === type && !each.removed) realm.scope.guard(() => each.listener(event));
    }
    this[`on${type}`]?.(event);
  }
}

export class DOMException extends Error {
  constructor(message?: string, name = 'Error') {
    super(message);
    this.name = name;
  }
}

export const ABORTED = new DOMException('The operation was aborted.', 'AbortError');

export class AbortSignal extends Target {
  aborted = false;
  reason: unknown;

  static any(signals: AbortSignal[]): AbortSignal {
    const controller = new AbortController();
    for (const signal of signals) {
      if (signal.aborted) controller.abort(signal.reason);
      signal.addEventListener('abort', () => controller.abort(signal.reason));
    }
    return controller.signal;
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }
}

export class AbortController {
  readonly signal = new AbortSignal();

  abort(reason: unknown = ABORTED): void {
    if (this.signal.aborted) return;
    this.signal.aborted = true;
    this.signal.reason = reason;
    this.signal.dispatch('abort');
  }
}

export class Blob {
  readonly type = 'text/plain';
  readonly size = 1000;
  readonly name: string;

  /** The name stands for the content too. */
  constructor(name: string) {
    this.name = name;
  }
}

export function structuredClone(value) {
  if (typeof value === 'function') throw new DOMException('A function cannot be cloned.', 'DataCloneError');
  if (typeof value !== 'object' || value === null || value instanceof Blob) return value;
  if (Array.isArray(value)) return value.map(structuredClone);
  if (value.constructor !== Object) return globalThis.structuredClone(value);
  const copy = { ...value };
  for (const key in copy) {
    const child = copy[key];
    if (typeof child === 'object' || typeof child === 'function') copy[key] = structuredClone(child);
  }
  return copy;
}
