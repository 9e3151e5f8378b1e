/** Runs the demo as `npm start` does, and drives its page as a user would. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { BrowserContext, Locator, Page } from 'playwright';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { directChatId } from '../../src/chat/protocol.ts';
import { attempt, Client, chain } from '../server/support/client.ts';
import { Browser } from './browser.ts';
import { TcpProxy } from './proxy.ts';

const MAIN = join(import.meta.dirname, '../../examples/chat/server/main.ts');

/** Rejects with what the demo printed, if it exits before it is ready. */
export async function startDemo(env: Record<string, string> = {}) {
  const dataDirectory = mkdtempSync(join(tmpdir(), 'tabpost-demo-'));
  const child = spawn(process.execPath, ['--conditions=tabpost-source', MAIN], {
    env: { ...process.env, PORT: '0', DATA_DIR: dataDirectory, DATABASE_URL: '', ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const ended = once(child, 'close').then(() => rmSync(dataDirectory, { recursive: true, force: true }));
  let output = '';
  const port = await new Promise<number>((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (text) => {
        output += text;
        const found = /http:\/\/127\.0\.0\.1:(\d+)\//.exec(output);
        if (found) resolve(Number(found[1]));
      });
    }
    ended.then(() => reject(new Error(output)));
  });
  return {
    port,
    dataDirectory,
    pid: child.pid,
    url: `http://127.0.0.1:${port}`,
    async stop() {
      child.kill();
      await ended;
    },
  };
}

export class DemoTab {
  readonly page: Page;

  constructor(page: Page) {
    this.page = page;
  }

  static async open(context: BrowserContext, origin: string, user: string, chat: string) {
    const tab = new DemoTab(await context.newPage());
    await tab.page.goto(`${origin}/?${new URLSearchParams({ user, chat })}`);
    await tab.waitFor('Online');
    return tab;
  }

  get composer() {
    return this.page.getByRole('textbox', { name: 'Message' });
  }

  chatLink(name: string | RegExp) {
    return this.page.getByRole('navigation').getByRole('link', { name });
  }

  get log() {
    return this.page.getByRole('log');
  }

  waitFor(connection: string) {
    return this.page.locator('.connection', { hasText: connection }).waitFor();
  }

  /** The browser's `online` event ends the worker's backoff. */
  async comeBack(proxy: TcpProxy) {
    proxy.online();
    await this.page.evaluate(() => dispatchEvent(new Event('online')));
  }

  button(name: string) {
    return this.page.getByRole('button', { name, exact: true });
  }

  /** A tab behind another paints about once a second, and a click waits for two frames. */
  async click(target: string | Locator) {
    await this.page.bringToFront();
    await (typeof target === 'string' ? this.button(target) : target).click();
  }

  async send(...texts: string[]) {
    for (const text of texts) {
      await this.composer.fill(text);
      await this.composer.press('Enter');
    }
  }

  attach(name: string, mimeType: string, buffer: Buffer) {
    return this.page.getByLabel('Attach').setInputFiles({ name, mimeType, buffer });
  }

  row(text: string) {
    const own = this.page.locator('[data-text]').and(this.page.getByText(text, { exact: true }));
    return this.log.locator('[data-state]', { has: own });
  }

  /** Presses a button of the message's toolbar. */
  async act(text: string, name: string) {
    await this.page.bringToFront();
    await this.row(text).hover();
    await this.row(text).getByRole('button', { name, exact: true }).click();
  }

  /** Each message as `state: text`. */
  rows = () =>
    this.log
      .locator('[data-state]')
      .evaluateAll((rows) =>
        rows.map((row) => `${row.dataset.state}: ${row.querySelector('[data-text]').textContent}`),
      );

  /** Waits until the log is exactly these, all confirmed. */
  shows(...texts: string[]) {
    return expect.poll(this.rows).toEqual(texts.map((text) => `sent: ${text}`));
  }
}

/** One demo, proxy and browser for a test file. After each test its tabs close, and must have thrown nothing. */
export function demoWorld(env: Record<string, string> = {}) {
  let pairs = 0;
  const errors = [];
  const world = {
    server: undefined as Awaited<ReturnType<typeof startDemo>>,
    proxy: undefined as TcpProxy,
    browser: undefined as Browser,
    /** Through the proxy, or else straight to the server, out of reach of its faults. */
    async open(user: string, chat: string, { direct = false } = {}) {
      const origin = direct ? world.server.url : `http://127.0.0.1:${world.proxy.port}`;
      const tab = await DemoTab.open(world.browser.context, origin, user, chat);
      tab.page.on('pageerror', (error) => errors.push(error));
      return tab;
    },
    /** Writes in a direct chat over a bare socket, which is much quicker than a tab. */
    async post(from: string, to: string, texts: string[]) {
      const client = await Client.overWebSocket(`ws://127.0.0.1:${world.server.port}/sync`);
      await client.hello(from, { token: new URLSearchParams({ user: from }).toString() });
      const chat = directChatId(from, to);
      await client.sendAll(chain(texts.map((text) => attempt({ type: 'chat.send', chat, body: { text } }))));
      client.close();
    },
    /** Two new people in their direct chat. The first is behind the proxy. */
    pair() {
      const [ann, bob] = [`ann${++pairs}`, `bob${pairs}`];
      return Promise.all([world.open(ann, `@${bob}`), world.open(bob, `@${ann}`, { direct: true })]);
    },
  };

  beforeAll(async () => {
    [world.server, world.browser] = await Promise.all([startDemo(env), Browser.launch()]);
    world.proxy = await TcpProxy.start(world.server.port);
  });
  afterEach(async () => {
    Object.assign(world.proxy, { delayMs: 0, bytesPerSecond: Infinity, refusing: false });
    const pages = world.browser.context.pages().filter((page) => page.url() !== 'about:blank');
    await Promise.all(pages.map((page) => page.close()));
    expect(errors.splice(0)).toEqual([]);
  });
  afterAll(() => Promise.all([world.browser?.close(), world.proxy?.close(), world.server?.stop()]));
  return world;
}
