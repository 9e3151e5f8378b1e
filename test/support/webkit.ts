/**
 * WebKitGTK's MiniBrowser under Xvfb. Its WebDriver sessions are always private, so a profile on disk needs
 * another way in: each page polls for scripts to run. Polling also outlives the network process.
 */
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { globSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json, text } from 'node:stream/consumers';
import { vi } from 'vitest';
import { findOnPath } from './browser.ts';

const WAIT = { interval: 20, timeout: 30_000 };

export function webKitPath() {
  const found = process.env.WEBKIT_PATH ?? globSync('/usr/lib/*/webkit2gtk-4.1/MiniBrowser')[0];
  return findOnPath('Xvfb') && found;
}

/** Runs in the page. A request can be lost with the network process, so both ends repeat until they are heard. */
async function obey(controlUrl) {
  const address = `${controlUrl}/${new URLSearchParams(location.search).get('page')}`;
  const answers = [];
  const run = (id, script) =>
    new Promise((resolve) => resolve(new Function(`return ${script}`)())).then(
      (value) => answers.push({ id, value }),
      (error) => answers.push({ id, error: String(error) }),
    );
  for (;;) {
    const told = answers.length;
    const request = { method: 'POST', body: JSON.stringify(answers), signal: AbortSignal.timeout(1000) };
    try {
      const tasks = await (await fetch(address, request)).json();
      answers.splice(0, told);
      for (const { id, script } of tasks) {
        // It outlasts a reload, so that the script that reloads runs once.
        if (id <= Number(sessionStorage.lastTask ?? 0)) continue;
        sessionStorage.lastTask = id;
        void run(id, script);
      }
    } catch {}
    await new Promise((resolve) => setTimeout(resolve, 15));
  }
}

/** The part of Playwright's Page that `World` uses. */
class Page {
  readonly id = randomUUID();
  readonly #browser: WebKit;
  /** Those without an answer. */
  readonly #tasks = new Map();
  #lastTask = 0;
  #heardAt = 0;
  #url = '';

  constructor(browser: WebKit) {
    this.#browser = browser;
  }

  url() {
    return this.#url;
  }

  async goto(url: string) {
    this.#url = `${url}&page=${this.id}`;
    await this.#browser.launcher.evaluate((url) => void open(url, '_blank', 'noopener'), this.#url);
    await this.waitForFunction(() => globalThis.app);
  }

  /** Runs `last` and reloads, in one task. */
  async reload(last = () => {}, argument?) {
    const before = await this.evaluate(() => performance.timeOrigin);
    void this.evaluate(`(argument) => { (${last})(argument); location.reload(); }`, argument);
    // The old page may take a question with it, so none is waited for.
    const loaded = new Set();
    await vi.waitUntil(() => {
      this.evaluate(() => globalThis.app && performance.timeOrigin).then(
        (at) => at > before && loaded.add(at),
      );
      return loaded.size > 0;
    }, WAIT);
  }

  async close() {
    await this.evaluate(() => void setTimeout(close, 100));
    await vi.waitUntil(() => performance.now() - this.#heardAt > 200, WAIT);
    this.#url = '';
  }

  evaluate(action, argument?) {
    const { promise, ...settlers } = Promise.withResolvers();
    const id = ++this.#lastTask;
    this.#tasks.set(id, { id, script: `(${action})(${JSON.stringify(argument)})`, ...settlers });
    return promise;
  }

  waitForFunction(condition, argument?) {
    const check = `(argument) => Boolean((${condition})(argument))`;
    return vi.waitUntil(() => this.evaluate(check, argument), WAIT);
  }

  /** Takes the page's answers, and returns what it has yet to answer. */
  exchange(answers) {
    this.#heardAt = performance.now();
    for (const { id, value, error } of answers) {
      if (error) this.#tasks.get(id)?.reject(new Error(error));
      else this.#tasks.get(id)?.resolve(value);
      this.#tasks.delete(id);
    }
    return [...this.#tasks.values()];
  }
}

export class WebKit {
  readonly launcher = new Page(this);
  /** For `World`. */
  readonly context = {
    pages: () => this.#pages,
    newPage: () => this.#pages[this.#pages.push(new Page(this)) - 1],
  };
  /** A page must run this before it can be driven. */
  script = '';
  readonly #pages = [this.launcher];
  readonly #home = mkdtempSync(join(tmpdir(), 'tabpost-webkit-'));
  readonly #control = createServer(async (request, response) => {
    if (request.method === 'GET') return response.end(`<!doctype html><script>${this.script}</script>`);
    response.setHeader('access-control-allow-origin', '*');
    const page = this.#pages.find(({ id }) => request.url === `/${id}`);
    response.end(JSON.stringify(page.exchange(await json(request).catch(() => []))));
  });
  #display;
  #process;

  static async launch({ isPrivate = false } = {}) {
    const webKit = new WebKit();
    await webKit.#start(isPrivate);
    return webKit;
  }

  /** What iOS does to a browser in the background. */
  killNetworkProcess() {
    const children = globSync(`/proc/${this.#process.pid}/task/*/children`).flatMap(
      (path) => readFileSync(path, 'utf8').match(/\d+/g) ?? [],
    );
    const pid = children.find((pid) =>
      readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('NetworkProcess'),
    );
    process.kill(Number(pid), 'SIGKILL');
  }

  async close() {
    for (const child of [this.#process, this.#display]) {
      if (child.kill()) await once(child, 'exit');
    }
    this.#control.closeAllConnections();
    this.#control.close();
    rmSync(this.#home, { recursive: true, force: true, maxRetries: 5 });
  }

  async #start(isPrivate: boolean) {
    await once(this.#control.listen(0, '127.0.0.1'), 'listening');
    const url = `http://127.0.0.1:${this.#control.address().port}`;
    this.script = `(${obey})(${JSON.stringify(url)});`;

    this.#display = spawn('Xvfb', ['-displayfd', '3', '-nolisten', 'tcp'], {
      stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
    });
    const env = {
      PATH: process.env.PATH,
      HOME: this.#home,
      XDG_RUNTIME_DIR: this.#home,
      DISPLAY: `:${(await text(this.#display.stdio[3])).trim()}`,
      DBUS_SESSION_BUS_ADDRESS: 'disabled:',
      GIO_USE_PROXY_RESOLVER: 'dummy',
      NO_AT_BRIDGE: '1',
      WEBKIT_DISABLE_COMPOSITING_MODE: '1',
      WEBKIT_DISABLE_DMABUF_RENDERER: '1',
    };
    const args = ['--javascript-can-open-windows-automatically=true', ...(isPrivate ? ['--private'] : [])];
    this.#process = spawn(webKitPath(), [...args, `${url}/?page=${this.launcher.id}`], {
      env,
      stdio: 'ignore',
    });
    await this.launcher.evaluate(() => true);
  }
}
