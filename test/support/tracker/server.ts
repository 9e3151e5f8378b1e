/** A REST API that knows nothing of tabpost. It makes the ids, which are numbers, as are those of its events. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

export const FORBIDDEN_PROJECT = 13;

const bundles = build({
  entryPoints: ['page', 'worker'].map((name) => fileURLToPath(new URL(`${name}.ts`, import.meta.url))),
  outdir: '/',
  bundle: true,
  format: 'esm',
  conditions: ['tabpost-source'],
  write: false,
});

export class Tracker {
  url = '';
  readonly rows = new Map();
  /** `METHOD path?query` of each request to the API. */
  readonly requests: string[] = [];
  /** Runs when a request's work is done. Its reply waits for the promise, and is lost if that gives `'lose'`. */
  beforeReply = (_request: string): unknown => undefined;
  /** Whether a change gets an event. */
  isAnnounced = true;
  readonly #events: string[] = [];
  readonly #streams = new Set();
  readonly #replies = new Map();
  readonly #server = createServer((request, response) => this.#serve(request, response));
  #nextId = 100;
  #isDown = false;

  static async start() {
    const tracker = new Tracker();
    await once(tracker.#server.listen(0, '127.0.0.1'), 'listening');
    tracker.url = `http://127.0.0.1:${tracker.#server.address().port}`;
    return tracker;
  }

  set isDown(isDown: boolean) {
    this.#isDown = isDown;
    for (const stream of this.#streams) stream.destroy();
  }

  /** Stores a row, under a new id unless it has one. Its event tells the key of the request, but not the reply. */
  save(fields, randomId?: string) {
    const row = { id: this.#nextId++, ...fields };
    this.rows.set(row.id, row);
    if (!this.isAnnounced) return row;
    const event = `id: ${this.#lastEventId + 1}\ndata: ${JSON.stringify({ data: row, randomId })}\n\n`;
    this.#events.push(event);
    for (const stream of this.#streams) stream.write(event);
    return row;
  }

  /** Holds the replies to requests that begin so, until the returned function is called. */
  hold(start: string) {
    const { promise, resolve } = Promise.withResolvers();
    this.beforeReply = (request) => request.startsWith(start) && promise;
    return (verdict?: 'lose') => {
      this.beforeReply = () => undefined;
      resolve(verdict);
    };
  }

  count(start: string) {
    return this.requests.filter((request) => request.startsWith(start)).length;
  }

  close() {
    this.#server.close().closeAllConnections();
  }

  get #lastEventId() {
    return 500 + this.#events.length;
  }

  async #serve(request, response) {
    const { pathname, searchParams } = new URL(request.url, this.url);
    const reply = (status, type, body) =>
      response.writeHead(status, { 'content-type': type, 'cache-control': 'no-store' }).end(body);
    const script = (await bundles).outputFiles.find(({ path }) => path === pathname);
    if (script) return reply(200, 'text/javascript', script.text);
    if (!pathname.startsWith('/api/'))
      return reply(200, 'text/html', '<script type="module" src="/page.js"></script>');
    if (this.#isDown) return response.destroy();
    if (pathname === '/api/events') return this.#stream(request, response);

    const line = `${request.method} ${request.url}`;
    const [status, body] =
      request.method === 'POST'
        ? [201, this.#change(request.headers['idempotency-key'], await json(request))]
        : this.#read(Object.fromEntries(searchParams));
    this.requests.push(line);
    // A browser would repeat the request by itself if the connection closed, so a proxy's error stands for the loss.
    if ((await this.beforeReply(line)) === 'lose') reply(502, 'text/plain', 'Bad Gateway');
    else reply(status, 'application/json', JSON.stringify(body));
  }

  #change(key, fields) {
    if (!this.#replies.has(key)) this.#replies.set(key, this.save(fields, key));
    return this.#replies.get(key);
  }

  #read({ post, project, after = 0, limit = 3 }) {
    const rows = [...this.rows.values()];
    if (post)
      return [200, { count: rows.filter((row) => row.post === post).length, lastEventId: this.#lastEventId }];
    if (!/^\d+$/.test(project)) return [400, {}];
    if (Number(project) === FORBIDDEN_PROJECT) return [403, {}];
    return [200, rows.filter((row) => row.project === Number(project) && row.id > after).slice(0, limit)];
  }

  #stream({ headers }, response) {
    response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
    for (const event of this.#events.slice((headers['last-event-id'] ?? this.#lastEventId) - 500))
      response.write(event);
    this.#streams.add(response);
    response.on('close', () => this.#streams.delete(response));
  }
}
