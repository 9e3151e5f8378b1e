import { once } from 'node:events';
import { inflateSync } from 'node:zlib';
import { WebSocket, WebSocketServer } from 'ws';
import { DEFLATED_LAST, DEFLATED_MORE, FrameJoiner, isPart, splitFrame } from '../../src/protocol/parts.ts';

/** Decides what becomes of a frame: call `forward` any number of times, now or later, with a frame or raw text. */
export type Tamper = (frame, forward: (frame) => void) => void;

export const pass: Tamper = (frame, forward) => forward(frame);

/**
 * Stands between worker and server, and lets a test see, drop, delay or rewrite whole frames. Those that ride in a
 * hello are shown one by one, after it. It acks each end's parts itself.
 */
export class FrameProxy {
  port = 0;
  /** Makes the server one that lacks the protocol's additions. */
  isPlain = false;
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
    const toServer = writerOf(server);
    const toClient = writerOf(client);
    /** Frames that a test lets go before the server has admitted the hello. */
    let held;
    let isAdmitted = false;
    const forward = (frame) => (held ? held.push(frame) : toServer(frame));
    const show = (frame, onward) => {
      this.sent.push(frame);
      this.up(frame, onward);
    };
    read(
      client,
      server,
      () => isAdmitted,
      (frame) => {
        if (frame.t !== 'hello') return show(frame, forward);
        const { frames, digest, ...plain } = frame;
        if (this.isPlain) return show(plain, toServer);
        held = [];
        show(frame, (hello) => queueMicrotask(() => toServer({ ...hello, frames: held.splice(0) })));
        for (const rider of frames) show(rider, forward);
      },
    );
    read(
      server,
      client,
      () => isAdmitted,
      (frame) => {
        if (frame.t !== 'admitted') return this.down(frame, toClient);
        isAdmitted = true;
        toClient(frame);
        for (const each of held.splice(0)) toServer(each);
        held = undefined;
      },
    );
  }
}

const writerOf = (socket: WebSocket) => (frame) => {
  if (socket.readyState !== WebSocket.OPEN) return;
  for (const part of splitFrame(typeof frame === 'string' ? frame : JSON.stringify(frame))) socket.send(part);
};

function read(from: WebSocket, to: WebSocket, acks: () => boolean, take: (frame) => void) {
  const joiner = new FrameJoiner(Infinity);
  const deflated = [];
  let parts = 0;
  from.on('message', (data) => {
    const isDeflated = data[0] === DEFLATED_MORE || data[0] === DEFLATED_LAST;
    if (acks() && (isDeflated || isPart(String(data))))
      from.send(JSON.stringify({ t: 'ack', parts: ++parts }));
    if (isDeflated) deflated.push(data.subarray(1));
    const text = isDeflated
      ? data[0] === DEFLATED_LAST && String(inflateSync(Buffer.concat(deflated.splice(0))))
      : joiner.push(String(data));
    const frame = text && JSON.parse(text);
    if (frame && frame.t !== 'ack') take(frame);
  });
  from.on('close', () => (to.isPaused ? to.terminate() : to.close()));
  from.on('error', () => undefined);
}
