import type { IncomingMessage, ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import type { Upload } from '@tus/server';
import parseRange from 'range-parser';
import { isListed } from '../socket/origin.ts';
import { type ByteRange, readFile } from './store.ts';
import type { Store } from './types.ts';

/** Types that no browser runs. All others, HTML, SVG and PDF among them, are only ever downloaded. */
const INLINE_TYPE = /^(image\/(png|jpeg|gif|webp|avif)|video\/(mp4|webm)|audio\/(mpeg|mp4|ogg|wav|webm))$/;

/** Lets a listed origin read the response, a refusal too. */
export function allowOrigin(
  { headers }: IncomingMessage,
  response: ServerResponse,
  origins: string[] = [],
): void {
  const { origin = '', referer = '' } = headers;
  // An <img> sends no Origin, so only its Referer tells a listed site from any other.
  const isEmbeddable = URL.canParse(referer) && isListed(new URL(referer).origin, origins);
  response.setHeader('cross-origin-resource-policy', isEmbeddable ? 'cross-origin' : 'same-site');
  response.appendHeader('vary', 'Origin');
  if (!isListed(origin, origins)) return;
  response.setHeader('access-control-allow-origin', origin);
  response.setHeader('access-control-allow-credentials', 'true');
  response.setHeader(
    'access-control-expose-headers',
    'accept-ranges, content-disposition, content-range, etag',
  );
}

export async function sendFile(
  request: IncomingMessage,
  response: ServerResponse,
  store: Store,
  upload: Upload,
): Promise<void> {
  const size = upload.offset;
  // A browser may keep the bytes, but must ask each time whether it may still show them.
  const caching = { etag: `"${upload.id}"`, 'cache-control': 'private, no-cache' };
  if (request.headers['if-none-match'] === caching.etag) return void response.writeHead(304, caching).end();

  const range = rangeOf(request, size, caching.etag);
  if (range === 'outside') return void response.writeHead(416, { 'content-range': `bytes */${size}` }).end();
  const bytes = request.method === 'HEAD' ? [] : await readFile(store, upload, range);
  response.writeHead(range ? 206 : 200, {
    ...caching,
    ...contentHeaders(upload),
    'accept-ranges': 'bytes',
    'content-length': range ? range.end - range.start + 1 : size,
    ...(range && { 'content-range': `bytes ${range.start}-${range.end}/${size}` }),
  });
  await pipeline(bytes, response);
}

/** Nothing means the whole file, which is also the answer to several ranges and to a malformed one. */
function rangeOf(
  { headers }: IncomingMessage,
  size: number,
  etag: string,
): ByteRange | 'outside' | undefined {
  if (!headers.range?.startsWith('bytes=') || (headers['if-range'] ?? etag) !== etag) return undefined;
  const ranges = parseRange(size, headers.range, { combine: true });
  if (ranges === -1) return 'outside';
  return ranges !== -2 && ranges.length === 1 ? ranges[0] : undefined;
}

function contentHeaders({ metadata }: Upload): Record<string, string> {
  const type = metadata?.filetype?.toLowerCase() ?? '';
  const inline = INLINE_TYPE.test(type);
  return {
    'content-type': inline ? type : 'application/octet-stream',
    'content-disposition': `${inline ? 'inline' : 'attachment'}; ${filenameParameters(metadata?.filename ?? '')}`,
    'content-security-policy': "sandbox; default-src 'none'; media-src 'self'",
    'x-content-type-options': 'nosniff',
  };
}

/** RFC 6266. Path separators go, as do the controls that reverse text to disguise an extension. */
function filenameParameters(wanted: string): string {
  const name = wanted.replace(/[/\\\p{Cc}\p{Bidi_Control}]/gu, '_').trim() || 'file';
  const ascii = name.replace(/[^\w .()-]/g, '_');
  const encoded = encodeURIComponent(name).replace(
    /['()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16)}`,
  );
  return `filename="${ascii}"; filename*=UTF-8''${encoded}`;
}
