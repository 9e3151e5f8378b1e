/** The changes that the popup and the options page make. Call each from a click, before any `await`. */
import { browser } from 'wxt/browser';
import { TabpostError } from '../protocol/errors.ts';
import { requestAccess } from './access.ts';
import { hostPatterns } from './hosts.ts';
import type { SiteRules } from './rules/schema.ts';
import { background } from './services.ts';
import { listSites, type Site, updateSite } from './store.ts';

/**
 * The background stores the sites while the browser asks the user for their hosts, because the prompt closes the
 * popup at once. If the user refuses and this page is still open, the sites are put back as they were.
 */
export async function saveSites(...sites: Site[]): Promise<void> {
  const [before, granted] = await Promise.all([
    background.save(sites),
    requestAccess(...sites).catch(() => false),
  ]);
  if (!granted) {
    for (const { origin } of sites)
      await updateSite(origin, () => before.find((site) => site.origin === origin));
    throw new TabpostError(
      'no-access',
      'Nothing was changed, because the browser did not get your permission.',
    );
  }
  for (const { origin } of sites) await background.sync(origin);
}

/** Erases the site's rules, entries and notices, and gives back the hosts that no other site needs. */
export async function removeSite(site: SiteRules): Promise<void> {
  // It is the host that erases the outbox.
  await background.wake();
  await updateSite(site.origin, () => undefined);
  await background.sync(site.origin);
  const needed = new Set((await listSites()).flatMap(hostPatterns));
  const origins = hostPatterns(site).filter((pattern) => !needed.has(pattern));
  if (origins.length > 0) await browser.permissions.remove({ origins });
}
