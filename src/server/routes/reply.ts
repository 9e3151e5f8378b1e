import { PassThrough, type Transform } from 'node:stream';
import { constants, createGzip } from 'node:zlib';
import type { ServerSocket } from '../socket/socket.ts';
import { background } from '../timers.ts';

/** How long a closed reply may take to read its last frames. */
const CLOSE_GRACE_MS = 2000;
const GZIP = { level: 4, flush: constants.Z_SYNC_FLUSH, chunkSize: 32 * 1024 };

/** A response's body as a session's socket: one Server-Sent Event for each frame. */
export class EventReply implements ServerSocket {
  readonly body: Transform;
  readonly compresses: boolean;
  /** Sees each frame as it is sent. */
  onFrame: ((text: string) => void) | undefined;
  #unwritten = '';
  #resumed: Promise<void> | undefined;
  #resume: (() => void) | undefined;

  constructor(isCompressed: boolean) {
    this.compresses = isCompressed;
    this.body = isCompressed ? createGzip(GZIP) : new PassThrough();
  }

  get isOpen(): boolean {
    return this.body.writable;
  }

  get bufferedAmount(): number {
    return this.#unwritten.length + this.body.writableLength + this.body.readableLength;
  }

  /** Present while the account has too much unanswered. */
  get resumed(): Promise<void> | undefined {
    return this.#resumed;
  }

  /** What is sent in one tick leaves in one chunk. */
  send(text: string): void {
    if (!this.#unwritten) queueMicrotask(() => this.flush());
    this.#unwritten += `data: ${text}\n\n`;
    this.onFrame?.(text);
  }

  flush(): void {
    const text = this.#unwritten;
    this.#unwritten = '';
    if (text && this.isOpen) this.body.write(text);
  }

  /** The client may read the rest at its own pace. Until it has, the session counts against the limits. */
  end(): void {
    this.flush();
    if (this.isOpen) this.body.end();
  }

  close(): void {
    this.end();
    background(() => this.terminate(), CLOSE_GRACE_MS);
  }

  terminate(): void {
    this.body.destroy();
  }

  pause(): void {
    this.#resumed ??= new Promise((resolve) => {
      this.#resume = resolve;
    });
  }

  resume(): void {
    this.#resume?.();
    this.#resumed = this.#resume = undefined;
  }
}
