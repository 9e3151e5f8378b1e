import { type Failure, toFailure } from '../../protocol/errors.ts';
import { MAX_FRAME_BYTES } from '../../protocol/limits.ts';
import { parseClientFrame } from '../../protocol/parse-client-frame.ts';
import { FrameJoiner, splitFrame } from '../../protocol/parts.ts';
import type { ClientFrame, ServerFrame } from '../../protocol/wire.ts';
import { background, type Timer } from '../timers.ts';

const ALIVE_MS = 1500;
const SILENCE_MS = 90_000;
/** A socket is not read while its unanswered frames weigh more than this. */
const MAX_PENDING_BYTES = 8 * 1024 * 1024;
const SLOW_READER = {
  code: 'slow-reader',
  message: 'This socket fell too far behind. Reconnect to catch up.',
};
const SILENT = { code: 'unavailable', message: `Nothing arrived for ${SILENCE_MS / 1000} s. Reconnect.` };

/** What the server needs of a socket. A `ws` WebSocket fits. */
export interface ServerSocket {
  send(message: string): void;
  /** Sends the text's UTF-8 as a binary message, for a client that has asked for that. */
  sendBinary?(message: string): void;
  close(): void;
  readonly bufferedAmount?: number;
  pause?(): void;
  resume?(): void;
}

export interface LinkListener {
  frame(frame: ClientFrame, size: number): void;
  ended(code: string): void;
}

/** Frames over one socket: parts, signs of life, the pong barrier and backpressure in both directions. */
export class Link {
  /** The client's hello has asked for binary parts. */
  prefersBinary = false;
  readonly #socket: ServerSocket;
  readonly #listener: LinkListener;
  readonly #maxBufferedBytes: number;
  readonly #joiner = new FrameJoiner(MAX_FRAME_BYTES);
  /** Settles when every frame so far has been answered. */
  #answered: Promise<unknown> | undefined;
  #pendingBytes = 0;
  #isPaused = false;
  #isJoining = false;
  #heardAt = Date.now();
  #aliveTimer: Timer | undefined;
  #silenceTimer: Timer;
  #isOpen = true;

  constructor(socket: ServerSocket, listener: LinkListener, maxBufferedBytes: number) {
    this.#socket = socket;
    this.#listener = listener;
    this.#maxBufferedBytes = maxBufferedBytes;
    this.#silenceTimer = background(() => this.#checkSilence(), SILENCE_MS);
  }

  get isOpen(): boolean {
    return this.#isOpen;
  }

  receive(message: string): void {
    if (!this.#isOpen) return;
    this.#heardAt = Date.now();
    let text: string | undefined;
    let frame: ClientFrame | undefined;
    try {
      text = this.#joiner.push(message);
      if (text !== undefined) frame = parseClientFrame(text);
    } catch (error) {
      this.fail(toFailure(error, 'invalid-frame'));
      return;
    }
    this.#isJoining = text === undefined;
    if (frame) this.#listener.frame(frame, text?.length ?? 0);
    else this.#keepAlive();
  }

  /** Counts `work` as unanswered until it resolves. It must not reject. */
  track(work: Promise<unknown>, weight: number): void {
    this.#weigh(weight);
    this.#keepAlive();
    const before = this.#answered;
    this.#answered = work.then(() => {
      this.#weigh(-weight);
      return before;
    });
  }

  /** Resolves after the work tracked so far. */
  async answered(): Promise<void> {
    await this.#answered;
  }

  send(frame: ServerFrame): void {
    this.sendText(JSON.stringify(frame));
  }

  sendText(text: string, isFastLink?: boolean): void {
    this.sendParts(splitFrame(text, isFastLink));
  }

  sendParts(parts: string[]): void {
    if ((this.#socket.bufferedAmount ?? 0) > this.#maxBufferedBytes) this.fail(SLOW_READER);
    else for (const part of parts) this.#write(part, this.prefersBinary && parts.length > 1);
  }

  fail({ code, message }: Failure, waitMs?: number): void {
    if (!this.#isOpen) return;
    this.#write(JSON.stringify({ t: 'error', error: { code, message }, waitMs } satisfies ServerFrame));
    this.end(code);
    // A paused socket would never read the peer's half of the close.
    if (this.#isPaused) this.#socket.resume?.();
    this.#socket.close();
  }

  end(code: string): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    clearTimeout(this.#aliveTimer);
    clearTimeout(this.#silenceTimer);
    this.#listener.ended(code);
  }

  #write(message: string, binary = false): void {
    try {
      if (!this.#isOpen) return;
      if (binary && this.#socket.sendBinary) this.#socket.sendBinary(message);
      else this.#socket.send(message);
    } catch {
      // Some sockets throw once closed. That must not reach a commit's other recipients.
      this.end('closed');
    }
  }

  #weigh(bytes: number): void {
    this.#pendingBytes += bytes;
    const shouldPause = this.#pendingBytes > MAX_PENDING_BYTES;
    if (!this.#isOpen || shouldPause === this.#isPaused) return;
    this.#isPaused = shouldPause;
    if (shouldPause) this.#socket.pause?.();
    else this.#socket.resume?.();
  }

  #keepAlive(): void {
    if (!this.#isOpen) return;
    this.#aliveTimer ??= background(() => {
      this.#aliveTimer = undefined;
      if (this.#pendingBytes === 0 && !this.#isJoining) return;
      this.send({ t: 'alive' });
      this.#keepAlive();
    }, ALIVE_MS);
  }

  #checkSilence(): void {
    // Silence is not the client's doing while the server isn't reading.
    const silentMs = this.#isPaused ? 0 : Math.max(0, Date.now() - this.#heardAt);
    if (silentMs >= SILENCE_MS) this.fail(SILENT);
    else this.#silenceTimer = background(() => this.#checkSilence(), SILENCE_MS - silentMs);
  }
}
