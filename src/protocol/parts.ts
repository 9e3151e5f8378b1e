/**
 * A browser reports nothing while a WebSocket message is in transit, so a large one on a slow link
 * looks like a dead link. Large frames therefore travel in parts, and each part is a sign of life.
 */
import { TabpostError } from './errors.ts';

export const PART_LENGTH = 16 * 1024;
const MORE = '+';
const LAST = '.';
/** The first byte of a compressed frame's parts: `*`, and `!` for the last. */
export const DEFLATED_MORE = 42;
export const DEFLATED_LAST = 33;

/** The message that carries up to `length` more of a frame, and where the next begins. A short frame goes whole. */
export function nextPart(text: string, start: number, length: number): [message: string, end: number] {
  if (text.length <= PART_LENGTH) return [text, text.length];
  let end = start + length;
  // Half a surrogate pair has no UTF-8 form.
  if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end += 1;
  return [(end < text.length ? MORE : LAST) + text.slice(start, end), end];
}

export function splitFrame(text: string): string[] {
  const parts: string[] = [];
  for (let start = 0; start < text.length; ) {
    const [part, end] = nextPart(text, start, PART_LENGTH);
    parts.push(part);
    start = end;
  }
  return parts;
}

export function isPart(message: string): boolean {
  return message[0] === MORE || message[0] === LAST;
}

export class FrameJoiner {
  readonly #maxLength: number;
  #text = '';

  constructor(maxLength: number) {
    this.#maxLength = maxLength;
  }

  /** What has come of an unfinished frame. */
  get text(): string {
    return this.#text;
  }

  /** Returns the frame that this message completes, if any. */
  push(message: string): string | undefined {
    if (!isPart(message)) return message;
    const text = this.#text + message.slice(1);
    if (text.length > this.#maxLength) {
      throw new TabpostError('frame-too-large', `A frame is over the limit of ${this.#maxLength} bytes.`);
    }
    this.#text = message[0] === MORE ? text : '';
    return message[0] === LAST ? text : undefined;
  }
}
