import { randomUUID } from 'node:crypto';
import { TcpProxy } from '../../support/proxy.ts';
import type { Backend } from './backend.ts';
import { assertSameTexts } from './texts.ts';

/** The system may hand out a port again, and the browser would still have that origin's cache and storage. */
const usedOrigins = new Set<string>();

/** One run's origin, with an account and a chat of its own. */
export class Visit {
  readonly account = `user-${randomUUID().slice(0, 8)}`;
  readonly chat = `chat-${randomUUID().slice(0, 8)}`;
  readonly tabs = [];
  backend: Backend;
  origin = '';
  proxy: TcpProxy | undefined;
  #browser;
  #port = 0;
  readonly #errors: Error[] = [];

  /** With `proxied`, every byte passes through `proxy`, which can delay and count them. */
  static async start(browser, backend: Backend, { proxied = false } = {}): Promise<Visit> {
    const visit = new Visit();
    visit.#browser = browser;
    visit.backend = backend;
    visit.#port = await backend.remote.listen();
    if (proxied) visit.proxy = await TcpProxy.start(visit.#port);
    visit.origin = `http://127.0.0.1:${visit.proxy?.port ?? visit.#port}`;
    if (usedOrigins.has(visit.origin))
      return visit.end().then(() => Visit.start(browser, backend, { proxied }));
    usedOrigins.add(visit.origin);
    await backend.remote.join(visit.account, [visit.chat]);
    return visit;
  }

  get server() {
    return this.backend.remote;
  }

  async openTab() {
    const tab = await this.#browser.newPage();
    tab.on('pageerror', (error) => this.#errors.push(error));
    this.tabs.push(tab);
    await tab.goto(this.origin);
    return tab;
  }

  /** A DevTools session with this origin's SharedWorker, if one is running. Detach it after use. */
  async inspectWorker() {
    const session = await this.#browser.target().createCDPSession();
    const { targetInfos } = await session.send('Target.getTargets');
    const worker = targetInfos.find(
      ({ type, url }) => type === 'shared_worker' && url.startsWith(`${this.origin}/`),
    );
    return worker && session.connection().createSession(worker);
  }

  /** While it is not, open connections are cut and new ones are reset. */
  setReachable(reachable: boolean) {
    return this.server.setReachable(this.#port, reachable);
  }

  async assertServerHas(texts: string[], chat = this.chat) {
    assertSameTexts('The server', await this.server.texts(chat), texts);
  }

  async end() {
    for (const tab of this.tabs) if (!tab.isClosed()) await tab.close();
    await this.setReachable(false);
    await this.proxy?.close();
    if (this.#errors.length > 0) throw this.#errors[0];
  }
}
