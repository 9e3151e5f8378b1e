import { randomBytes } from 'node:crypto';

const MESSAGE_BYTES = 200;

/** Random, so that neither IndexedDB nor a socket gains by compressing them. */
export function makeTexts(count: number, bytes = MESSAGE_BYTES) {
  return Array.from({ length: count }, () => randomBytes(bytes).toString('base64url').slice(0, bytes));
}

/** A broken run must not pass for a fast one. */
export function assertSameTexts(where: string, found: string[], expected: string[]) {
  const index = expected.findIndex((text, i) => found[i] !== text);
  if (index < 0 && found.length === expected.length) return;
  throw new Error(
    `${where} has ${found.length} messages where ${expected.length} were sent. ` +
      `The first wrong one is number ${(index < 0 ? expected.length : index) + 1}.`,
  );
}
