/** `Idempotency-Key` for any HTTP handler, on the same keys and transactions as the socket. */
import type { Failure } from '../protocol/errors.ts';
import type { Schema } from '../protocol/schema.ts';
import type { Outcome } from '../protocol/wire.ts';
import type { Engine } from './engine.ts';
import { RATE_LIMITED, RetryError } from './errors.ts';
import type { Awaitable, SendContext } from './handlers.ts';
import { checkName, scoped } from './streams/names.ts';
import { fingerprintOf } from './write/outcomes.ts';

export interface IdempotentRequest {
  /** Whom the app has authenticated. Keys are scoped to it. */
  account: string;
  /** The `Idempotency-Key` header as it came, quoted or bare. */
  key: string | string[] | null | undefined;
  /** What a repeat must match, as JSON or bytes: say the method, path and body. */
  payload: unknown;
  /** A higher one runs again after a stored rejection. */
  generation?: number;
}

export interface HandlerResponse {
  /** 200 by default. */
  status?: number;
  headers?: Record<string, string>;
  /** Any JSON. */
  body?: unknown;
}

/** Ready for `response.writeHead(status, headers).end(body)`. */
export interface IdempotentResponse {
  status: number;
  headers: Record<string, string>;
  body: string | undefined;
  /** The last update that the handler caused and the account can read. */
  at?: { stream: string; pts: number };
}

export type IdempotentHandler<S extends Schema = Schema> = (
  transaction: SendContext<S>,
) => Awaitable<HandlerResponse | undefined>;

const KEY = /^[\x20-\x7e]{1,255}$/;
const BAD_KEY = {
  code: 'invalid-key',
  message: 'Send one Idempotency-Key header of 1 to 255 ASCII characters.',
};
const REUSED = {
  code: 'key-reused',
  message: 'This Idempotency-Key was used for another request. Use a new key.',
};
const CANCELLED = { code: 'cancelled', message: 'The send with this key was cancelled.' };

export async function runIdempotent<S extends Schema>(
  engine: Engine,
  { account, key, payload, generation }: IdempotentRequest,
  handler: IdempotentHandler<S>,
): Promise<IdempotentResponse> {
  checkName(account, 'The account');
  const randomId = parseKey(key);
  if (randomId === undefined) return problem(400, BAD_KEY);
  const { granted, waitMs } = engine.rates.sends.take(account);
  if (!granted) return problem(429, RATE_LIMITED, waitMs);

  const content = payload instanceof Uint8Array ? payload : JSON.stringify(payload ?? null);
  const [outcome, isReused] = await new Promise<[Outcome, boolean]>((resolve) => {
    engine.committer.submit({
      account,
      attempt: { randomId, generation },
      id: scoped(account, randomId),
      // Marked, so that a send over the socket with the same key never passes for this request.
      fingerprint: `http ${fingerprintOf(content)}`,
      size: content.length,
      run: async (step) => keepIfFinal((await handler(step)) ?? {}),
      confirmWith: (response) => (response as HandlerResponse).body,
      settle: (...verdict) => resolve(verdict),
    });
  });
  engine.monitor.outcome({ account, payload, outcome });
  return isReused ? problem(422, REUSED) : toResponse(outcome);
}

function parseKey(header: IdempotentRequest['key']): string | undefined {
  const [text, second] = [header].flat();
  if (typeof text !== 'string' || second !== undefined) return undefined;
  const trimmed = text.trim();
  const key = trimmed.startsWith('"')
    ? /^"((?:[^"\\]|\\.)*)"$/.exec(trimmed)?.[1]?.replace(/\\(.)/g, '$1')
    : trimmed;
  return key !== undefined && KEY.test(key) ? key : undefined;
}

/** A stored "try again" would answer every retry, so such a status undoes the handler and stores nothing. */
function keepIfFinal({ status = 200, headers, body }: HandlerResponse): HandlerResponse {
  // This throws for a header that could never be sent, while the handler can still be undone.
  const checked = new Headers(headers);
  if (status < 500 && ![408, 425, 429].includes(status)) return { status, headers, body };
  const waitMs = Number(checked.get('retry-after')) * 1000 || undefined;
  throw new RetryError(status === 429 ? 'rate-limited' : 'unavailable', 'Try again shortly.', { waitMs });
}

function toResponse(outcome: Outcome): IdempotentResponse {
  switch (outcome.status) {
    case 'sent': {
      const { status = 200, headers, body } = outcome.result as HandlerResponse;
      const replayed = outcome.repeat ? { 'idempotent-replayed': 'true' } : undefined;
      return { ...json(status, { ...headers, ...replayed }, body), at: outcome.at };
    }
    case 'rejected':
      // A 5xx would be retried for ever, and this answer is final.
      return problem(outcome.error.code === 'internal' ? 409 : statusOf(outcome.error, 400), outcome.error);
    case 'retry':
      return problem(outcome.error.code === 'rate-limited' ? 429 : 503, outcome.error, outcome.waitMs);
    case 'unknown':
      return problem(503, outcome.error);
    case 'cancelled':
      return problem(409, CANCELLED);
  }
}

function statusOf({ code }: Failure, otherwise: number): number {
  return code === 'forbidden' ? 403 : code === 'not-found' ? 404 : otherwise;
}

function problem(status: number, error: Failure, waitMs?: number): IdempotentResponse {
  return json(status, waitMs ? { 'retry-after': String(Math.ceil(waitMs / 1000)) } : {}, error);
}

function json(status: number, given: Record<string, string>, body: unknown): IdempotentResponse {
  const headers = new Headers(given);
  if (body !== undefined && !headers.has('content-type')) headers.set('content-type', 'application/json');
  return {
    status,
    headers: Object.fromEntries(headers as unknown as [string, string][]),
    body: JSON.stringify(body),
  };
}
