/** What a reply looks like, so that a later one can be compared with one that is known to have worked. */
import type { Reply } from '../messages.ts';
import { parseBody } from './match.ts';
import type { ReplyShape } from './schema.ts';
import { isSignInAddress } from './secrets.ts';
import { shareIn } from './text.ts';

const MAX_KEYS = 40;
const MAX_ERROR_DEPTH = 4;
const MAX_DEPTH = 5;
const MAX_ITEMS = 50;
/** A text is there if more than this share of its telling words is. */
const MOST = 0.6;
const PAGE = /<(!doctype html|html|head|body|title)[\s>]/i;
const ERROR_KEY = /^(err|(user|field|validation)?_?errors?|err(or)?_?(no|code)|exception)$/i;
const SUCCESS_KEY = /^(ok|success(ful)?)$/i;
const VERDICT_KEY = /^(status|result|state|type)$/i;
const ENVELOPE_KEY = /^(stat(us|e)?|result|code|success|ok|ret|__typename)$/i;
const FAILURE = /^(error|fail(ed|ure)?|invalid|denied|rejected|maintenance)$/i;
/** All that a terse server says: nothing, a word, or the new id. */
const YES = /^\s*"?(ok|success|done|saved|sent|true|[1-9]\d*)?"?\s*$/i;

/** A React server action answers in rows, and one of them has what it returned. */
export const ACTION_TYPE = 'text/x-component';
export const ACTION_RESULT = /^1:(.*)\n/m;

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null;

export function isOk({ status, redirectedTo }: Reply): boolean {
  return (status >= 200 && status < 300) || (status === 303 && redirectedTo !== undefined);
}

function dataIn({ type, text }: Reply): unknown {
  return parseBody(type === ACTION_TYPE ? (ACTION_RESULT.exec(text)?.[1] ?? text) : text);
}

export function isPage({ type, text }: Reply): boolean {
  return !/json|event-stream/.test(type) && /^\s*</.test(text) && PAGE.test(text);
}

/** `typed` is the text that was sent. */
export function shapeOf(reply: Reply, typed: string): ReplyShape {
  const { status, type, redirectedTo, text } = reply;
  const json = dataIn(reply);
  const redirects = redirectedTo !== undefined || undefined;
  if (isObject(json)) {
    return { status, type, redirects, kind: 'json', keys: keysOf(json), verdicts: verdictsIn(json, typed) };
  }
  // A stream's first chunk may or may not have the text, so only markup counts.
  const isMarkup = /html|xml/.test(type);
  const echoes = (isMarkup && echoOf(reply, typed)) || undefined;
  if (!isPage(reply)) {
    const title = isMarkup && !echoes ? /^\s*<[a-z][\w-]{0,40}/i.exec(text)?.[0].trim() : undefined;
    return { status, type, redirects, kind: 'other', echoes, title, saysYes: YES.test(text) || undefined };
  }
  const refills = (!echoes && refillsForm(text, typed)) || undefined;
  const asksPassword = /<input\b[^<>]*type=["']?password/i.test(text) || undefined;
  return { status, type, redirects, kind: 'page', echoes, title: titleOf(text), refills, asksPassword };
}

/** Whether nothing in it says that the request failed. It is all that can be known before a reply is learned. */
export function looksGood(reply: Reply): boolean {
  const { redirectedTo } = reply;
  return isOk(reply) && !(redirectedTo && isSignInAddress(new URL(redirectedTo))) && !hasError(dataIn(reply));
}

export function isLike(learned: ReplyShape, reply: Reply, typed: string): boolean {
  const shape = shapeOf(reply, typed);
  if (!looksGood(reply) || shape.kind !== learned.kind || shape.redirects !== learned.redirects) return false;
  const json = dataIn(reply);
  if (isObject(json)) {
    const { keys = [], verdicts = [] } = learned;
    const present = new Set(entriesOf(json, MAX_DEPTH).map(({ path }) => path));
    const isAlike = keys.length === 0 || keys.filter((key) => present.has(key)).length > keys.length / 2;
    const given = verdictsIn(json, '') ?? [];
    return isAlike && verdicts.every((verdict) => given.includes(verdict));
  }
  if (shape.type !== learned.type || shape.status !== learned.status) return false;
  if (learned.saysYes && !shape.saysYes) return false;
  // Any page may have one word by chance.
  if (shape.echoes)
    return (
      shape.kind !== 'page' || !!shape.redirects || /\S\s+\S/.test(typed) || shape.title === learned.title
    );
  if (learned.echoes) return echoOf(reply, typed) === undefined && shape.redirects === true;
  // A maintenance page is a page too, so one that doesn't show the text must be the same page as before.
  return (
    shape.title === learned.title &&
    shape.refills === learned.refills &&
    shape.asksPassword === learned.asksPassword
  );
}

/** The first reason that a JSON reply gives for a failure. */
export function reasonIn({ text }: Reply): string | undefined {
  return /"(?:errmsg|error|message)"\s*:\s*"([^"\\]{1,300})"/.exec(text)?.[1];
}

/** A page that shows its form again has the text in a field, which is no sign that it was taken. */
function echoOf({ text }: Reply, typed: string): boolean | undefined {
  const shown = text
    .replaceAll('<![CDATA[', ' ')
    .replace(/<(textarea|style)\b.*?(<\/\1>|$)/gis, ' ')
    .replace(/<[^<>]*>/g, ' ');
  const share = shareIn(shown, typed);
  return share === undefined ? undefined : share > MOST;
}

/** Many sites answer a refusal with the same redirect as a success, and put the text back in its field. */
function refillsForm(page: string, typed: string): boolean {
  const fields = page.match(/<textarea\b.*?(<\/textarea>|$)|<input\b[^<>]*>/gis) ?? [];
  return (shareIn(fields.join(' '), typed) ?? 0) > MOST;
}

function titleOf(page: string): string {
  return /<title[^<>]*>([^<]{0,200})/i.exec(page)?.[1]?.trim() ?? '';
}

/** All that has a value, shallowest first. A key that may be an id or a user's word is `*`. */
function entriesOf(
  json: unknown,
  depth: number,
  prefix = '',
): { path: string; key: string; value: unknown }[] {
  if (!isObject(json) || depth === 0) return [];
  const own = Object.entries(json)
    .slice(0, MAX_ITEMS)
    .filter(([, value]) => value !== null)
    .map(([key, value]) => ({ path: prefix + (/^[a-z_$]{1,30}$/i.test(key) ? key : '*'), key, value }));
  return [...own, ...own.flatMap(({ path, value }) => entriesOf(value, depth - 1, `${path}.`))];
}

/** How many levels only wrap the next, as GraphQL's `data` and its field do. */
function wrappersOf(json: Record<string, unknown>): number {
  const [only, ...others] = Object.values(json);
  return isObject(only) && others.length === 0 ? Math.min(1 + wrappersOf(only), MAX_DEPTH - 2) : 0;
}

/** The keys of the first two levels inside the wrappers. */
function keysOf(json: Record<string, unknown>): string[] {
  const wrappers = wrappersOf(json);
  const paths = [...new Set(entriesOf(json, wrappers + 2).map(({ path }) => path))];
  return paths.slice(paths.length > wrappers ? wrappers : 0).slice(0, MAX_KEYS);
}

/** What an envelope says of the outcome, such as `status=1`. A `result` may also be an id, or the text. */
function verdictsIn(json: Record<string, unknown>, typed: string): string[] | undefined {
  const verdicts = entriesOf(json, wrappersOf(json) + 1).flatMap(({ path, key, value }) => {
    const word = key === 'result' && typeof value === 'number' ? value > 0 : value;
    const isWord = !isObject(word) && /^([a-z_]{1,30}|-?\d{1,6})$/i.test(`${word}`) && word !== typed;
    return ENVELOPE_KEY.test(key) && isWord ? `${path}=${word}` : [];
  });
  return verdicts.length > 0 ? verdicts.slice(0, MAX_KEYS) : undefined;
}

function hasError(value: unknown, depth = 0): boolean {
  if (!isObject(value) || depth >= MAX_ERROR_DEPTH) return false;
  return Object.entries(value)
    .slice(0, MAX_ITEMS)
    .some(([key, inner]) => {
      if (ERROR_KEY.test(key))
        return isObject(inner) ? Object.keys(inner).length > 0 : !!inner && inner !== '0';
      if (SUCCESS_KEY.test(key)) return inner === false;
      return (VERDICT_KEY.test(key) && FAILURE.test(`${inner}`)) || hasError(inner, depth + 1);
    });
}
