/** Ports never report that their other end is gone, so tabs and workers watch each other's Web Locks. */
import { lifeLock } from './names.ts';

/** Resolves once `instance` counts as alive, which it does until `signal` aborts or its context dies. */
export function announceLife(instance: string, signal?: AbortSignal): Promise<void> {
  return new Promise((held, failed) => {
    const hold = () =>
      new Promise((release) => {
        if (signal?.aborted) release(undefined);
        signal?.addEventListener('abort', release);
        held();
      });
    // A tab gives its lock up on its way into bfcache, and a watcher gets it. If that watcher is stuck or frozen,
    // the tab would wait for it for ever on its return.
    navigator.locks.request(lifeLock(instance), { steal: true }, hold).catch(failed);
  });
}

/** Calls `onDeath` when `instance` is gone, unless `signal` aborts first. */
export function watchLife(instance: string, onDeath: () => void, signal?: AbortSignal): void {
  navigator.locks
    .request(lifeLock(instance), { mode: 'shared', signal }, () => signal?.aborted || onDeath())
    .catch((error) => error.name === 'AbortError' || reportError(error));
}
