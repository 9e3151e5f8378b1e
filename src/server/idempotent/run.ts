/** `Idempotency-Key` for any HTTP handler, on the same keys and transactions as the socket. */
import type { IncomingHttpHeaders } from 'node:http';
import type { Failure } from '../../protocol/errors.ts';
import { isCount, type Json } from '../../protocol/json.ts';
import type { Schema } from '../../protocol/schema.ts';
import type { Outcome } from '../../protocol/wire.ts';
import type { Engine } from '../engine.ts';
import { ACCOUNT_HEADER, ACCOUNT_MISMATCH, RATE_LIMITED, RejectError, RetryError } from '../errors.ts';
import type { Awaitable, SendContext } from '../handlers.ts';
import { checkName, scoped } from '../streams/names.ts';
import { fingerprintOf } from '../write/outcomes.ts';
import { contentOf } from './payload.ts';
import {
  type HandlerResponse,
  type IdempotentResponse,
  problem,
  type StoredResponse,
  toSent,
  toStored,
} from './response.ts';

export interface IdempotentRequest {
  /** Whom the app has authenticated. Keys are scoped to it. */
  account: string;
  /** The request's. They give the key, the generation, and the account that made the request. */
  headers?: IncomingHttpHeaders | Headers;
  /** What a repeat must match: say the method, path and body. */
  payload: unknown;
  /** For a key that is not in `Idempotency-Key`. Quoted or bare. */
  key?: string | string[] | null;
  /** For one that is not in `Tabpost-Generation`. A higher one runs again after a stored rejection. */
  generation?: number;
}

export type IdempotentHandler<S extends Schema = Schema> = (
  transaction: SendContext<S>,
) => Awaitable<HandlerResponse | Response | undefined>;

const KEY = /^[\x20-\x7e]{1,255}$/;
/** Stored, one of these would answer the very retry that it asks for. So would any from 500 up. */
const PASSING_STATUSES = [401, 408, 425, 429];
const STATUSES = new Map([
  ['forbidden', 403],
  ['not-found', 404],
  ['internal', 409],
]);
/** What a request weighs against its account's queue, besides its payload. */
const REQUEST_WEIGHT = 8192;
const OVERRUN_WAIT_MS = 1000;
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
  request: IdempotentRequest,
  handler: IdempotentHandler<S>,
): Promise<IdempotentResponse> {
  const { account, payload } = request;
  const { rates, intake, committer, monitor } = engine;
  checkName(account, 'The account');
  // With cookies, an entry that has waited may arrive with the next user's credentials.
  const author = headerOf(request, ACCOUNT_HEADER);
  if (author !== undefined && author !== encodeURIComponent(account))
    return toSent(problem(401, ACCOUNT_MISMATCH));
  const randomId = parseKey(request.key ?? headerOf(request, 'idempotency-key'));
  if (randomId === undefined) return toSent(problem(400, BAD_KEY));
  if (intake.isOverrun(account)) return toSent(problem(429, RATE_LIMITED, OVERRUN_WAIT_MS));
  const { granted, waitMs } = rates.sends.take(account);
  if (!granted) return toSent(problem(429, RATE_LIMITED, waitMs));

  const generation = generationOf(request);
  const reading = contentOf(payload);
  const content = reading instanceof Promise ? await reading : reading;
  /** The handler's own response, if its last run refused. */
  let refusal: StoredResponse | undefined;
  const run = async (step: SendContext<S>) => {
    refusal = undefined;
    const response = await respond(handler, step);
    if (response.status < 400) return response;
    refusal = response;
    throw errorOf(response);
  };
  intake.weigh(account, content.length + REQUEST_WEIGHT);
  const [outcome, isReused] = await new Promise<[Outcome, boolean]>((resolve) => {
    committer.submit({
      account,
      attempt: { randomId, generation },
      id: scoped(account, randomId),
      // Marked, so that a send over the socket with the same key never passes for this request.
      fingerprint: `http ${fingerprintOf(content)}`,
      size: content.length,
      run,
      confirmWith: (response) => (response as StoredResponse).body,
      refusalOf: () => refusal as Json | undefined,
      settle: (...verdict) => resolve(verdict),
    });
  });
  intake.weigh(account, -content.length - REQUEST_WEIGHT);
  monitor.outcome({ account, payload, outcome });
  if (isReused) return toSent(problem(422, REUSED));
  return toResponse(outcome, refusal, generation !== undefined);
}

function headerOf({ headers }: IdempotentRequest, name: string): string | string[] | undefined {
  if (typeof headers?.get === 'function') return headers.get(name) ?? undefined;
  return (headers as IncomingHttpHeaders | undefined)?.[name];
}

/** Nothing, if the app has passed nothing that could raise it. */
function generationOf(request: IdempotentRequest): number | undefined {
  const generation = Number(request.generation ?? headerOf(request, 'tabpost-generation'));
  return isCount(generation) ? generation : undefined;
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

async function respond<S extends Schema>(
  handler: IdempotentHandler<S>,
  step: SendContext<S>,
): Promise<StoredResponse> {
  try {
    return await toStored((await handler(step)) ?? {});
  } catch (error) {
    if (error instanceof RejectError && error.code === 'unauthorized') return problem(401, error);
    throw error;
  }
}

/** What undoes a handler that answered with an error. */
function errorOf({ status }: StoredResponse): Error {
  const Refusal = status >= 500 || PASSING_STATUSES.includes(status) ? RetryError : RejectError;
  return new Refusal(`http-${status}`, `The handler answered with status ${status}.`);
}

function toResponse(
  outcome: Outcome,
  refusal: StoredResponse | undefined,
  hasGenerations: boolean,
): IdempotentResponse {
  if (outcome.status === 'retry' || outcome.status === 'unknown') {
    const { error } = outcome;
    if (refusal && error.code === `http-${refusal.status}`) return toSent(refusal);
    const waitMs = outcome.status === 'retry' ? outcome.waitMs : undefined;
    return toSent(problem(error.code === 'rate-limited' ? 429 : 503, error, waitMs));
  }
  const { result, repeat } = outcome as { result?: StoredResponse; repeat?: boolean };
  const outcomeHeaders: Record<string, string> = repeat ? { 'idempotent-replayed': 'true' } : {};
  if (outcome.status === 'sent')
    return { ...toSent(result as StoredResponse, outcomeHeaders), at: outcome.at };
  // This header promises that a higher generation runs again. Without it, the user's retry gets a new key.
  if (hasGenerations) outcomeHeaders['tabpost-outcome'] = 'stored';
  return toSent(
    result ?? rejection(outcome.status === 'rejected' ? outcome.error : undefined),
    outcomeHeaders,
  );
}

/** Never a 5xx, which would be retried for ever. */
function rejection(error: Failure | undefined): StoredResponse {
  if (!error) return problem(409, CANCELLED);
  return problem(STATUSES.get(error.code) ?? 400, error);
}
