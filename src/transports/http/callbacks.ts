/** Checks what the app's functions return. A `TypeError` keeps the entry waiting, and shows in the status. */
import type { Json } from '../../protocol/json.ts';
import type { HttpOutcome } from './outcome.ts';
import type { HttpOptions } from './transport.ts';

const WITH_ERROR = ['rejected', 'retry', 'unknown'];

export function windowOf({ dedupWindowMs }: HttpOptions, payload: Json): number {
  const windowMs = (typeof dedupWindowMs === 'function' ? dedupWindowMs(payload) : dedupWindowMs) ?? 0;
  if (windowMs >= 0) return windowMs;
  throw new TypeError('`dedupWindowMs` must return a number of 0 or more.');
}

export function checkOutcome(name: string, outcome: HttpOutcome | undefined): HttpOutcome | undefined {
  if (!outcome) return undefined;
  if (outcome.status === 'sent' || outcome.status === 'cancelled') return outcome;
  if (WITH_ERROR.includes(outcome.status) && typeof outcome.error?.code === 'string') return outcome;
  throw new TypeError(
    `\`${name}\` must return nothing, { status: 'sent' }, or the status 'rejected', 'retry' or 'unknown' with an error: { code, message }.`,
  );
}
