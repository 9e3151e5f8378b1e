import { type Client, connect } from '../client/index.ts';
import { background } from './services.ts';
import { getSite } from './store.ts';

/** Each site is an account, so each has its own database. */
export function connectSite(origin: string): Client {
  return connect({ account: origin, worker: () => new SharedWorker('/worker.js', { name: origin }) });
}

/**
 * For an extension page: a new client for a site's outbox, or nothing if the site was never switched on.
 * Use `onSitesChange` to know when to ask again. Firefox's panel, which calls this, has few extension APIs.
 */
export async function openSite(origin: string): Promise<Client | undefined> {
  if (!(await getSite(origin))) return undefined;
  await background.wake();
  return connectSite(origin);
}
