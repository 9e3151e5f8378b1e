/** What a reply looks like, so that a later one can be compared with one that is known to have worked. */
import type { Reply } from '../messages.ts';
import { parseBody } from './match.ts';
import type { ReplyShape } from './schema.ts';
import { isSignInAddress } from './secrets.ts';
import { shareIn } from './text.ts';

const MAX_KEYS = 40;
const MAX_ERROR_DEPTH = 4;
const MAX_ITEMS = 50;
/** A text is there if more than this share of its telling words is. */
const MOST = 0.6;
const PAGE = /<(!doctype html|html|head|body|title)[\s>]/i;
const ERROR_KEY = /^(err|(user|field|validation)?_?errors?|err(or)?_?(no|code)|exception)$/i;
const SUCCESS_KEY = /^(ok|success(ful)?)$/i;
const VERDICT_KEY = /^(status|result|state|type)$/i;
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
    const code = typeof json.code === 'number' ? json.code : undefined;
    const verdicts = Object.entries(json).filter(([key]) => VERDICT_KEY.test(key));
    const saysYes = verdicts.some(([, value]) => /^(ok|success)$/i.test(`${value}`)) || undefined;
    return { status, type, redirects, kind: 'json', keys: keysOf(json), code, saysYes };
  }
  // A stream's first chunk may or may not have the text, so only markup counts.
  const echoes = (/html|xml/.test(type) && echoOf(reply, typed)) || undefined;
  if (!isPage(reply))
    return { status, type, redirects, kind: 'other', echoes, saysYes: YES.test(text) || undefined };
  const marks = echoes
    ? { echoes }
    : { title: titleOf(text), refills: refillsForm(text, typed) || undefined };
  return { status, type, redirects, kind: 'page', ...marks };
}

/** Whether nothing in it says that the request failed. It is all that can be known before a reply is learned. */
export function looksGood(reply: Reply): boolean {
  const { redirectedTo } = reply;
  return isOk(reply) && !(redirectedTo && isSignInAddress(new URL(redirectedTo))) && !hasError(dataIn(reply));
}

export function isLike(learned: ReplyShape, reply: Reply, typed: string): boolean {
  const shape = shapeOf(reply, typed);
  if (!looksGood(reply) || shape.kind !== learned.kind || shape.redirects !== learned.redirects) return false;
  if (learned.saysYes && !shape.saysYes) return false;
  if (shape.kind === 'json') {
    const { keys = [] } = learned;
    const shared = keys.filter((key) => shape.keys?.includes(key));
    return shape.code === learned.code && (keys.length === 0 || shared.length > keys.length / 2);
  }
  if (shape.type !== learned.type || shape.status !== learned.status) return false;
  if (learned.echoes) return echoOf(reply, typed) ?? shape.redirects === true;
  // A maintenance page is a page too, so one that doesn't show the text must be the same page as before.
  return (
    shape.kind !== 'page' ||
    shape.echoes === true ||
    (shape.title === learned.title && shape.refills === learned.refills)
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

/** The keys of the first two levels that have a value. One that may be an id or a user's word is `*`. */
function keysOf(json: Record<string, unknown>): string[] {
  const named = (value: unknown) =>
    Object.entries(isObject(value) ? value : {})
      .slice(0, MAX_ITEMS)
      .filter(([, inner]) => inner !== null)
      .map(([key, inner]) => [/^[a-z_$]{1,40}$/i.test(key) ? key : '*', inner] as const);
  const keys = named(json).flatMap(([key, value]) => [
    key,
    ...named(value).map(([inner]) => `${key}.${inner}`),
  ]);
  return [...new Set(keys)].slice(0, MAX_KEYS);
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
