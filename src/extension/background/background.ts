import pLimit from 'p-limit';
import { browser } from 'wxt/browser';
import { isExtensionPage } from '../host/sender.ts';
import type { ServiceCall, Services } from '../services.ts';
import { setPending } from '../store.ts';
import { serveCookies } from './cookies.ts';
import { setHeaderRules } from './header-rules.ts';
import { applyPending, removeSite, syncScripts } from './sites.ts';
import { notify, openQueue, reopenPopup, showBadge } from './toolbar.ts';

/** Nothing restarts a host that has crashed, so an alarm looks for it while anything is waiting. */
const WATCH_MINUTES = 1;
/** Otherwise it is woken only to erase old text. */
const TIDY_MINUTES = 6 * 60;

/** `startHost` is given where the background is a page, and so can be the host itself. */
export function startBackground(startHost?: (services: Services) => void): void {
  const inTurn = pLimit(1);
  let opening: Promise<void> | undefined;

  const services: Services = {
    async wake() {
      if (startHost) return;
      opening ??= openOffscreen().finally(() => {
        opening = undefined;
      });
      await opening;
    },
    propose: (changes) =>
      inTurn(async () => {
        for (const change of changes) await setPending(change.origin, change);
        await sync(await applyPending(false));
      }),
    settle: () => inTurn(async () => sync(await applyPending(true))),
    remove: (origin) =>
      inTurn(async () => {
        await removeSite(origin);
        await sync([]);
      }),
    cookies: serveCookies(),
    disguise: (disguises) => inTurn(() => setHeaderRules(disguises)),
    async show(summary) {
      await showBadge(summary);
      await browser.alarms.create('watch', {
        periodInMinutes: summary.waiting > 0 ? WATCH_MINUTES : TIDY_MINUTES,
      });
    },
    notify,
  };

  async function sync(changed?: string[]): Promise<void> {
    if (await syncScripts(changed)) await services.wake();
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
  browser.permissions.onAdded.addListener(() =>
    inTurn(() => applyPending(false).then(() => sync())).then(reopenPopup),
  );
  browser.alarms.onAlarm.addListener(() => services.wake());
  browser.notifications.onClicked.addListener(openQueue);
  // A listener is what makes the browser start the background with it.
  browser.runtime.onStartup.addListener(() => undefined);

  // No host yet means a browser start, an install, a reload or being switched back on, which has no event.
  startHost?.(services);
  if (startHost) void inTurn(sync);
  else void browser.offscreen.hasDocument().then((hasHost) => (hasHost ? undefined : inTurn(sync)));
}

async function openOffscreen(): Promise<void> {
  if (await browser.offscreen.hasDocument()) return;
  await browser.offscreen.createDocument({
    url: '/offscreen.html',
    reasons: ['WORKERS'],
    justification: 'Keeps the worker that delivers saved messages running while no tab is open.',
  });
}
