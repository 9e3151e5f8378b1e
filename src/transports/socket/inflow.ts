import { DEFLATED_LAST, DEFLATED_MORE, FrameJoiner, isPart } from '../../protocol/parts.ts';

const MAX_FRAME_LENGTH = 64 * 1024 * 1024;

interface InflowEvents {
  /** At once, also for a frame that has to wait its turn. */
  part(): void;
  frame(text: string): void;
  broken(error: unknown): void;
}

/** Turns a socket's messages into the text of frames, in order. */
export class Inflow {
  readonly #events: InflowEvents;
  readonly #joiner = new FrameJoiner(MAX_FRAME_LENGTH);
  readonly #decoder = new TextDecoder();
  #inflating: { writer: WritableStreamDefaultWriter<BufferSource>; text: Promise<string> } | undefined;
  /** Present while frames wait behind a compressed one. */
  #backlog: Promise<void> | undefined;

  constructor(events: InflowEvents) {
    this.#events = events;
  }

  /** Whether a large push has begun to arrive. */
  get hasPartOfUpdates(): boolean {
    return this.#joiner.text.startsWith('{"t":"updates"');
  }

  take(data: string | ArrayBuffer): void {
    try {
      const bytes = typeof data === 'string' ? undefined : new Uint8Array(data);
      if (bytes?.[0] === DEFLATED_MORE || bytes?.[0] === DEFLATED_LAST) this.#takeDeflated(bytes);
      else this.#takeText(bytes ? this.#decoder.decode(bytes) : (data as string));
    } catch (error) {
      this.#events.broken(error);
    }
  }

  /** Runs `task` once every frame that has come whole has been passed on. */
  afterFrames(task: () => void | Promise<void>): void {
    const backlog = Promise.resolve(this.#backlog)
      .then(task)
      .catch(this.#events.broken)
      .then(() => {
        if (this.#backlog === backlog) this.#backlog = undefined;
      });
    this.#backlog = backlog;
  }

  #takeText(message: string): void {
    if (isPart(message)) this.#events.part();
    const text = this.#joiner.push(message);
    if (text && this.#backlog) this.afterFrames(() => this.#events.frame(text));
    else if (text) this.#events.frame(text);
  }

  #takeDeflated(bytes: Uint8Array<ArrayBuffer>): void {
    this.#events.part();
    if (!this.#inflating) {
      const { readable, writable } = new DecompressionStream('deflate');
      this.#inflating = { writer: writable.getWriter(), text: new Response(readable).text() };
      this.#inflating.text.catch(this.#events.broken);
    }
    const { writer, text } = this.#inflating;
    writer.write(bytes.subarray(1)).catch(this.#events.broken);
    if (bytes[0] === DEFLATED_MORE) return;
    writer.close().catch(this.#events.broken);
    this.#inflating = undefined;
    this.afterFrames(async () => this.#events.frame(await text));
  }
}
