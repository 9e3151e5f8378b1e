import { setTimeout } from 'node:timers/promises';
import type { Browser } from './browser.ts';
import { type ChatServer, startChatServer } from './chat-server.ts';
import { FrameProxy } from './frame-proxy.ts';
import { TcpProxy } from './proxy.ts';
import { Site } from './site.ts';

/** tab -> worker -> `link` (bytes) -> `wire` (frames) -> the real server. */
export class World {
  browser: Browser;
  server: ChatServer;
  wire: FrameProxy;
  link: TcpProxy;
  site: Site;
  readonly #otherSites: Site[] = [];

  /** `direct` leaves the frame proxy out, for tests in which the server must see each part arrive. */
  static async start(browser: Browser, { direct = false } = {}) {
    const world = new World();
    world.browser = browser;
    world.server = await startChatServer();
    world.wire = await FrameProxy.start(world.server.socketUrl);
    world.link = await TcpProxy.start(direct ? world.server.port : world.wire.port);
    world.site = await Site.start({
      SOCKET_URL: `ws://127.0.0.1:${world.link.port}/sync`,
      UPLOAD_URL: `${world.server.url}/upload`,
    });
    return world;
  }

  /** Opens a tab, without waiting for its client. */
  async open(query = '', site = this.site) {
    const page = await this.browser.context.newPage();
    await page.goto(`${site.url}/?${query}`);
    return page;
  }

  /** Opens a tab, and waits until it is online and has had every stream's first snapshot. */
  async online(query = '', site = this.site) {
    const page = await this.open(query, site);
    await until(page, () => client.status.connection === 'online' && !/opening|loading/.test(chat.status));
    await untilFollowing(page);
    return page;
  }

  async tabs(count: number, query = '') {
    const first = await this.online(query);
    return [first, ...(await Promise.all(Array.from({ length: count - 1 }, () => this.online(query))))];
  }

  /** A tab with its own origin, so its own storage, and a link that has no faults. */
  async otherDevice(query = '') {
    const site = await Site.start({ SOCKET_URL: this.server.socketUrl });
    this.#otherSites.push(site);
    return this.online(query, site);
  }

  /** A tab with its own origin, whose worker has only `routeTransport`. */
  async overRoute() {
    const site = await Site.start({ ROUTE_URL: `${this.server.url}/sync` });
    site.script = this.site.script;
    this.#otherSites.push(site);
    return this.online('', site);
  }

  killWorker() {
    return this.browser.killSharedWorkers(this.site.url);
  }

  inWorker(expression: string) {
    return this.browser.commandWorker(this.site.url, 'Runtime.evaluate', { expression });
  }

  async close() {
    const sites = [this.site, ...this.#otherSites];
    const pages = this.browser?.context
      .pages()
      .filter((page) => sites.some(({ url }) => page.url().startsWith(url)));
    await Promise.all((pages ?? []).map((page) => page.close()));
    await this.link.close();
    await Promise.all([this.wire.close(), this.server.stop(), ...sites.map((site) => site.close())]);
  }
}

/**
 * Waits until what the server does next reaches the tab as updates. On a new device the open chat is ready sooner, and
 * until the first snapshots are stored a post is history: it may be cut to a page, and is not announced.
 */
export async function untilFollowing(page) {
  while (!(await page.evaluate(hasSnapshots))) await setTimeout(10);
}

/** Nothing public tells of the snapshots in a tab that opens after them. */
function hasSnapshots() {
  return new Promise((resolve) => {
    indexedDB.open(`tabpost:${client.account}`).onsuccess = ({ target: { result: database } }) => {
      database.transaction('cursors').objectStore('cursors').count('seq').onsuccess = ({ target }) =>
        resolve(target.result > 0);
      database.close();
    };
  });
}

export function until(page, condition, argument?) {
  return page.waitForFunction(condition, argument, { polling: 10, timeout: 30_000 });
}

export const numbered = (prefix: string, count: number) =>
  Array.from({ length: count }, (_, i) => `${prefix}${i + 1}`);

export const texts = (page) => page.evaluate(() => chat.messages.map(({ body }) => body.text));

/** Each message as `text:state`. */
export const states = (page) =>
  page.evaluate(() => chat.messages.map(({ body, state }) => `${body.text}:${state}`));

export const sent = (all: string[]) => all.map((text) => `${text}:sent`);

/** Sends in one task, waits for `saved`, and returns the keys. */
export function send(page, ...all: string[]) {
  return page.evaluate(async (all) => {
    const handles = all.map((text) => chat.send({ text }));
    await Promise.all(handles.map(({ saved }) => saved));
    return handles.map(({ key }) => key);
  }, all);
}
