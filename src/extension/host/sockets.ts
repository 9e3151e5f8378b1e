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
  /** The server has said something since, so the link was alive. It may be called again. */
  heard(isEcho: boolean): void;
  /** Nothing came. A late `heard` takes that back. */
  silent(): void;
}

/** Listens for the server's answer to a frame. It never sends one. */
export class Sockets {
  readonly #frames = new Map<SentFrame, { isAnswered: boolean }>();

  watch(frame: SentFrame): void {
    this.#frames.set(frame, { isAnswered: false });
    // A command may have no answer at all.
    setTimeout(
      () => (frame.text.startsWith('/') ? this.#answer(frame, false) : this.#silence(frame)),
      ECHO_MS,
    );
    setTimeout(() => this.#frames.delete(frame), 4 * ECHO_MS);
  }

  heard(page: Page, socket: string, data: string): void {
    for (const frame of this.#on(page, socket)) {
      const isEcho = (!!frame.ack && data.startsWith(frame.ack)) || !!findText(parseFrame(data), frame.text);
      this.#answer(frame, isEcho);
      if (isEcho) this.#frames.delete(frame);
    }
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
    if (!this.#frames.has(frame)) return;
    this.#frames.set(frame, { isAnswered: true });
    frame.heard(isEcho);
  }

  #silence(frame: SentFrame): void {
    if (this.#frames.get(frame)?.isAnswered === false) frame.silent();
  }
}
