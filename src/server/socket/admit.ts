import { type Failure, TabpostError } from '../../protocol/errors.ts';
import type { ClientFrame } from '../../protocol/wire.ts';
import type { Engine } from '../engine.ts';
import {
  ACCOUNT_MISMATCH,
  RATE_LIMITED,
  RejectError,
  RetryError,
  UNAUTHORIZED,
  UNAVAILABLE,
} from '../errors.ts';
import { withDeadline } from '../timers.ts';
import type { Credentials, Identity } from '../types.ts';

export type Hello = Extract<ClientFrame, { t: 'hello' }>;

/** Decides whether a hello's credentials let it in as the account that it names, and until when. */
export async function admit(
  engine: Engine,
  account: string,
  credentials: Credentials,
): Promise<{ expiresAt: number } | { refusal: Failure; waitMs?: number }> {
  let identity: Identity | undefined;
  try {
    identity = await identify(engine, credentials);
  } catch (error) {
    if (error instanceof RejectError) return { refusal: UNAUTHORIZED };
    if (error instanceof RetryError) return { refusal: UNAVAILABLE, waitMs: error.waitMs };
    engine.monitor.error('authenticate failed.', redact(error, credentials.token));
    return { refusal: UNAVAILABLE };
  }
  const expiresAt = Number(identity?.expiresAt ?? Number.POSITIVE_INFINITY);
  if (Math.abs(expiresAt * 1000 - Date.now()) < Date.now() / 10) {
    engine.monitor.log({ level: 'warn', message: 'expiresAt looks like seconds. Give it in milliseconds.' });
  }
  if (!identity || !(Date.now() < expiresAt)) return { refusal: UNAUTHORIZED };
  if (identity.account !== account) return { refusal: ACCOUNT_MISMATCH };
  const { granted, waitMs } = engine.rates.requests.take(account);
  return granted ? { expiresAt } : { refusal: RATE_LIMITED, waitMs };
}

async function identify(
  { options, limits }: Engine,
  credentials: Credentials,
): Promise<Identity | undefined> {
  const found = await withDeadline(
    options.authenticate(credentials),
    limits.handlerTimeoutMs,
    'authenticate',
  );
  if (!found) return undefined;
  const identity = typeof found === 'string' ? { account: found } : found;
  if (typeof identity.account === 'string') return identity;
  throw new TabpostError(
    'invalid-options',
    'authenticate must return the account as text, or { account, expiresAt }.',
  );
}

/** A token library's error may quote the token, and the log must not. */
function redact(error: unknown, token: string | undefined): string {
  const text = error instanceof Error ? (error.stack ?? error.message) : String(error);
  return token ? text.replaceAll(token, '[token]') : text;
}
