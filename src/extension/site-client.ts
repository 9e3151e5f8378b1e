import { type Client, connect } from '../client/index.ts';
import { hasAccess } from './access.ts';
import { background } from './services.ts';
import { getSite } from './store.ts';

/** Each site is an account, so each has its own database. */
export function connectSite(origin: string): Client {
  return connect({ account: origin, worker: () => new SharedWorker('/worker.js', { name: 'tabpost' }) });
}

/**
 * For an extension page: a new client for a site's outbox, or nothing if the site was never switched on.
 * `isProtected` also needs a rule, and the browser's leave. Use `onChange('sites', …)` to know when to ask again.
 */
export async function openSite(origin: string): Promise<{ client?: Client; isProtected: boolean }> {
  const site = await getSite(origin);
  if (!site) return { isProtected: false };
  const [allowed] = await Promise.all([hasAccess(site), background.wake()]);
  return { client: connectSite(origin), isProtected: allowed && site.rules.length > 0 };
}
