import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import { createSecureServer } from 'node:http2';
import { buffer } from 'node:stream/consumers';
import type { BrowserContext, Page } from 'playwright';
import { PlainApp } from '../../examples/plain-app/app.ts';

export interface Received {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

let certificate: string | undefined;

/** Self-signed, with its key in the same text. */
function tls() {
  const args = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout -';
  certificate ??= execFileSync('openssl', args.split(' '), { encoding: 'utf8', stdio: 'pipe' });
  return { key: certificate, cert: certificate };
}

/**
 * The plain app with faults. `/raw/…` records each request and answers as a test tells it to, and `pages` and
 * `routes` make it a stand-in for any other kind of site.
 */
export class Site {
  readonly app = new PlainApp();
  readonly server;
  /** HTML by path, or a function of the request that gives it. */
  readonly pages: Record<string, string | ((request: Received) => string)> = {};
  /** By "METHOD /path". What one returns is answered as `answer`'s is, unless it has begun the response itself. */
  readonly routes: Record<string, (request: Received, response) => unknown> = {};
  /** Every request that was let in, as "METHOD /path". */
  readonly log: string[] = [];
  /** To `/raw/…` and to `routes`, but for probes and preflights. */
  readonly received: Received[] = [];
  /** How many of the next sends take effect and get no reply. */
  repliesToLose = 0;
  /** Added to every answer from `/raw/…`, preflights included. */
  headers: Record<string, string> = {};
  answer: (request: Received) => { status?: number; headers?: object; body?: unknown } | Promise<object> =
    () => ({});
  /** Probes and preflights to `/raw/…` are answered once this resolves. */
  beforeProbe: () => unknown = () => {};
  probeStatus = () => 204;
  origin: string;
  #isDown = false;

  readonly #sockets = new Set();

  /** `secure` means HTTPS with HTTP/2. */
  constructor(secure: boolean) {
    const handle = (request, response) => this.#handle(request, response).catch(() => response.destroy());
    this.server = secure ? createSecureServer(tls(), handle) : createServer(handle);
    this.server.on('connection', (socket) => {
      if (this.#isDown) return socket.destroy();
      this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)));
    });
  }

  static async start(hostname = '127.0.0.1', secure = false) {
    const site = new Site(secure);
    await once(site.server.listen(0, '127.0.0.1'), 'listening');
    site.origin = `http${secure ? 's' : ''}://${hostname}:${site.server.address().port}`;
    return site;
  }

  get lines() {
    return this.app.messages.map(({ name, text }) => `${name}: ${text}`);
  }

  get bodies() {
    return this.received.map(({ body }) => body.toString());
  }

  /** How many sends the extension has taken, as it probes before each. */
  get probes() {
    return this.log.filter((line) => line.startsWith('OPTIONS')).length;
  }

  chatRule(fields = {}) {
    return { name: 'Chat', method: 'POST', url: `${this.origin}/api/messages`, text: 'body.text', ...fields };
  }

  rawRule(fields = {}) {
    return { name: 'Raw', method: 'POST', url: `${this.origin}/raw/send`, text: 'body.text', ...fields };
  }

  down() {
    this.#isDown = true;
    for (const socket of this.#sockets) socket.destroy();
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
    await new Promise((resolve) => this.server.close(resolve));
  }

  async #handle(request, response) {
    const { method, url, headers, socket } = request;
    const path = url.split('?')[0];
    this.log.push(`${method} ${url}`);
    if (['POST', 'PUT'].includes(method) && this.repliesToLose > 0) {
      this.repliesToLose -= 1;
      // With half a reply the browser knows better than to repeat the request by itself.
      response.end = () =>
        request.stream
          ? request.stream.close(2)
          : socket.end('HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n');
      response.writeHead = () => response;
    }
    if (url === '/blank') {
      response.setHeader('content-type', 'text/html');
      return response.end(
        '<link rel="icon" href="data:,"><form onsubmit="return false"><input name="text"></form>',
      );
    }
    const page = method === 'GET' && this.pages[path];
    if (page) {
      response.setHeader('content-type', 'text/html; charset=utf-8');
      return response.end(
        html(typeof page === 'string' ? page : page({ method, url, headers, body: undefined })),
      );
    }
    const route = this.routes[`${method} ${path}`];
    if (!url.startsWith('/raw/') && !route) return this.app.handle(request, response);
    if (method === 'OPTIONS' || method === 'HEAD') {
      await this.beforeProbe();
      return response.writeHead(this.probeStatus(), this.headers).end();
    }
    const received = { method, url, headers, body: await buffer(request) };
    this.received.push(received);
    const given = await (route ?? this.answer)(received, response);
    if (response.headersSent) return;
    const { status = 200, body = { n: this.received.length }, ...answer } = given ?? {};
    response.writeHead(status, { 'content-type': 'application/json', ...this.headers, ...answer.headers });
    response.end(typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));
  }
}

export const html = (body: string, title = 'Stand-in') =>
  `<!doctype html><title>${title}</title><link rel="icon" href="data:,">${body}`;

/** A page with one field. `script` is the body of an async function of `text`, and `results` gets how each call ends. */
export const composer = (script: string) => `<form><input name="text"></form><script>
  const results = [];
  const json = (url, body, init) => fetch(url, { method: 'POST', body: JSON.stringify(body), ...init });
  const send = async (text) => { ${script} };
  document.forms[0].onsubmit = (event) => {
    event.preventDefault();
    const text = event.target.text.value;
    event.target.reset();
    send(text).then((value) => value?.status ?? value ?? 'done', (error) => error.name).then((end) => results.push(end));
  };
</script>`;

/** Waits until the extension answers this page. A test types faster than a busy machine opens that link. */
export function linked(page: Page) {
  return page.evaluate(
    () =>
      new Promise<void>((resolve) => {
        const detail = '{"t":"resume","id":"linked:0"}';
        const timer = setInterval(
          () => document.dispatchEvent(new CustomEvent('tabpost:to-extension', { detail })),
          20,
        );
        document.addEventListener('tabpost:to-page', (event) => {
          if (event.detail.includes('linked:0')) resolve(clearInterval(timer));
        });
      }),
  );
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

/** One of the popup's lists: each item's text and state. */
export function queueOf(popup: Page, name = 'Outbox') {
  return popup
    .getByRole('list', { name })
    .getByRole('listitem')
    .evaluateAll((items) =>
      items.map(
        (item) =>
          `${item.querySelector('bdi')?.textContent}: ${item.querySelector('.tp-badge')?.textContent}`,
      ),
    );
}

export const recentOf = (popup: Page) => queueOf(popup, 'Recent sends');
export const awayOf = (popup: Page) => queueOf(popup, 'Delivered while you were away');
/** The extension's requests never reuse a connection, and a page's do. Only HTTP/1.1 shows it. */
export const byExtension = ({ headers }: Received) => headers.connection === 'close';
