import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';

/** Forwards TCP on loopback, with faults. The browser's own switches don't reach a SharedWorker's traffic. */
export class TcpProxy {
  port = 0;
  /** Each way. */
  delayMs = 0;
  bytesPerSecond = Infinity;
  /** A new connection carries nothing for its first round trip, as with TCP. */
  delaysHandshake = false;
  /** When the latest connection came, by `Date.now()`. */
  acceptedAt = 0;
  /** While set, new connections are reset. */
  refusing = false;
  /** Connections accepted so far. */
  accepted = 0;
  readonly bytes = { up: 0, down: 0 };
  readonly #links = new Set<{ client: Socket; server: Socket; silent: boolean }>();
  readonly #server = createServer({ noDelay: true }, (client) => this.#accept(client));
  #targetPort = 0;

  static async start(targetPort: number) {
    const proxy = new TcpProxy();
    proxy.#targetPort = targetPort;
    await once(proxy.#server.listen(0, '127.0.0.1'), 'listening');
    proxy.port = proxy.#server.address().port;
    return proxy;
  }

  get connections() {
    return this.#links.size;
  }

  /** Resets the open connections. */
  cut() {
    for (const { client, server } of this.#links) {
      client.destroy();
      server.destroy();
    }
  }

  /** The open connections drop every byte from now on, and never close. */
  silence() {
    for (const link of this.#links) link.silent = true;
  }

  offline() {
    this.refusing = true;
    this.cut();
  }

  online() {
    this.refusing = false;
  }

  async close() {
    this.offline();
    await new Promise((resolve) => this.#server.close(resolve));
  }

  #accept(client: Socket) {
    if (this.refusing) return client.resetAndDestroy();
    this.accepted += 1;
    this.acceptedAt = Date.now();
    const server = connect({ port: this.#targetPort, host: '127.0.0.1', noDelay: true });
    const link = { client, server, silent: false };
    this.#links.add(link);
    client.on('close', () => this.#links.delete(link));
    this.#pipe(link, client, server, 'up');
    this.#pipe(link, server, client, 'down');
  }

  #pipe(link, from: Socket, to: Socket, direction: 'up' | 'down') {
    const queue = [];
    let freeAt = this.delaysHandshake && direction === 'up' ? performance.now() + 2 * this.delayMs : 0;
    let timer;
    const drain = () => {
      clearTimeout(timer);
      while (queue.length > 0 && queue[0].at <= performance.now()) {
        const { chunk } = queue.shift();
        if (link.silent) continue;
        if (chunk) to.write(chunk);
        else to.end();
      }
      if (queue.length > 0) timer = setTimeout(drain, Math.max(0, queue[0].at - performance.now()));
    };
    const forward = (chunk?: Buffer) => {
      freeAt = Math.max(freeAt, performance.now()) + (1000 * (chunk?.length ?? 0)) / this.bytesPerSecond;
      queue.push({ chunk, at: freeAt + this.delayMs });
      drain();
    };
    from.on('data', (chunk) => {
      this.bytes[direction] += chunk.length;
      const step = Math.min(chunk.length, Math.ceil(this.bytesPerSecond / 20));
      for (let start = 0; start < chunk.length; start += step) forward(chunk.subarray(start, start + step));
    });
    from.on('close', () => forward());
    from.on('error', () => undefined);
  }
}
