/** Two kinds of refusal that say nothing against the entry, so that it is tried again. No I/O happens here. */
import type { Failure } from '../../protocol/errors.ts';
import type { Attempt } from '../../protocol/wire.ts';
import { followsGenerations, type HttpOutcome, type HttpReply } from './outcome.ts';

/** What the routers of Express, Fastify, Laravel, Matrix servers and their like say when no route matches. */
const NO_ROUTE = /Cannot [A-Z]+ \/|\b[Rr]oute\b|Unrecognized request/;
/** A body that holds no more than the status: nothing, a web server's page, or "Not Found". */
const BARE_TEXT = /^\s*($|<|(404 )?(page )?not found\.?\s*$)/i;
/** With a full stop, it is the word of a Django REST framework handler. */
const BARE_MESSAGE = /^not found$|status 404/i;

const KEY_SPENT: Failure = {
  code: 'key-spent',
  message: 'The server may have repeated its earlier refusal. The next attempt has a new key.',
};

/** In a rolling deploy, an operation can meet a server or a worker that is older than its page. */
export function awaitDeploy({ lastTry }: Attempt, error: Failure): HttpOutcome {
  if (lastTry) return { status: 'rejected', error };
  const message = `${error.message} It waits in case a new version is being deployed.`;
  return { status: 'retry', error: { code: 'unknown-operation', message }, unsent: true };
}

/** Whether the server has no route for the request, as opposed to a handler that didn't find what it names. */
export function lacksRoute({ status, text, json }: HttpReply, error: Failure, method: string): boolean {
  if (error.code === 'unknown-operation' || status === 405 || status === 501) return true;
  if (status !== 404) return false;
  if (NO_ROUTE.test(json === undefined ? text : error.message)) return true;
  const isBare =
    json === undefined ? BARE_TEXT.test(text) : error.code === 'http-404' && BARE_MESSAGE.test(error.message);
  // Deleting or patching what is already gone is an everyday 404.
  return isBare && method !== 'DELETE' && method !== 'PATCH';
}

/**
 * A server that stores errors under the key, as Stripe does, answers the user's retry with the old refusal and
 * runs nothing. If no attempt is in doubt, the old key has had no effect, and a new one is safe.
 */
export function renewKey(attempt: Attempt, reply: HttpReply): HttpOutcome | undefined {
  const { generation = 0, keyGeneration = 0, inDoubt } = attempt;
  if (generation === keyGeneration || inDoubt || followsGenerations(reply)) return undefined;
  return { status: 'retry', error: KEY_SPENT, unsent: true };
}

export function keyOf({ randomId, keyGeneration }: Attempt): string {
  return keyGeneration ? `${randomId}-${keyGeneration}` : randomId;
}
