import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { buffer } from 'node:stream/consumers';

/** Stands before a real app, records what it is sent, and can be down or lose a reply. */
export class Front {
  readonly requests = [];
  /** The app's port. */
  target = 0;
  origin: string;
  /** Picks the request that takes effect and gets no reply. */
  losesReplyTo: ((request) => boolean) | undefined;
  #isDown = false;
  readonly #server = createServer((request, response) =>
    this.#handle(request, response).catch(() => response.destroy()),
  ).on('connection', (socket) => this.#isDown && socket.destroy());

  static async start(hostname = '127.0.0.1') {
    const front = new Front();
    await once(front.#server.listen(0, '127.0.0.1'), 'listening');
    front.origin = `http://${hostname}:${front.#server.address().port}`;
    return front;
  }

  down() {
    this.#isDown = true;
    this.#server.closeAllConnections();
  }

  up() {
    this.#isDown = false;
  }

  close() {
    this.down();
    this.#server.close();
  }

  async #handle(request, response) {
    const { method, url, headers, socket } = request;
    const body = await buffer(request);
    const seen = { method, url, headers, body: body.toString(), status: 0 };
    this.requests.push(seen);
    const upstream = forward({
      host: '127.0.0.1',
      port: this.target,
      method,
      path: url,
      headers,
      agent: false,
    });
    response.on('close', () => upstream.destroy());
    // Django's server sends a body in answer to a HEAD, after the reply is complete.
    upstream.on('error', () => {});
    const [reply] = await once(upstream.end(body), 'response');
    seen.status = reply.statusCode;
    reply.on('error', () => response.destroy());
    if (!this.losesReplyTo?.(seen)) return reply.pipe(response.writeHead(reply.statusCode, reply.rawHeaders));
    this.losesReplyTo = undefined;
    await buffer(reply);
    // With half a reply the browser knows better than to repeat the request by itself.
    socket.end('HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n');
  }
}
