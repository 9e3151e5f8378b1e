import type { Entry } from '../../core/entry.ts';
import type { Failure } from '../../protocol/errors.ts';
import { Deadline } from '../../transports/http-deadline.ts';
import { type HttpOutcome, httpOutcome, readReply } from '../../transports/http-outcome.ts';
import { mark } from '../marks.ts';
import { type Captured, CORS_REFUSED, captured } from '../payload.ts';
import type { HttpRule } from '../rules/schema.ts';
import { allowsSite, isSameOrigin } from './cors.ts';

const PROBE_DEADLINE_MS = 10_000;
/** An answer this recent stands in for a probe for the entries that were waiting behind it. */
const REACHABLE_MS = 250;
const DOWN_STATUSES = [429, 502, 503, 504, 511];

export const UNREACHABLE: Failure = { code: 'network', message: "The server can't be reached." };

/**
 * A refused connection and a lost reply look the same to `fetch`. An OPTIONS request first, without
 * credentials, tells an ordinary outage from a send in doubt. To another origin it is the CORS preflight too.
 */
export class Probes {
  /** By origin. */
  readonly #answeredAt = new Map<string, number>();
  readonly #permitted = new Set<string>();

  answered({ url }: Captured): void {
    this.#answeredAt.set(new URL(url).origin, Date.now());
  }

  async check(
    entry: Entry,
    { probe = true }: HttpRule,
    signal: AbortSignal,
  ): Promise<HttpOutcome | undefined> {
    const payload = captured(entry.payload);
    const { site, method, rule, cookies, dedupWindowMs } = payload;
    const { origin, pathname } = new URL(payload.url);
    const permit = JSON.stringify([origin, rule, method, cookies]);
    const isOwn = isSameOrigin(payload);
    const answeredAt = this.#answeredAt.get(origin) ?? 0;
    const isBacklog = entry.createdAt < answeredAt && Math.abs(Date.now() - answeredAt) < REACHABLE_MS;
    const outlastsOutage = dedupWindowMs >= (entry.maxAgeMs ?? 0);
    if ((isBacklog || outlastsOutage || !probe) && (isOwn || this.#permitted.has(permit))) return undefined;

    const deadline = new Deadline(signal, PROBE_DEADLINE_MS);
    const reply = await fetch(origin + pathname + mark(site, isOwn ? 'request' : `preflight-${method}`), {
      method: 'OPTIONS',
      credentials: 'omit',
      redirect: 'manual',
      signal: deadline.signal,
    })
      .then(readReply)
      .catch(() => undefined)
      .finally(deadline.end);
    if (!reply) return { status: 'retry', error: UNREACHABLE, unsent: true };
    if (DOWN_STATUSES.includes(reply.status) || (!isOwn && reply.status >= 500)) {
      return httpOutcome(reply);
    }
    if (isOwn) return undefined;
    if (!allowsSite(reply.headers, payload)) {
      const message = `${origin} does not accept this request from ${site}.`;
      return { status: 'rejected', error: { code: CORS_REFUSED, message } };
    }
    this.#permitted.add(permit);
    return undefined;
  }
}
