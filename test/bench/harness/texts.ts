import { randomBytes, randomInt } from 'node:crypto';

const MESSAGE_BYTES = 200;

/** Random, so that neither IndexedDB nor a socket gains by compressing them. */
export function makeTexts(count: number, bytes = MESSAGE_BYTES) {
  return Array.from({ length: count }, () => randomBytes(bytes).toString('base64url').slice(0, bytes));
}

const WORDS =
  `the of and to in is you that it he was for on are as with his they at be this have from or one had by word but not
  what all were we when your can said there use an each which she do how their if will up other about out many then them these so some
  her would make like him into time has look two more write go see number no way could people my than first water been call who oil
  its now find long down day did get come made may part meeting tomorrow deploy review thanks please lunch ticket broken`.split(
    /\s+/,
  );

/** 50 characters each, of common words drawn at random. */
export function makeSentences(count: number) {
  const sentence = () =>
    Array.from({ length: 25 }, () => WORDS[randomInt(WORDS.length)])
      .join(' ')
      .slice(0, 50);
  return Array.from({ length: count }, sentence);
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
