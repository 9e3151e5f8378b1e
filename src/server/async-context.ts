import { AsyncResource } from 'node:async_hooks';

/**
 * Makes queued work run in its caller's async context. Frameworks keep a request's cookies there, and a queue would
 * otherwise run one user's work in the context of whichever request woke it. `AsyncResource.bind` is far slower.
 */
export function inThisContext<Args extends unknown[], Value>(work: (...args: Args) => Value): typeof work {
  const resource = new AsyncResource('tabpost');
  return (...args) => resource.runInAsyncScope(work, undefined, ...args);
}
