/** Tells a request that only prepares or looks from one that sends. Both carry the same text. */
import { type Fields, leaves } from './match.ts';

/** Fields that choose the operation, where one address serves many. */
export const VERB_KEY =
  /^(operationName|_?action|op|do|event|type|_?method|cmd|command|t|next-action|x-(http-)?method(-override)?)$/;
const NOT_A_SEND =
  /^(drafts?|(auto|pre)(saves?|view|complete|drafts?)|stash(edit)?|typing|validate|spellcheck|suggest(ions?)?|search|unfurl|render|lock|heartbeat|analytics|telemetry|metrics|track|collect|beacon|logs?)$/;
const SENDS = /^(publish|send|submit)$/;
const ROUTE_KEY = /^(rest_route|route|r|path|call)$/;

/** `saveDraft`, `save_draft` and "Save draft" have the same words. */
export function namesDraft(name: string): boolean {
  const words = name
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .split(/[^a-z]+/);
  return words.some((word) => NOT_A_SEND.test(word)) && !words.some((word) => SENDS.test(word));
}

/** The words of a request that say what it does: the end of its path, and its verbs. */
export function namesOf(url: URL, { body, query }: Fields): string[] {
  const last = (path: string) => path.split('/').findLast((part) => /^\D{2}[^-]*(-[^-]*)?$/.test(part)) ?? '';
  const chosen = leaves({ body, query }).filter(
    ({ locator, key }) => /^\w+\.[^.]+$/.test(locator) && (VERB_KEY.test(key) || ROUTE_KEY.test(key)),
  );
  return [url.pathname, ...chosen.map(({ value }) => value.slice(0, 200))].map(last);
}

/** `button` is the name of a form's button, where it has several. */
export function isDraft(url: URL, fields: Fields, button = ''): boolean {
  const isFlagged = leaves({ body: fields.body, query: fields.query }).some(
    ({ locator, value }) =>
      /^\w+\.(is_?)?(draft|preview|autosave)$/i.test(locator) && /^(1|true|yes)$/.test(value),
  );
  return isFlagged || [...namesOf(url, fields), button].some(namesDraft);
}
