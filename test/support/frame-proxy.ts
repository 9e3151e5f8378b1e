import { once } from 'node:events';
import { WebSocket, WebSocketServer } from 'ws';
import { FrameJoiner, splitFrame } from '../../src/protocol/parts.ts';

/** Decides what becomes of a frame: call `forward` any number of times, now or later, with a frame or raw text. */
export type Tamper = (frame, forward: (frame) => void) => void;

export const pass: Tamper = (frame, forward) => forward(frame);

/** Stands between worker and server, and lets a test see, drop, delay or rewrite whole frames. */
export class FrameProxy {
  port = 0;
  up = pass;
  down = pass;
  /** Every frame from a worker, in order. */
  readonly sent = [];
  readonly #server = new WebSocketServer({ host: '127.0.0.1', port: 0 });

  static async start(targetUrl: string) {
    const proxy = new FrameProxy();
    proxy.#server.on('connection', (client, request) => proxy.#accept(client, request, targetUrl));
    await once(proxy.#server, 'listening');
    proxy.port = proxy.#server.address().port;
    return proxy;
  }

  /** Every attempt that a worker has made. */
  get attempts() {
    return this.sent.flatMap((frame) => frame.sends ?? []);
  }

  frames(kind: string) {
    return this.sent.filter(({ t }) => t === kind);
  }

  /** Writes to every worker as if from the server. */
  inject(message: string | Buffer) {
    for (const client of this.#server.clients) client.send(message);
  }

  close() {
    for (const client of this.#server.clients) client.terminate();
    return new Promise((resolve) => this.#server.close(resolve));
  }

  #accept(client: WebSocket, { headers: { origin, cookie } }, targetUrl: string) {
    const server = new WebSocket(targetUrl, { origin, headers: cookie ? { cookie } : {} });
    client.pause();
    server.on('open', () => client.resume());
    relay(client, server, (frame, forward) => {
      this.sent.push(frame);
      this.up(frame, forward);
    });
    relay(server, client, (frame, forward) => this.down(frame, forward));
  }
}

function relay(from: WebSocket, to: WebSocket, tamper: Tamper) {
  const joiner = new FrameJoiner(Infinity);
  const forward = (frame) => {
    if (to.readyState !== WebSocket.OPEN) return;
    for (const part of splitFrame(typeof frame === 'string' ? frame : JSON.stringify(frame))) to.send(part);
  };
  from.on('message', (data) => {
    const text = joiner.push(String(data));
    if (text) tamper(JSON.parse(text), forward);
  });
  from.on('close', () => (to.isPaused ? to.terminate() : to.close()));
  from.on('error', () => undefined);
}
