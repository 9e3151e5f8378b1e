/** An HTTP response as a handler gives it, as it is stored under its key, and as it is sent. */
import type { Failure } from '../../protocol/errors.ts';
import { TabpostError } from '../../protocol/errors.ts';
import { bytesOf } from './payload.ts';

export interface HandlerResponse {
  /** 200 by default. */
  status?: number;
  headers?: Record<string, string> | Headers;
  /** Any JSON, or bytes, or text with a `content-type` of its own. */
  body?: unknown;
}

/** Ready for `response.writeHead(status, headers).end(body)` and for `new Response(body, { status, headers })`. */
export interface IdempotentResponse {
  status: number;
  headers: Record<string, string>;
  body: string | Uint8Array<ArrayBuffer> | undefined;
  /** The last update that the handler caused and the account can read. */
  at?: { stream: string; pts: number };
}

/** It has at most one of `body`, which is JSON, `text` and `base64`. */
export type StoredResponse = {
  status: number;
  headers?: Record<string, string>;
  body?: unknown;
  text?: string;
  base64?: string;
};

const BODILESS_STATUSES = [204, 205, 304];
const JSON_TYPE = /[/+]json\b/i;

/** Throws for a response that could never be sent, while its handler can still be undone. */
export async function toStored(response: HandlerResponse | Response): Promise<StoredResponse> {
  const { status = 200 } = response;
  const given = new Headers(response.headers);
  if (!Number.isInteger(status) || status < 200 || status > 599)
    throw new TabpostError('invalid-response', `A status must be from 200 to 599, but it is ${status}.`);
  if (given.getSetCookie().length > 1)
    throw new TabpostError(
      'invalid-response',
      'A stored response can set one cookie. Set others outside the handler.',
    );
  const head = { status, headers: toRecord(given) };
  if (BODILESS_STATUSES.includes(status)) return head;

  const type = given.get('content-type');
  const isJson = JSON_TYPE.test(type ?? '');
  let { body } = response;
  if (response instanceof Response)
    body = body === null ? undefined : await (isJson ? response.json() : response.arrayBuffer());
  else if (typeof body === 'string' && type !== null && !isJson) return { ...head, text: body };
  const bytes = bytesOf(body instanceof Blob ? await body.arrayBuffer() : body);
  if (bytes) return { ...head, base64: bytes.toString('base64') };
  // It is written out again, perhaps at another length.
  delete head.headers['content-length'];
  return { ...head, body };
}

export function toSent(stored: StoredResponse, added: Record<string, string> = {}): IdempotentResponse {
  const { status, body, text, base64 } = stored;
  const headers = new Headers({ ...stored.headers, ...added });
  if (body !== undefined && !headers.has('content-type')) headers.set('content-type', 'application/json');
  const content = base64 === undefined ? (text ?? JSON.stringify(body)) : Buffer.from(base64, 'base64');
  return { status, headers: toRecord(headers), body: content };
}

export function problem(status: number, { code, message }: Failure, waitMs?: number): StoredResponse {
  const headers = waitMs ? { 'retry-after': String(Math.ceil(waitMs / 1000)) } : undefined;
  return { status, headers, body: { code, message } };
}

function toRecord(headers: Headers): Record<string, string> {
  return Object.fromEntries(headers as unknown as [string, string][]);
}
