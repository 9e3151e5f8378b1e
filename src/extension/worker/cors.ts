/** The browser exempts an extension from CORS. A page must not gain that through it, so it is applied here. */
import type { HttpReply } from '../../transports/http/outcome.ts';
import { toBase64 } from '../base64.ts';
import type { PageResponse } from '../messages.ts';
import type { Captured, Route } from '../payload.ts';

const ALWAYS_EXPOSED = /^(cache-control|content-(language|length|type)|expires|last-modified|pragma)$/;

export function isSameOrigin({ site, url }: Route): boolean {
  return url.startsWith(`${site}/`);
}

export function allowsSite(headers: Headers, { site, cookies }: Route): boolean {
  const allowed = headers.get('access-control-allow-origin');
  if (!cookies) return allowed === site || allowed === '*';
  return allowed === site && headers.get('access-control-allow-credentials') === 'true';
}

/** As much of a reply as the page would have seen, had it made the request itself. */
export function visibleResponse(reply: HttpReply, payload: Captured): PageResponse | undefined {
  const { status, statusText, headers, bytes } = reply;
  const isOwn = isSameOrigin(payload);
  if (status === 0 || (!isOwn && !allowsSite(headers, payload))) return undefined;
  const listed = (headers.get('access-control-expose-headers') ?? '').toLowerCase().split(/\s*,\s*/);
  const showsAll = isOwn || (!payload.cookies && listed.includes('*'));
  const visible = [...headers].filter(
    ([name]) => showsAll || ALWAYS_EXPOSED.test(name) || listed.includes(name),
  );
  return { status, statusText, headers: visible, base64: toBase64(bytes) };
}
