/** Reads as much of a response as it takes to judge it. Both the page and the host do that. */
import { MAX_SAMPLE_LENGTH, type Reply } from './messages.ts';
import { parseBody } from './rules/match.ts';
import { ACTION_RESULT, ACTION_TYPE } from './rules/reply.ts';

const STREAM_TYPE = /event-stream|ndjson|jsonl|multipart/;
/** htmx, Next.js and Remix name a redirect in a header, for their scripts to follow. */
const REDIRECT_HEADERS = ['hx-redirect', 'x-action-redirect', 'x-remix-redirect'];

export function mediaType(contentType: string | null): string {
  return (contentType ?? '').replace(/;.*/s, '').trim().toLowerCase();
}

export function redirectIn(headers: Headers, url: string): string | undefined {
  const named = REDIRECT_HEADERS.map((name) => headers.get(name)).find(Boolean);
  return named ? URL.parse(named, url)?.href : undefined;
}

/** Whether `text`, the start of a body, is all that is needed. A stream may go on for minutes. */
export function isEnough(type: string, text: string): boolean {
  if (STREAM_TYPE.test(type) || text.length >= MAX_SAMPLE_LENGTH) return true;
  if (type === ACTION_TYPE) return ACTION_RESULT.test(text);
  if (/^\s*[[{]/.test(text)) return /[\]}]\s*$/.test(text) && typeof parseBody(text) === 'object';
  return /^\s*[^\s<]/.test(text);
}

/** Leaves `response` unread. Rejects if the connection ends first. */
export async function peek(response: Response): Promise<Reply> {
  const type = mediaType(response.headers.get('content-type'));
  const reader = isEnough(type, '') ? undefined : response.clone().body?.getReader();
  const decoder = new TextDecoder();
  let text = '';
  while (reader && !isEnough(type, text)) {
    const { done, value } = await reader.read();
    if (done) break;
    text += decoder.decode(value, { stream: true });
  }
  // It settles only once the other copy is done with too.
  reader?.cancel().catch(() => undefined);
  const redirectedTo = response.redirected ? response.url : redirectIn(response.headers, response.url);
  return { status: response.status, type, redirectedTo, text: text.slice(0, MAX_SAMPLE_LENGTH) };
}
