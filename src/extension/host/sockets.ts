import { ECHO_MS } from '../messages.ts';
import { parseFrame } from '../rules/match.ts';
import { findText } from '../rules/text.ts';
import type { Page } from './sender.ts';

/** A frame that carried typed text. */
export interface SentFrame {
  page: Page;
  socket: string;
  text: string;
  /** How Socket.IO's acknowledgement of it begins. */
  ack?: string;
  /** The server has said something since that may answer it. It may be called again. */
  heard(isEcho: boolean): void;
  /** Nothing came. A late `heard` takes that back. */
  silent(): void;
}

/** Listens for the server's answer to a frame. It never sends one. */
export class Sockets {
  /** In the order of sending. One that was echoed stays, since the server may speak of it again. */
  readonly #frames = new Map<SentFrame, 'waiting' | 'answered' | 'echoed'>();

  watch(frame: SentFrame): void {
    this.#frames.set(frame, 'waiting');
    // A command may have no answer at all.
    setTimeout(
      () => (frame.text.startsWith('/') ? this.#answer(frame, false) : this.#silence(frame)),
      ECHO_MS,
    );
    setTimeout(() => this.#frames.delete(frame), 4 * ECHO_MS);
  }

  /** An answer to one frame shows that those before it arrived too, and says nothing of those after it. */
  heard(page: Page, socket: string, data: string): void {
    const frames = this.#on(page, socket);
    const fields = parseFrame(data);
    const byEcho = Map.groupBy(frames, ({ ack, text }) =>
      ack && data.startsWith(ack) ? ack : findText(fields, text)?.value,
    );
    byEcho.delete(undefined);
    const echoed = [...byEcho.values()].map((alike) =>
      alike.find((frame) => this.#frames.get(frame) !== 'echoed'),
    );
    const last =
      byEcho.size > 0
        ? frames.findLastIndex((frame) => echoed.includes(frame))
        : frames.findIndex((frame) => this.#frames.get(frame) === 'waiting');
    for (const frame of frames.slice(0, last + 1)) this.#answer(frame, echoed.includes(frame));
  }

  /** Without `socket`, all of the page's. */
  closed(page: Page, socket?: string): void {
    for (const frame of this.#on(page, socket)) {
      this.#silence(frame);
      this.#frames.delete(frame);
    }
  }

  #on(page: Page, socket: string | undefined): SentFrame[] {
    return [...this.#frames.keys()].filter(
      (frame) => frame.page === page && frame.socket === (socket ?? frame.socket),
    );
  }

  #answer(frame: SentFrame, isEcho: boolean): void {
    if (!this.#frames.has(frame) || this.#frames.get(frame) === 'echoed') return;
    this.#frames.set(frame, isEcho ? 'echoed' : 'answered');
    frame.heard(isEcho);
  }

  #silence(frame: SentFrame): void {
    if (this.#frames.get(frame) === 'waiting') frame.silent();
  }
}
