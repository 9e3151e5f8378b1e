/**
 * The host is a document that stays open: Chromium's offscreen document, or Firefox's background page.
 * It keeps a worker alive for each site, and takes the ports of pages and popups.
 */
import pLimit from 'p-limit';
import { type Browser, browser } from 'wxt/browser';
import { announceLife } from '../../protocol/liveness.ts';
import { randomId } from '../../protocol/names.ts';
import { type FromRelay, PORT_NAME, SWITCHED_OFF } from '../messages.ts';
import { type Command, POPUP_PORT } from '../popup-link.ts';
import type { Services } from '../services.ts';
import { listSites, onSitesChange } from '../store.ts';
import { Gateway } from './gateway.ts';
import { isUnderWay } from './logins.ts';
import { Network } from './network.ts';
import { Popups } from './popups.ts';
import { countsOf } from './report.ts';
import { covers, isExtensionPage, type Page, placeOf } from './sender.ts';

/** Firefox suspends a background page that has called no extension API for 30 s. */
const KEEP_AWAKE_MS = 10_000;
const TIDY_MS = 3_600_000;

export function startHost(services: Services): void {
  const gateways = new Map<string, Gateway>();
  /** With the site of each. */
  const ports = new Map<Browser.runtime.Port, string | undefined>();
  const popups = new Popups({ gateways, run });
  const name = randomId();
  const around = {
    services,
    network: new Network(services),
    life: announceLife(name).then(() => name),
    changed,
  };
  const inTurn = pLimit(1);
  let shown = '';

  async function loadSites(): Promise<void> {
    const sites = new Map((await listSites()).map((site) => [site.origin, site]));
    for (const origin of gateways.keys()) if (!sites.has(origin)) await erase(origin);
    for (const [origin, site] of sites) {
      const known = gateways.get(origin);
      if (known) known.setSite(site);
      else gateways.set(origin, new Gateway(site, around));
    }
    changed();
  }

  const reload = () => inTurn(loadSites).catch(reportError);

  async function erase(origin: string): Promise<void> {
    const gateway = gateways.get(origin);
    gateways.delete(origin);
    await gateway?.erase().catch(reportError);
    for (const [port, site] of ports) if (site === origin) hangUp(port);
  }

  /** A site's data goes before its rules, so that a crash between the two leaves nothing unlisted. */
  async function run(origin: string, command: Command): Promise<void> {
    if (command.t !== 'stop') return gateways.get(origin)?.run(command);
    await inTurn(() => erase(origin).then(() => services.remove(origin)));
  }

  function changed(): void {
    const states = [...gateways.values()].map(({ state }) => state);
    const counts = states.map(countsOf);
    const summary = {
      waiting: counts.reduce((sum, { waiting }) => sum + waiting, 0),
      needsUser: counts.some(({ needsUser }) => needsUser),
      delivered: counts.reduce((sum, { delivered }) => sum + delivered, 0),
      proposals: states.filter(({ site }) => site.rules.length === 0 && site.proposals?.length).length,
    };
    if (JSON.stringify(summary) !== shown) services.show(summary).catch(reportError);
    shown = JSON.stringify(summary);
    popups.update();
  }

  async function accept(port: Browser.runtime.Port): Promise<void> {
    const place = placeOf(port.sender);
    const page: Page | undefined = place && {
      ...place,
      post: (message) => ports.has(port) && port.postMessage(message),
    };
    let gateway: Gateway | undefined;
    ports.set(port, place?.site);
    port.onDisconnect.addListener(() => {
      void browser.runtime.lastError;
      ports.delete(port);
      if (page) gateway?.detach(page);
    });
    // The relay says nothing before it has heard from the host.
    port.onMessage.addListener((message: FromRelay) => page && gateway?.receive(page, message));
    // The site may have been switched on a moment ago.
    if (!gateways.has(place?.site ?? '')) await reload();
    if (!ports.has(port)) return;
    const found = gateways.get(place?.site ?? '');
    if (!page || !found || !covers(found.state.site, page.origin)) return hangUp(port);
    gateway = found;
    gateway.attach(page);
  }

  function hangUp(port: Browser.runtime.Port): void {
    port.postMessage({ t: 'config', config: SWITCHED_OFF });
    port.disconnect();
    ports.delete(port);
  }

  void reload();
  onSitesChange(reload);
  browser.runtime.onConnect.addListener((port) => {
    if (port.name === PORT_NAME) accept(port).catch(reportError);
    else if (port.name === POPUP_PORT && isExtensionPage(port.sender)) popups.accept(port, reload());
  });
  setInterval(() => {
    if ([...gateways.values()].some(({ state }) => state.entries.some(isUnderWay)))
      void browser.runtime.getPlatformInfo?.();
  }, KEEP_AWAKE_MS);
  setInterval(() => {
    for (const gateway of gateways.values()) gateway.tidy();
  }, TIDY_MS);
}
