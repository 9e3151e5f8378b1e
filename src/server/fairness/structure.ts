/** Text is cheap to parse and to hold. What costs is JSON's structure: up to 20 times its length in memory. */
import type { Failure } from '../../protocol/errors.ts';
import { MAX_PAYLOAD_BYTES } from '../../protocol/limits.ts';

/** Room for the densest payload, and for the sends that share its frame. */
export const MAX_STRUCTURE_LENGTH = 1.25 * MAX_PAYLOAD_BYTES;

export const TOO_DENSE: Failure = {
  code: 'frame-too-large',
  message: `A frame has over ${MAX_STRUCTURE_LENGTH} characters outside its strings. Split it up.`,
};

/** How much of a JSON text is not inside a string. */
export function structureLength(json: string): number {
  let length = json.length;
  for (let open = json.indexOf('"'); open !== -1; ) {
    let close = json.indexOf('"', open + 1);
    while (close !== -1 && isEscaped(json, close)) close = json.indexOf('"', close + 1);
    if (close === -1) break;
    length -= close - open - 1;
    open = json.indexOf('"', close + 1);
  }
  return length;
}

function isEscaped(json: string, index: number): boolean {
  let start = index;
  while (json[start - 1] === '\\') start -= 1;
  return (index - start) % 2 === 1;
}
