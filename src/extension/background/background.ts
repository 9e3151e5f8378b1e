import { type Browser, browser } from 'wxt/browser';
import type { ServiceCall, Services } from '../services.ts';
import { listSites, updateSite } from '../store.ts';
import { serveCookieStamps } from './cookies.ts';
import { setHeaderRules } from './header-rules.ts';
import { injectScripts, registerScripts } from './scripts.ts';
import { notify, openQueue, reopenPopup, showBadge } from './toolbar.ts';

/** Nothing restarts a host that has crashed, so an alarm looks for it while anything is waiting. */
const WATCH_MINUTES = 1;

/** `startHost` is given where the background is a page, and so can be the host itself. */
export function startBackground(startHost?: (services: Services) => void): void {
  let syncing: Promise<unknown> = Promise.resolve();
  let opening: Promise<void> | undefined;

  const services: Services = {
    async wake() {
      if (startHost) return;
      opening ??= openOffscreen().finally(() => {
        opening = undefined;
      });
      await opening;
    },
    async save(sites) {
      const before = (await listSites()).filter((stored) =>
        sites.some(({ origin }) => origin === stored.origin),
      );
      for (const site of sites) await updateSite(site.origin, () => site);
      return before;
    },
    sync: (origin) => sync([origin]),
    cookieStamp: serveCookieStamps(),
    async show(summary) {
      await showBadge(summary);
      if (summary.waiting > 0) await browser.alarms.create('watch', { periodInMinutes: WATCH_MINUTES });
      else await browser.alarms.clear('watch');
    },
    notify,
  };

  /** Without `changed`, the open tabs of every site get the scripts. */
  function sync(changed?: string[]): Promise<void> {
    const run = async () => {
      const origins = (await listSites()).map(({ origin }) => origin);
      await Promise.all([registerScripts(origins), setHeaderRules(origins)]);
      if (origins.length > 0) await services.wake();
      for (const origin of changed ?? origins) await injectScripts(origin);
    };
    const done = syncing.then(run);
    syncing = done.catch(console.error);
    return done;
  }

  browser.runtime.onMessage.addListener(({ service, args }: ServiceCall, sender, respond) => {
    if (!Object.hasOwn(services, service) || (service !== 'wake' && !isExtensionPage(sender))) return false;
    (services[service] as (...args: unknown[]) => Promise<unknown>)(...args).then(
      (value) => respond({ value }),
      (error) => respond({ error: `${error?.message ?? error}` }),
    );
    return true;
  });
  browser.runtime.onInstalled.addListener(({ reason }) => {
    if (reason === 'install') void browser.tabs.create({ url: '/welcome.html' });
  });
  // The browser's prompt may have closed the popup that asked.
  browser.permissions.onAdded.addListener(() => sync().then(reopenPopup));
  browser.alarms.onAlarm.addListener(() => services.wake());
  browser.notifications.onClicked.addListener(openQueue);
  // A listener is what makes the browser start the background with it.
  browser.runtime.onStartup.addListener(() => undefined);

  // No host yet means a browser start, an install, a reload or being switched back on, which has no event.
  startHost?.(services);
  if (startHost) void sync();
  else void browser.offscreen.hasDocument().then((hasHost) => (hasHost ? undefined : sync()));
}

function isExtensionPage({ url }: Browser.runtime.MessageSender): boolean {
  return url?.startsWith(new URL('/', location.href).href) ?? false;
}

async function openOffscreen(): Promise<void> {
  if (await browser.offscreen.hasDocument()) return;
  await browser.offscreen.createDocument({
    url: '/offscreen.html',
    reasons: ['WORKERS'],
    justification: 'Keeps the worker that delivers saved messages running while no tab is open.',
  });
}
