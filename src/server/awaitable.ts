/** For work that is mostly done at once. Each `await` that it spares a send is time and garbage. */
import type { Awaitable } from './handlers.ts';

export function isPending<T>(value: Awaitable<T>): value is Promise<T> {
  return typeof (value as Partial<Promise<T>> | undefined)?.then === 'function';
}

export function after<T, Next>(value: Awaitable<T>, next: (value: T) => Awaitable<Next>): Awaitable<Next> {
  return isPending(value) ? value.then(next) : next(value);
}
