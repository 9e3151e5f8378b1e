/** Finds typed text again in a request, a frame or a reply, though the app has wrapped it in markup. */
import { type Fields, type Leaf, leaves } from './match.ts';
import { isCredentialName } from './secrets.ts';

export const TEXT_KEY = /(text|message|msg|body|content|comment|html|markdown|source)\]?$/i;
/** The longest words are the least likely to be there by chance. */
const TELLING_WORDS = 12;
/** A field with another name may hold this much markup for each typed character, and this much besides. */
const MARKUP = { share: 3, length: 120 };

export const squeeze = (text: string): string => text.replace(/\s+/g, ' ').trim();

function words(text: string): string[] {
  return text.toLowerCase().match(/[\p{L}\p{N}]+|\p{Extended_Pictographic}/gu) ?? [];
}

function unescapeMarkup(markup: string): string {
  const character = (code: number) => String.fromCodePoint(Math.min(code, 0x10ffff));
  return markup
    .replace(/&#(x[\da-f]+|\d+);/gi, (_, code) => character(Number(`0${code}`)))
    .replace(/\\u([\da-f]{4})/gi, (_, code) => character(Number(`0x${code}`)))
    .replace(/\\[nrt]/g, ' ');
}

function longest(all: string[]): string[] {
  return [...new Set(all)].sort((a, b) => b.length - a.length).slice(0, TELLING_WORDS);
}

/** The telling words of `typed` that `text` lacks. */
export function wordsNotIn(text: string, typed: string): string {
  const known = new Set(words(text));
  return longest(words(typed).filter((word) => !known.has(word))).join(' ');
}

/** The share of the typed text's telling words that `text` has. Nothing if it has no words. */
export function shareIn(text: string, typed: string): number | undefined {
  const telling = longest(words(typed));
  if (telling.length === 0) return undefined;
  const present = new Set([...words(text), ...words(unescapeMarkup(text))]);
  return telling.filter((word) => present.has(word)).length / telling.length;
}

export function isSameText(text: string | undefined, typed: string): boolean {
  return squeeze(text ?? '') === squeeze(typed) || (shareIn(text ?? '', typed) ?? 0) >= 0.8;
}

/** Where `fields` hold the typed text. Of two places it is the later, since a chat may send its whole history. */
export function findText({ body, query }: Fields, typed: string): Leaf | undefined {
  const all = leaves({ body, query }).filter(({ key, value }) => value !== '' && !isCredentialName(key));
  const wanted = squeeze(typed);
  const exact = all.filter(({ value }) => value.length >= wanted.length && squeeze(value) === wanted);
  if (exact.length > 0) return exact.findLast(({ key }) => TEXT_KEY.test(key)) ?? exact.at(-1);

  const named = all.filter(({ key }) => TEXT_KEY.test(key));
  const isSnug = ({ value }: Leaf) => value.length <= typed.length * MARKUP.share + MARKUP.length;
  const hasIt = ({ value }: Leaf) => value.length * 2 >= wanted.length && isSameText(value, typed);
  const whole = named.findLast(hasIt) ?? all.findLast((leaf) => isSnug(leaf) && hasIt(leaf));
  if (whole) return whole;
  // A rich editor's document has a node for each run of text.
  return isSameText(named.map(({ value }) => value).join(' '), typed) ? named[0] : undefined;
}
