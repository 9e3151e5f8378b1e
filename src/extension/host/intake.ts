/** Turns a page's request into an entry, or declines it. The page is not trusted to have matched a rule. */
import { fromBase64 } from '../base64.ts';
import { hash } from '../hash.ts';
import type { PageRequest, Tokens } from '../messages.ts';
import { type Captured, DEFAULT_MAX_AGE_SECONDS } from '../payload.ts';
import { isDraft, namesDraft } from '../rules/drafts.ts';
import { isLearned } from '../rules/learn.ts';
import { type Fields, holds, isHttpRule, leaves, matchUrl, parseBody, read, widen } from '../rules/match.ts';
import type { HttpRule, Rule } from '../rules/schema.ts';
import { isSensitive, tokensIn } from '../rules/secrets.ts';
import type { Place } from './sender.ts';

/** With these, the payload stays under its limit of 1 MiB even if every character needs escaping. */
const MAX_INLINE_LENGTH = 48 * 1024;
const MAX_TEXT_LENGTH = 100 * 1024;
/** Some servers route by these, so they would take a request out of its rule. */
const REROUTING_HEADER = /^x-(original-ur[il]|rewrite-url|forwarded-.*)$/;
const OVERRIDES = ['x-http-method', 'x-http-method-override', 'x-method-override']
  .map((name) => `header.${name}`)
  .concat('query._method', 'body._method');
/** The browser lets an extension set this, and not a page. */
const EXTENSION_ONLY_HEADER = 'origin';

export interface Intake {
  payload: Captured;
  file?: Blob;
  maxAgeMs: number;
}

export interface Opened {
  url: URL;
  bytes?: Uint8Array<ArrayBuffer>;
  /** The body, with one character for each byte where it is not text. */
  raw: string;
  fields: Fields;
}

export interface Match {
  rule: HttpRule;
  fields: Fields;
  /** The rule is a wider copy of a stored one. */
  isWidened?: boolean;
}

export async function openRequest(request: Pick<PageRequest, 'url' | 'headers' | 'body'>): Promise<Opened> {
  const { url: href, body } = request;
  // The constructor refuses what is no header, and drops those that only the browser may set.
  const headers = Object.fromEntries(new Request(location.href, { headers: request.headers }).headers);
  delete headers[EXTENSION_ONLY_HEADER];
  const url = new URL(href);
  url.hash = '';
  const bytes = 'base64' in body ? fromBase64(body.base64) : undefined;
  const raw = 'text' in body ? body.text : new TextDecoder('latin1').decode(bytes);
  const type = headers['content-type'] ?? '';
  let parsed: unknown;
  if (/^multipart\/form-data/i.test(type)) {
    parsed = Object.fromEntries(
      await new Response(bytes ?? raw, { headers: { 'content-type': type } }).formData(),
    );
  } else if (!/^(image|audio|video)\//i.test(type)) {
    parsed = parseBody(bytes ? new TextDecoder().decode(bytes) : raw);
    // jQuery labels every body as a form.
    if (typeof parsed === 'string' && /urlencoded/i.test(type))
      parsed = Object.fromEntries(new URLSearchParams(parsed));
  }
  return {
    url,
    bytes,
    raw,
    fields: { body: parsed, header: headers, query: Object.fromEntries(url.searchParams) },
  };
}

/** The credentials that a request carries, but for its cookies. */
export function tokensOf({ header = {}, query = {}, body }: Fields): Tokens {
  const inBody = leaves({ body }).map(({ key, value }): [string, string] => [key, value]);
  return {
    // A short value, such as `true`, is a setting and no token.
    ...tokensIn(
      'body',
      inBody.filter(([, value]) => value.length > 3 && value !== 'true' && !/\s/.test(value)),
    ),
    ...tokensIn('query', Object.entries(query)),
    ...tokensIn('header', Object.entries(header)),
  };
}

/** A learned rule widens to an address that differs by a word, if `isTyped` says that the user's text goes there. */
export function findRule(
  rules: Rule[],
  { method, form }: PageRequest,
  { url, fields: given }: Opened,
  isTyped: (text: string | undefined) => boolean,
): Match | undefined {
  const isRerouted =
    Object.keys(given.header ?? {}).some((name) => REROUTING_HEADER.test(name)) ||
    OVERRIDES.some((locator) => !/^(post|put|patch)$/i.test(read(given, locator) ?? method));
  if (isRerouted) return undefined;

  const matchOf = (rule: HttpRule): Match | undefined => {
    const path = matchUrl(rule.url, url);
    const fields = { ...given, path };
    if (!path || !holds(fields, rule.when) || rule.has?.some((each) => read(fields, each) === undefined))
      return undefined;
    if (!rule.allowSensitive && isSensitive(new URL(rule.url).pathname, fields)) return undefined;
    const words = Object.entries(path).filter(([name]) => name.startsWith('word'));
    const mayBeDraft = isDraft(url, fields, form?.button) || words.some(([, word]) => namesDraft(word));
    return isLearned(rule) && mayBeDraft ? undefined : { rule, fields };
  };
  const candidates = rules.filter(isHttpRule).filter((rule) => rule.method === method);
  const exact = candidates.map(matchOf).find(Boolean);
  if (exact) return exact;
  for (const rule of candidates.filter(isLearned)) {
    const wider = widen(rule.url, url);
    const match = wider && isTyped(read(given, rule.text)) && matchOf({ ...rule, url: wider });
    if (match) return { ...match, isWidened: true };
  }
  return undefined;
}

export async function toIntake(
  { site, origin }: Place,
  { method, cookies, referrer, form }: PageRequest,
  { url, bytes, raw }: Opened,
  { rule, fields }: Match,
  known: Pick<Captured, 'call' | 'typed' | 'login'>,
): Promise<Intake> {
  const headers = fields.header ?? {};
  const id = read(fields, rule.id) || undefined;
  const text = read(fields, rule.text) ?? '';
  const lane = [rule.name, read(fields, rule.lane)].filter(Boolean).join(' ');
  const boundary = /boundary="?([^";]+)/i.exec(headers['content-type'] ?? '')?.[1];
  // A retry has a new boundary, and may have a new token or time. Where there is an id, it and the text decide.
  const passing = [boundary, ...Object.values(tokensOf(fields))];
  const essence = id
    ? [url.pathname, id, text]
    : [url.href, raw].map((each) => passing.reduce(without, each));
  const isInline = !bytes && raw.length <= MAX_INLINE_LENGTH;
  return {
    file: isInline ? undefined : new File([bytes ?? raw], 'request body'),
    maxAgeMs: (rule.maxAgeSeconds ?? DEFAULT_MAX_AGE_SECONDS) * 1000,
    payload: {
      ...known,
      site,
      from: origin === site ? undefined : origin,
      rule: rule.name,
      lane,
      method,
      url: url.href,
      headers,
      cookies,
      referrer: referrer?.startsWith(`${origin}/`) ? referrer.split('#')[0] : undefined,
      form,
      body: isInline ? raw : undefined,
      text: text.slice(0, MAX_TEXT_LENGTH),
      fingerprint: await hash(lane, essence),
      hasId: id !== undefined,
      // A request that lacks its id can't be known again, whatever the rule says.
      dedupWindowMs: id || rule.addIdHeader ? (rule.dedupWindowSeconds ?? 0) * 1000 : 0,
    },
  };
}

/** By the address as well, so that renaming a rule keeps its entries and narrowing it stops them. */
export function ruleOf(rules: Rule[], { rule: name, method, url }: Captured): HttpRule | undefined {
  const fitting = rules
    .filter(isHttpRule)
    .filter((rule) => rule.method === method && matchUrl(rule.url, new URL(url)));
  return fitting.find((rule) => rule.name === name) ?? fitting[0];
}

function without(text = '', part: string | undefined): string {
  return part ? text.replaceAll(part, '').replaceAll(encodeURIComponent(part), '') : text;
}
