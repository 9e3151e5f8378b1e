import { type Endpoint, type ProxyMethods, type Remote, releaseProxy, wrap } from 'comlink';
import type { WorkerApi } from '../worker/api.ts';

export type RemoteWorker = Pick<Remote<WorkerApi>, keyof WorkerApi>;

/**
 * A worker's methods, which throw once `signal` has aborted. Close the port first, so that the worker is not told.
 *
 * Comlink makes a proxy with a finalizer whenever a property is read, and Chromium evicts a page from bfcache when
 * one of its finalizers runs. So each proxy is made once, and released by hand.
 */
export function remoteWorker(port: Endpoint, signal: AbortSignal): RemoteWorker {
  const root = wrap<WorkerApi>(port);
  const { describe, attach, post, steal, retire } = root;
  const methods = { describe, attach, post, steal, retire };
  signal.addEventListener('abort', () => {
    for (const proxy of [root, ...Object.values(methods)]) (proxy as ProxyMethods)[releaseProxy]();
  });
  return methods;
}
