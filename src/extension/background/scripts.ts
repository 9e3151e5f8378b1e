import { browser } from 'wxt/browser';
import { pagePattern } from '../hosts.ts';

const SCRIPTS = [
  { id: 'page', world: 'MAIN' },
  { id: 'relay', world: 'ISOLATED' },
] as const;

/** Has the scripts run before any of the page's own, on these origins only. */
export async function registerScripts(origins: string[]): Promise<void> {
  const matches = [...new Set(origins.map(pagePattern))];
  const scripts = SCRIPTS.map(({ id, world }) => ({
    id,
    world,
    matches,
    js: [`${id}.js`],
    runAt: 'document_start' as const,
    allFrames: true,
  }));
  const ids = SCRIPTS.map(({ id }) => id);
  const isRegistered = (await browser.scripting.getRegisteredContentScripts({ ids })).length > 0;
  if (matches.length > 0)
    await browser.scripting[isRegistered ? 'updateContentScripts' : 'registerContentScripts'](scripts);
  else if (isRegistered) await browser.scripting.unregisterContentScripts({ ids });
}

/** For tabs that were open first. Each script stands down where it is already running. */
export async function injectScripts(origin: string): Promise<void> {
  const tabs = await browser.tabs.query({ url: pagePattern(origin) });
  const inject = async (tabId: number) => {
    for (const { id, world } of SCRIPTS) {
      const files = [`/${id}.js`] as never;
      await browser.scripting.executeScript({
        target: { tabId, allFrames: true },
        files,
        world,
        injectImmediately: true,
      });
    }
  };
  // Not awaited, since a frozen tab answers only when it wakes. One that shows an error page refuses.
  for (const { id, url } of tabs)
    if (id !== undefined && url?.startsWith(`${origin}/`)) inject(id).catch(() => undefined);
}
