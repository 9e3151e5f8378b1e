/**
 * A browser reports nothing while a WebSocket message is in transit, so a large one on a slow link
 * looks like a dead link. Large frames therefore travel in parts, and each part is a sign of life.
 */
import { TabpostError } from './errors.ts';

const PART_LENGTH = 16 * 1024;
const FAST_PART_LENGTH = 256 * 1024;
const MORE = '+';
const LAST = '.';

export function splitFrame(text: string, isFastLink = false): string[] {
  const length = isFastLink ? FAST_PART_LENGTH : PART_LENGTH;
  if (text.length <= length) return [text];
  const parts: string[] = [];
  for (let start = 0; start < text.length; ) {
    let end = start + length;
    // Half a surrogate pair has no UTF-8 form.
    if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end += 1;
    parts.push((end < text.length ? MORE : LAST) + text.slice(start, end));
    start = end;
  }
  return parts;
}

export class FrameJoiner {
  readonly #maxLength: number;
  #text = '';

  constructor(maxLength: number) {
    this.#maxLength = maxLength;
  }

  /** Returns the frame that this message completes, if any. */
  push(message: string): string | undefined {
    if (message[0] !== MORE && message[0] !== LAST) return message;
    const text = this.#text + message.slice(1);
    if (text.length > this.#maxLength) {
      throw new TabpostError('frame-too-large', `A frame is over the limit of ${this.#maxLength} bytes.`);
    }
    this.#text = message[0] === MORE ? text : '';
    return message[0] === LAST ? text : undefined;
  }
}
