import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import { buffer } from 'node:stream/consumers';
import type { BrowserContext, Page } from 'playwright';
import { PlainApp } from '../../examples/plain-app/app.ts';

export interface Received {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

/** The plain app with faults, and `/raw/…`, which records each request and answers as a test tells it to. */
export class Site {
  readonly app = new PlainApp();
  readonly server = createServer((request, response) => void this.#handle(request, response));
  /** Every request that was let in, as "METHOD /path". */
  readonly log: string[] = [];
  /** To `/raw/…`, but for probes and preflights. */
  readonly received: Received[] = [];
  /** How many of the next sends take effect and get no reply. */
  repliesToLose = 0;
  /** Added to every answer from `/raw/…`, preflights included. */
  headers: Record<string, string> = {};
  answer: (request: Received) => { status?: number; headers?: object; body?: unknown } | Promise<object> =
    () => ({});
  /** Probes and preflights to `/raw/…` are answered once this resolves. */
  beforeProbe: () => unknown = () => {};
  origin: string;
  #isDown = false;

  static async start(hostname = '127.0.0.1') {
    const site = new Site();
    await once(site.server.listen(0, '127.0.0.1'), 'listening');
    site.origin = `http://${hostname}:${site.server.address().port}`;
    return site;
  }

  get lines() {
    return this.app.messages.map(({ name, text }) => `${name}: ${text}`);
  }

  get bodies() {
    return this.received.map(({ body }) => body.toString());
  }

  chatRule(fields = {}) {
    return { name: 'Chat', method: 'POST', url: `${this.origin}/api/messages`, text: 'body.text', ...fields };
  }

  rawRule(fields = {}) {
    return { name: 'Raw', method: 'POST', url: `${this.origin}/raw/send`, text: 'body.text', ...fields };
  }

  down() {
    this.#isDown = true;
    this.server.closeAllConnections();
  }

  up() {
    this.#isDown = false;
  }

  async open(context: BrowserContext, path = '/blank') {
    const page = await context.newPage();
    await page.goto(this.origin + path);
    return page;
  }

  /** Opens the chat as `name`, whoever was signed in before. */
  async signIn(context: BrowserContext, name: string) {
    const page = await this.open(context);
    await page.evaluate(
      (name) => fetch('/api/login', { method: 'POST', body: JSON.stringify({ name }) }).then(() => {}),
      name,
    );
    await page.goto(this.origin);
    await page.getByText(`Signed in as ${name}`).waitFor();
    return page;
  }

  async close() {
    this.down();
    await once(this.server.close(), 'close');
  }

  async #handle(request, response) {
    const { method, url, headers, socket } = request;
    if (this.#isDown) return socket.destroy();
    this.log.push(`${method} ${url}`);
    if (['POST', 'PUT'].includes(method) && this.repliesToLose > 0) {
      this.repliesToLose -= 1;
      response.end = () => socket.destroy();
    }
    if (url === '/blank') {
      response.setHeader('content-type', 'text/html');
      return response.end(
        '<link rel="icon" href="data:,"><form onsubmit="return false"><input name="text"></form>',
      );
    }
    if (!url.startsWith('/raw/')) return this.app.handle(request, response);
    if (method === 'OPTIONS') {
      await this.beforeProbe();
      return response.writeHead(204, this.headers).end();
    }
    const received = { method, url, headers, body: await buffer(request) };
    this.received.push(received);
    const { status = 200, body = { n: this.received.length }, ...answer } = await this.answer(received);
    response.writeHead(status, { 'content-type': 'application/json', ...this.headers, ...answer.headers });
    response.end(typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));
  }
}

/** Types each text into the page's field and presses Enter. */
export async function say(page: Page, ...texts: string[]) {
  for (const text of texts) {
    await page.locator('input[name=text]').fill(text);
    await page.keyboard.press('Enter');
  }
}

/** Starts a POST and leaves it running. `outcome` gives its end, as "200 {…}" or the error's name. */
export async function post(page: Page, url: string, body: unknown, init = {}) {
  const index = await page.evaluate(
    ([url, body, init]) => {
      globalThis.calls ??= [];
      const call = fetch(url, {
        method: 'POST',
        body: typeof body === 'string' ? body : JSON.stringify(body),
        ...init,
      });
      return (
        calls.push(
          call.then(
            async (response) => `${response.status} ${await response.text()}`,
            (error) => error.name,
          ),
        ) - 1
      );
    },
    [url, body, init],
  );
  return { outcome: () => page.evaluate((index) => calls[index], index) };
}

/** The popup's list: each entry's text and state. */
export function queueOf(popup: Page) {
  return popup
    .getByRole('list', { name: 'Outbox' })
    .getByRole('listitem')
    .evaluateAll((items) =>
      items.map(
        (item) =>
          `${item.querySelector('bdi')?.textContent}: ${item.querySelector('.tp-badge')?.textContent}`,
      ),
    );
}
