/** What an HTTP reply means for an entry. No I/O happens here. */
import { type Failure, isAuthFailure } from '../../protocol/errors.ts';
import { isObject, type Json } from '../../protocol/json.ts';
import type { Outcome } from '../../protocol/wire.ts';
import { retryAfterMs } from './retry-after.ts';

/** A response, read to its end. A redirect is never followed: it has the status 0, as browsers hide it. */
export interface HttpReply {
  status: number;
  statusText: string;
  headers: Headers;
  bytes: Uint8Array<ArrayBuffer>;
  text: string;
  /** Absent unless the body is JSON. */
  json: Json | undefined;
}

type WithoutId<Each> = Each extends unknown ? Omit<Each, 'randomId'> : never;

/** An `Outcome` without its randomId. */
export type HttpOutcome = WithoutId<Outcome>;

/**
 * These refuse a request before any handler runs. 521 to 530 are a CDN's words for a server that it could not
 * connect to. 408, 502, 503, 504, 520, 522 and 524 are not among them: each is also the answer when the server
 * took the request and then went quiet.
 */
const UNSENT_STATUSES = [407, 421, 425, 511, 521, 523, 525, 526, 530];
/**
 * The 503 pages of gateways that have not passed the request on: those of nginx and AWS, of HAProxy, and of Envoy.
 * They have other words for a server that took it.
 */
const TURNED_AWAY =
  /<h1>503 Service Temporarily Unavailable<\/h1><\/center>|No server is available to handle this request|^no healthy upstream$/;
/** The request was given up half way. 499 is how gRPC gateways and Google's APIs say that. */
const ABANDONED_STATUSES = [408, 499];
/** How servers word the 409 for a key whose first request has not finished. */
const STILL_RUNNING =
  /key[ _-]in[ _-]use|request is outstanding|still[ _-](running|being processed)|(in progress|pending) (for|with) (this|idempotency) key/i;
/** Django REST framework and FastAPI say these in a 403, where others answer 401. */
const SIGNED_OUT = ['Authentication credentials were not provided.', 'Not authenticated'];
/** How servers mark an answer that they had stored under the key. */
const REPLAY_HEADERS = ['idempotent-replayed', 'idempotency-replayed', 'x-idempotent-replayed'];
const MAX_MESSAGE_LENGTH = 300;

export const NETWORK: Failure = {
  code: 'network',
  message: 'The request failed: the server is out of reach, or CORS does not allow it.',
};
export const TIMEOUT: Failure = { code: 'timeout', message: 'The server did not answer in time.' };
const REDIRECTED: Failure = {
  code: 'redirected',
  message: 'The server answered with a redirect, perhaps to a sign-in page. Sign in again, or check the URL.',
};
const UNEXPECTED_PAGE: Failure = {
  code: 'unexpected-page',
  message: 'A web page came in place of an answer. Sign in to the network or the site, or check the URL.',
};
const INVALID_REPLY: Failure = {
  code: 'invalid-reply',
  message: 'The answer is not the JSON it claims to be.',
};

/** `body` stands in for the response's own, if that has been piped. */
export async function readReply(response: Response, body?: ReadableStream): Promise<HttpReply> {
  const { status, statusText, headers } = response;
  const bytes = new Uint8Array(await (body ? new Response(body) : response).arrayBuffer());
  const text = new TextDecoder().decode(bytes);
  return { status, statusText, headers, bytes, text, json: parseJson(text) };
}

/** `mayBeRunning` says that an earlier attempt went unanswered a moment ago, which explains any 409. */
export function httpOutcome(reply: HttpReply, mayBeRunning = false): HttpOutcome {
  const { status, headers, text } = reply;
  if (status >= 200 && status < 300) return successOutcome(reply);
  // A login page looks the same from here as a 303 after success, so nothing is known of the effect.
  if (status < 400) return { status: 'retry', error: REDIRECTED };

  const error = describeError(reply);
  if (isStored(reply) && !isAuthFailure(error)) {
    // Every repeat would get the same answer, and a handler that crashed may have done its work first.
    return status >= 500 ? { status: 'unknown', error } : { status: 'rejected', error, conclusive: true };
  }
  const waitMs = retryAfterMs(headers);
  const isUnsent = UNSENT_STATUSES.includes(status) || isTurnedAway(reply);
  if (isUnsent || isAuthFailure(error)) return { status: 'retry', error, waitMs, unsent: true };
  const isRunning = status === 409 && (mayBeRunning || waitMs !== undefined || STILL_RUNNING.test(text));
  const isTemporary = status >= 500 || ABANDONED_STATUSES.includes(status) || isRunning;
  return isTemporary ? { status: 'retry', error, waitMs } : { status: 'rejected', error };
}

/** The server is down or takes no requests for now. A 500 or 501 is its own answer to this one request. */
export function isOutage(status: number): boolean {
  return status >= 502 || status === 429;
}

/** A rate limit, or a gateway with no server to spare, has refused the request unread. */
export function isTurnedAway({ status, text }: HttpReply): boolean {
  return status === 429 || (status === 503 && TURNED_AWAY.test(text));
}

export function isSignedOut(status: number, json: Json | undefined): boolean {
  return status === 401 || (status === 403 && isObject(json) && SIGNED_OUT.includes(json.detail as string));
}

/** The server also runs a rejected request again when its generation is higher, as `sync.idempotent` does. */
export function followsGenerations({ headers }: HttpReply): boolean {
  return headers.get('tabpost-outcome') === 'stored';
}

/** Whether this is the server's record of the key, which no proxy could have made up. */
function isStored(reply: HttpReply): boolean {
  return followsGenerations(reply) || REPLAY_HEADERS.some((name) => reply.headers.get(name) === 'true');
}

function successOutcome({ headers, text, json }: HttpReply): HttpOutcome {
  if (json === undefined) {
    const type = headers.get('content-type') ?? '';
    // The type alone proves nothing: Express labels a plain "OK" as HTML.
    const page = /html/i.test(type) ? /<[a-z!]/i : /^\s*<(!doctype html|html)/i;
    if (page.test(text)) return { status: 'retry', error: UNEXPECTED_PAGE };
    if (/json/i.test(type) && /^\s*[[{]/.test(text)) return { status: 'retry', error: INVALID_REPLY };
  }
  return graphQlFailure(json) ?? { status: 'sent', result: json };
}

/** GraphQL reports errors in a 200. It leaves `data` out if nothing ran, and a field null if its resolver threw. */
function graphQlFailure(json: Json | undefined): HttpOutcome | undefined {
  if (!isObject(json)) return undefined;
  const { errors, data, extensions: _, ...others } = json;
  const [first] = Array.isArray(errors) ? errors : [];
  const message = isObject(first) && firstText(first.message);
  if (!message || Object.keys(others).length > 0) return undefined;
  const error = { code: 'graphql-error', message };
  if (data === undefined) return { status: 'rejected', error };
  const hasResult = isObject(data) ? Object.values(data).some((field) => field !== null) : data !== null;
  return hasResult ? undefined : { status: 'unknown', error };
}

/** Takes the server's own code and message from the usual JSON shapes, problem+json included. */
function describeError({ status, json }: HttpReply): Failure {
  const outer = isObject(json) ? json : {};
  const body = isObject(outer.error) ? outer.error : outer;
  const code = firstText(body.code, body.errcode) ?? `http-${status}`;
  const complaint = firstComplaint(body.errors ?? body.detail ?? body.message);
  const message = firstText(
    body.message,
    body.detail,
    complaint,
    body.title,
    body.error,
    firstComplaint(json),
  );
  // Many servers say "unauthorized" in a 403, which no fresh token would cure.
  const ownCode = code === 'unauthorized' ? `http-${status}` : code;
  return {
    code: isSignedOut(status, json) && code !== 'account-mismatch' ? 'unauthorized' : ownCode,
    message: message ?? `The server answered with status ${status}.`,
  };
}

/** A validator's errors are a list of sentences, of objects that hold one, or such a list under each field's name. */
function firstComplaint(errors: Json | undefined): string | undefined {
  const lists = isObject(errors) ? Object.entries(errors) : [['', errors] as const];
  const [field, list] = lists.find(([, value]) => Array.isArray(value)) ?? [];
  const [first] = Array.isArray(list) ? list : [];
  const text = isObject(first) ? firstText(first.message, first.msg, first.detail) : firstText(first);
  return text && field && field !== 'non_field_errors' ? `${field}: ${text}` : text;
}

function firstText(...values: unknown[]): string | undefined {
  const text = values.find((value): value is string => typeof value === 'string' && value !== '');
  return text?.slice(0, MAX_MESSAGE_LENGTH);
}

function parseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
