/** The browser exempts an extension from CORS. A page must not gain that through it, so it is applied here. */
import { toBase64 } from '../base64.ts';
import type { PageResponse } from '../messages.ts';
import type { Captured } from '../payload.ts';

const ALWAYS_EXPOSED = /^(cache-control|content-(language|length|type)|expires|last-modified|pragma)$/;

const SIMPLE_TYPE = /^(text\/plain|multipart\/form-data|application\/x-www-form-urlencoded)\b/i;

function isSameOrigin({ site, from = site, url }: Captured): boolean {
  return url.startsWith(`${from}/`);
}

export function needsPreflight(payload: Captured): boolean {
  const isSimple = Object.entries(payload.headers).every(
    ([name, value]) => name === 'accept' || (name === 'content-type' && SIMPLE_TYPE.test(value)),
  );
  return (
    !isSameOrigin(payload) && !(isSimple && payload.method === 'POST' && (!payload.cookies || payload.form))
  );
}

export function allowsSite(headers: Headers, { site: top, from: site = top, cookies }: Captured): boolean {
  const allowed = headers.get('access-control-allow-origin');
  if (!cookies) return allowed === site || allowed === '*';
  return allowed === site && headers.get('access-control-allow-credentials') === 'true';
}

/** As much of a reply as the page would have seen, had it made the request itself. */
export function visibleResponse(
  response: Response,
  bytes: Uint8Array,
  payload: Captured,
): PageResponse | undefined {
  const { status, statusText, headers, url, redirected } = response;
  const isOwn = isSameOrigin({ ...payload, url });
  if (!isOwn && !allowsSite(headers, payload)) return undefined;
  const listed = (headers.get('access-control-expose-headers') ?? '').toLowerCase().split(/\s*,\s*/);
  const showsAll = isOwn || (!payload.cookies && listed.includes('*'));
  const visible = [...headers].filter(
    ([name]) => showsAll || ALWAYS_EXPOSED.test(name) || listed.includes(name),
  );
  return {
    status,
    statusText,
    headers: visible,
    redirectedTo: redirected ? url : undefined,
    base64: toBase64(bytes),
  };
}
