import type { Entry } from '../../core/entry.ts';
import type { Failure } from '../../protocol/errors.ts';
import { Deadline } from '../../transports/http-deadline.ts';
import { type HttpOutcome, type HttpReply, httpOutcome, readReply } from '../../transports/http-outcome.ts';
import { mark } from '../marks.ts';
import { type Captured, CORS_REFUSED, captured, DEFAULT_MAX_AGE_SECONDS, type Route } from '../payload.ts';
import type { HttpRule } from '../rules/schema.ts';
import { allowsSite, isSameOrigin } from './cors.ts';

const PROBE_DEADLINE_MS = 10_000;
/** An answer this recent stands in for a probe for the entries that were waiting behind it. */
const REACHABLE_MS = 250;
const DOWN_STATUSES = [429, 502, 503, 504, 511];

/** An entry this young had its cookies read a moment ago, so its login needs no second look. */
export const JUST_CAPTURED_MS = 100;

interface Early {
  call: string;
  at: number;
  outcome: Promise<HttpOutcome | undefined>;
  /** `overlapped`: its attempt is stored meanwhile. `spent`: the entry must go through the usual check. */
  state: 'open' | 'overlapped' | 'spent';
}

export const UNREACHABLE: Failure = { code: 'network', message: "The server can't be reached." };

/**
 * A refused connection and a lost reply look the same to `fetch`. An OPTIONS request first, without
 * credentials, tells an ordinary outage from a send in doubt. To another origin it is the CORS preflight too.
 */
export class Probes {
  /** By origin. */
  readonly #answeredAt = new Map<string, number>();
  readonly #permitted = new Set<string>();
  #early: Early | undefined;

  answered({ url }: Captured): void {
    this.#answeredAt.set(new URL(url).origin, Date.now());
  }

  /** Probes for an entry that is still being saved, so that the two waits overlap. */
  prepare(route: Route, rule: HttpRule, signal: AbortSignal): void {
    const outcome = this.#probe(route, rule, false, signal);
    const early: Early = { call: route.call, at: Date.now(), outcome, state: 'open' };
    this.#early = early;
    void outcome.then((objection) => {
      if (objection && early.state === 'open') early.state = 'spent';
    });
  }

  /** Whether the attempt may be stored without waiting for its early probe. `mayLeave` then decides. */
  overlap({ call }: Route): boolean {
    const early = this.#findEarly(call, JUST_CAPTURED_MS);
    if (early?.state !== 'open') return false;
    early.state = 'overlapped';
    return true;
  }

  /**
   * False if an overlapped probe failed or is slow. The wait is short, because a crash during it would leave an
   * entry that never left as "may have been sent".
   */
  async mayLeave({ call }: Route): Promise<boolean> {
    const early = this.#early;
    if (early?.call !== call || early.state !== 'overlapped') return true;
    early.state = 'spent';
    const late = new Promise((resolve) =>
      setTimeout(resolve, early.at + JUST_CAPTURED_MS - Date.now(), true),
    );
    if (await Promise.race([early.outcome, late])) return false;
    this.#early = undefined;
    return true;
  }

  check(entry: Entry, rule: HttpRule, signal: AbortSignal): Promise<HttpOutcome | undefined> {
    const payload = captured(entry.payload);
    const answeredAt = this.#answeredAt.get(new URL(payload.url).origin) ?? 0;
    const isBacklog = entry.createdAt < answeredAt && Math.abs(Date.now() - answeredAt) < REACHABLE_MS;
    const early = this.#findEarly(payload.call, REACHABLE_MS);
    if (!early) return this.#probe(payload, rule, isBacklog, signal);
    this.#early = undefined;
    return early.outcome;
  }

  #findEarly(call: string, maxAgeMs: number): Early | undefined {
    const early = this.#early;
    return early?.call === call && Math.abs(Date.now() - early.at) < maxAgeMs ? early : undefined;
  }

  async #probe(
    route: Route,
    { probe = true, maxAgeSeconds = DEFAULT_MAX_AGE_SECONDS }: HttpRule,
    isKnownUp: boolean,
    signal: AbortSignal,
  ): Promise<HttpOutcome | undefined> {
    const { site, method, rule, cookies, dedupWindowMs } = route;
    const { origin, pathname } = new URL(route.url);
    const permit = JSON.stringify([origin, rule, method, cookies]);
    const isOwn = isSameOrigin(route);
    const outlastsOutage = dedupWindowMs >= maxAgeSeconds * 1000;
    if ((isKnownUp || outlastsOutage || !probe) && (isOwn || this.#permitted.has(permit))) return undefined;

    const deadline = new Deadline(signal, PROBE_DEADLINE_MS);
    const reply = await fetch(origin + pathname + mark(site, isOwn ? 'request' : `preflight-${method}`), {
      method: 'OPTIONS',
      credentials: 'omit',
      redirect: 'manual',
      signal: deadline.signal,
    })
      .then(readIfDown)
      .catch(() => undefined)
      .finally(deadline.end);
    if (!reply) return { status: 'retry', error: UNREACHABLE, unsent: true };
    if (DOWN_STATUSES.includes(reply.status) || (!isOwn && reply.status >= 500)) {
      return httpOutcome(reply);
    }
    if (isOwn) return undefined;
    if (!allowsSite(reply.headers, route)) {
      const message = `${origin} does not accept this request from ${site}.`;
      return { status: 'rejected', error: { code: CORS_REFUSED, message } };
    }
    this.#permitted.add(permit);
    return undefined;
  }
}

/** The send is waiting, and only the body of a refusal is of any use. */
function readIfDown(response: Response): Promise<HttpReply> | HttpReply {
  const { status, statusText, headers, body } = response;
  if (status >= 500 || DOWN_STATUSES.includes(status)) return readReply(response);
  body?.cancel().catch(() => undefined);
  return { status, statusText, headers, bytes: new Uint8Array(), text: '', json: undefined };
}
