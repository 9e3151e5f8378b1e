/** Changes the stored sites, and keeps the scripts and the browser's permissions in line with them. */
import { browser } from 'wxt/browser';
import { hasAccess } from '../access.ts';
import { hostPatterns } from '../hosts.ts';
import { applyChange, listPending, listSites, setPending, updateSite } from '../store.ts';
import { injectScripts, registerScripts } from './scripts.ts';

/** Applies the pending changes whose hosts are granted. `isFinal` drops the rest. */
export async function applyPending(isFinal: boolean): Promise<string[]> {
  const changed: string[] = [];
  await releasingHosts(async () => {
    for (const change of await listPending()) {
      const isAllowed = await hasAccess(applyChange(undefined, change));
      if (isAllowed) await updateSite(change.origin, (site) => applyChange(site, change));
      if (isAllowed) changed.push(change.origin);
      if (isAllowed || isFinal) await setPending(change.origin, undefined);
    }
  });
  return changed;
}

export function removeSite(origin: string): Promise<void> {
  return releasingHosts(() => updateSite(origin, () => undefined));
}

/** Without `changed`, the open tabs of every site get the scripts. Returns whether there is any site. */
export async function syncScripts(changed?: string[]): Promise<boolean> {
  const sites = await listSites();
  await registerScripts(sites.flatMap(({ origin, frames = [] }) => [origin, ...frames]));
  for (const origin of changed ?? sites.map((site) => site.origin)) await injectScripts(origin);
  return sites.length > 0;
}

async function releasingHosts(task: () => Promise<void>): Promise<void> {
  const needed = async () => new Set((await listSites()).flatMap(hostPatterns));
  const before = await needed();
  await task();
  const after = await needed();
  const origins = [...before].filter((pattern) => !after.has(pattern));
  if (origins.length > 0) await browser.permissions.remove({ origins });
}
