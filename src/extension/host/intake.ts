/** Turns a page's request into an entry, or declines it. The page is not trusted to have matched a rule. */
import { MAX_NAME_LENGTH } from '../../protocol/limits.ts';
import { fromBase64 } from '../base64.ts';
import { hash } from '../hash.ts';
import type { PageRequest } from '../messages.ts';
import { type Captured, DEFAULT_MAX_AGE_SECONDS, type Route } from '../payload.ts';
import { type Fields, holds, isHttpRule, leaves, matchUrl, parseBody, read } from '../rules/match.ts';
import type { HttpRule, SiteRules } from '../rules/schema.ts';
import { isCsrfName, isSensitive } from '../rules/secrets.ts';
import type { Services } from '../services.ts';

/** With these, the payload stays under its limit of 1 MiB even if every character needs escaping. */
const MAX_INLINE_LENGTH = 48 * 1024;
const MAX_TEXT_LENGTH = 100 * 1024;
/** Some servers route by these, so they would take a request out of its rule. */
const REROUTING_HEADER =
  /^x-(http-method(-override)?|method-override|original-ur[il]|rewrite-url|forwarded-.*)$/;
/** The browser lets an extension set this, and not a page. */
const EXTENSION_ONLY_HEADER = 'origin';

export interface Intake {
  payload: Captured;
  lane: string;
  file?: Blob;
  maxAgeMs: number;
}

interface Opened {
  url: URL;
  bytes?: Uint8Array<ArrayBuffer>;
  /** The body, with one character for each byte where it is not text. */
  raw: string;
  fields: Fields;
}

export async function openRequest({ url: href, headers, body }: PageRequest): Promise<Opened> {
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

export async function admit(
  site: SiteRules,
  call: string,
  request: PageRequest,
  { cookieStamp, prepare }: Pick<Services, 'cookieStamp'> & { prepare?(route: Route): void },
): Promise<Intake | undefined> {
  const { method, cookies } = request;
  // The constructor refuses what is no header, and drops those that only the browser may set.
  const headers = Object.fromEntries(new Request(site.origin, { headers: request.headers }).headers);
  delete headers[EXTENSION_ONLY_HEADER];
  if (Object.keys(headers).some((name) => REROUTING_HEADER.test(name))) return undefined;

  const opened = await openRequest({ ...request, headers });
  const { url, bytes, raw } = opened;
  const { rule, fields } = findRule(site, method, opened) ?? {};
  if (!rule || !fields || read(fields, 'query._method') || read(fields, 'body._method')) return undefined;
  if (!rule.allowSensitive && isSensitive(new URL(rule.url).pathname, fields)) return undefined;

  const id = read(fields, rule.id) || undefined;
  const text = read(fields, rule.text) ?? '';
  const lane = [rule.name, read(fields, rule.lane)].filter(Boolean).join(' ');
  const csrf = leaves({ body: fields.body }).find(({ key, value }) => isCsrfName(key) && value)?.value;
  const boundary = /boundary="?([^";]+)/i.exec(headers['content-type'] ?? '')?.[1];
  // A retry has a new boundary, and may have a new token or time. Where there is an id, it and the text decide.
  const essence = id ? [id, text] : [url.href, [boundary, csrf].reduce(without, raw)];
  // A request that lacks its id can't be known again, whatever the rule says.
  const dedupWindowMs = id || rule.addIdHeader ? (rule.dedupWindowSeconds ?? 0) * 1000 : 0;
  const route = { site: site.origin, call, rule: rule.name, method, url: url.href, cookies, dedupWindowMs };
  prepare?.(route);
  const readAt = Date.now();
  const [fingerprint, stamp] = await Promise.all([
    hash(lane, essence),
    // It fails without the browser's leave for that host, and the page then sends for itself.
    cookieStamp(rule.url, cookies ? rule.loginCookies : []),
  ]);
  const isInline = !bytes && raw.length <= MAX_INLINE_LENGTH;
  return {
    lane: lane.slice(0, MAX_NAME_LENGTH),
    file: isInline ? undefined : new File([bytes ?? raw], 'request body'),
    maxAgeMs: (rule.maxAgeSeconds ?? DEFAULT_MAX_AGE_SECONDS) * 1000,
    payload: {
      ...route,
      headers,
      body: isInline ? raw : undefined,
      csrf: csrf ? { captured: csrf, current: csrf } : undefined,
      text: text.slice(0, MAX_TEXT_LENGTH),
      fingerprint,
      hasId: id !== undefined,
      login: { cookieStamp: stamp, readAt },
    },
  };
}

function without(text = '', part: string | undefined): string {
  return part ? text.replaceAll(part, '').replaceAll(encodeURIComponent(part), '') : text;
}

function findRule(
  { rules }: SiteRules,
  method: string,
  opened: Opened,
): { rule: HttpRule; fields: Fields } | undefined {
  for (const rule of rules.filter(isHttpRule)) {
    const path = rule.method === method ? matchUrl(rule.url, opened.url) : undefined;
    const fields = { ...opened.fields, path };
    if (path && holds(fields, rule.when)) return { rule, fields };
  }
  return undefined;
}
