/**
 * The host is a document that stays open: Chromium's offscreen document, or Firefox's background page.
 * It keeps the worker alive with a client for each site, and takes the pages' ports.
 */
import { expose } from 'comlink';
import { type Browser, browser } from 'wxt/browser';
import { COOKIE_CHANNEL } from '../marks.ts';
import { type PageConfig, PORT_NAME, SWITCHED_OFF } from '../messages.ts';
import type { Services } from '../services.ts';
import { listNotices, listSites, onChange } from '../store.ts';
import type { Reply } from './calls.ts';
import { Gateway, isUnderWay, needsUser } from './gateway.ts';
import { fromPage } from './page-messages.ts';
import { trustedOrigin } from './sender.ts';

/** A send that is answered within this time never shows on the badge. */
const BADGE_DELAY_MS = 300;
/** Firefox suspends a background page that has called no extension API for 30 s. */
const KEEP_AWAKE_MS = 10_000;

export function startHost(services: Services): void {
  const gateways = new Map<string, Gateway>();
  const ports = new Map<Browser.runtime.Port, string>();
  let isBadgeDue = false;
  let shown = '';
  let loaded = Promise.resolve();

  async function loadSites(): Promise<void> {
    const sites = new Map((await listSites()).map((site) => [site.origin, site]));
    for (const [origin, gateway] of gateways) {
      if (sites.has(origin)) continue;
      gateways.delete(origin);
      // Awaited, or it would also erase a site that is switched on again at once.
      await gateway.erase().catch(reportError);
      for (const [port, from] of ports) if (from === origin) hangUp(port, SWITCHED_OFF);
    }
    for (const [origin, site] of sites) {
      const known = gateways.get(origin);
      if (known) {
        known.site = site;
        continue;
      }
      const gateway = new Gateway(site, services);
      gateway.client.outbox.subscribe(showSoon);
      gateways.set(origin, gateway);
    }
    showSoon();
  }

  function showSoon(): void {
    if (!isBadgeDue) setTimeout(() => show().catch(reportError), BADGE_DELAY_MS);
    isBadgeDue = true;
  }

  async function show(): Promise<void> {
    isBadgeDue = false;
    const notices = await listNotices();
    const count = (wanted: string) => notices.filter(({ state }) => state === wanted).length;
    const entries = [...gateways.values()].flatMap(({ client }) => client.outbox.entries);
    const summary = {
      waiting: entries.filter(({ state }) => state !== 'sent').length + count('unconfirmed'),
      needsUser: entries.some(needsUser) || count('unconfirmed') > 0,
      delivered: count('delivered'),
      proposals: [...gateways.values()].filter(({ site }) => site.proposals?.length).length,
    };
    if (JSON.stringify(summary) === shown) return;
    shown = JSON.stringify(summary);
    await services.show(summary);
  }

  function accept(port: Browser.runtime.Port): void {
    if (port.name !== PORT_NAME) return;
    const origin = trustedOrigin(port.sender);
    // The relay says nothing before it has heard from the host.
    const page: Reply = (message) => ports.has(port) && port.postMessage(message);
    let gateway: Gateway | undefined;
    ports.set(port, origin ?? '');
    port.onDisconnect.addListener(() => {
      void browser.runtime.lastError;
      ports.delete(port);
      gateway?.detach(page);
    });
    port.onMessage.addListener((raw) => {
      const { data: message } = fromPage.safeParse(raw);
      if (message && gateway) gateway.receive(page, message);
      else if (raw?.t === 'send') page({ t: 'pass', id: raw.id });
    });
    // The site may have been switched on a moment ago.
    void (gateways.has(origin ?? '') ? loaded : reload()).then(() => {
      if (!ports.has(port)) return;
      gateway = gateways.get(origin ?? '');
      if (gateway) gateway.attach(page);
      else hangUp(port);
    });
  }

  /** A relay that is refused without a word hands its page's sends back. */
  function hangUp(port: Browser.runtime.Port, config?: PageConfig): void {
    if (config) port.postMessage({ t: 'config', config });
    port.disconnect();
    ports.delete(port);
  }

  function reload(): Promise<void> {
    loaded = loaded.then(loadSites).catch(reportError);
    return loaded;
  }

  void reload();
  onChange('sites', reload);
  onChange('notices', showSoon);
  browser.runtime.onConnect.addListener(accept);
  expose({ cookieStamp: services.cookieStamp }, new BroadcastChannel(COOKIE_CHANNEL));
  setInterval(() => {
    const isBusy = [...gateways.values()].some(({ client }) => client.outbox.entries.some(isUnderWay));
    if (isBusy) void browser.runtime.getPlatformInfo?.();
  }, KEEP_AWAKE_MS);
}
