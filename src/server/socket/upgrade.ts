/** Joins `ws` to a session. */
import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { type WebSocket, WebSocketServer } from 'ws';
import { MAX_FRAME_BYTES } from '../../protocol/limits.ts';
import { background } from '../timers.ts';
import type { ServerSocket, SocketHandle } from './socket.ts';

/** How long a closed socket may take to read its last frames. */
const CLOSE_GRACE_MS = 2000;

/** Browsers send no WebSocket pings, and a proxy or library one every few seconds. Unlike frames, they take no turns. */
const MAX_CONTROLS_PER_SECOND = 20;

let upgrader: WebSocketServer | undefined;

export function upgrade(
  request: IncomingMessage,
  stream: Duplex,
  head: Buffer,
  accept: (socket: ServerSocket) => SocketHandle,
): void {
  // Up to twice the limit a message is still read, so that its sender gets an error frame and not only code 1009.
  upgrader ??= new WebSocketServer({
    noServer: true,
    clientTracking: false,
    maxPayload: 2 * MAX_FRAME_BYTES,
  });
  upgrader.handleUpgrade(request, stream, head, (socket) =>
    listen(socket, stream, accept(new CorkedSocket(socket, stream))),
  );
}

/** Apart from `upgrade`, so that the listeners don't keep the request in memory. */
function listen(socket: WebSocket, stream: Duplex, handle: SocketHandle): void {
  const closed = () => handle.closed();
  let arrivingBytes = 0;
  // `ws` holds a message until it is whole, and says nothing of it.
  stream.prependListener('data', (chunk) => {
    arrivingBytes += chunk.length;
    handle.arriving(arrivingBytes);
  });
  stream.on('drain', () => handle.drained());
  socket.on('message', (data) => {
    arrivingBytes = 0;
    handle.receive(data.toString());
  });
  let controls = { since: 0, count: 0 };
  const countControl = () => {
    if (Math.abs(Date.now() - controls.since) >= 1000) controls = { since: Date.now(), count: 0 };
    if (++controls.count > MAX_CONTROLS_PER_SECOND) socket.terminate();
  };
  socket.on('ping', countControl);
  socket.on('pong', countControl);
  socket.on('close', closed);
  socket.on('error', closed);
}

export function refuseUpgrade(stream: Duplex, status: string, reason: string): void {
  const headers = `Connection: close\r\nContent-Type: text/plain\r\nContent-Length: ${Buffer.byteLength(reason)}`;
  stream.on('error', () => stream.destroy());
  stream.end(`HTTP/1.1 ${status}\r\n${headers}\r\n\r\n${reason}`, () => stream.destroy());
}

/** What is sent in one tick, such as a commit's updates and results, leaves in one system call. */
class CorkedSocket implements ServerSocket {
  readonly #socket: WebSocket;
  readonly #stream: Duplex;

  constructor(socket: WebSocket, stream: Duplex) {
    this.#socket = socket;
    this.#stream = stream;
  }

  get bufferedAmount(): number {
    return this.#socket.bufferedAmount;
  }

  send(message: string | Uint8Array, binary = false): void {
    if (!this.#stream.writableCorked) {
      this.#stream.cork();
      process.nextTick(uncork, this.#stream);
    }
    this.#socket.send(message, { binary });
  }

  sendBinary(message: string): void {
    this.send(message, true);
  }

  sendBytes(message: Uint8Array): void {
    this.send(message, true);
  }

  close(): void {
    this.#socket.close();
    background(() => this.#socket.terminate(), CLOSE_GRACE_MS);
  }

  flush(): void {
    uncork(this.#stream);
  }

  terminate(): void {
    this.#socket.terminate();
  }

  pause(): void {
    this.#socket.pause();
  }

  resume(): void {
    this.#socket.resume();
  }
}

function uncork(stream: Duplex): void {
  stream.uncork();
}
