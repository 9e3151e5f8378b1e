import type { Entry } from '../../core/entry.ts';
import type { Failure } from '../../protocol/errors.ts';
import { Deadline } from '../../transports/http/deadline.ts';
import { type HttpOutcome, httpOutcome, readReply } from '../../transports/http/outcome.ts';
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

export function isJustCaptured({ login }: Captured): boolean {
  return Math.abs(Date.now() - (login.readAt ?? 0)) < JUST_CAPTURED_MS;
}

export interface Early {
  call: string;
  at: number;
  outcome: Promise<HttpOutcome | undefined>;
  failed?: boolean;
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
    const early: Early = { call: route.call, at: Date.now(), outcome };
    this.#early = early;
    void outcome.then((objection) => {
      early.failed = objection !== undefined;
    });
  }

  check(entry: Entry, rule: HttpRule, signal: AbortSignal): Promise<HttpOutcome | undefined> {
    const payload = captured(entry.payload);
    const answeredAt = this.#answeredAt.get(new URL(payload.url).origin) ?? 0;
    const isBacklog = entry.createdAt < answeredAt && Math.abs(Date.now() - answeredAt) < REACHABLE_MS;
    return (
      this.#takeEarly(payload.call, REACHABLE_MS)?.outcome ?? this.#probe(payload, rule, isBacklog, signal)
    );
  }

  #takeEarly(call: string, maxAgeMs: number): Early | undefined {
    const early = this.#early;
    if (early?.call !== call || Math.abs(Date.now() - early.at) >= maxAgeMs) return undefined;
    this.#early = undefined;
    return early;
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
    let response: Response;
    try {
      response = await fetch(origin + pathname + mark(site, isOwn ? 'request' : `preflight-${method}`), {
        method: 'OPTIONS',
        credentials: 'omit',
        redirect: 'manual',
        signal: deadline.signal,
      });
      const isDown = DOWN_STATUSES.includes(response.status) || (!isOwn && response.status >= 500);
      if (isDown) return httpOutcome(await readReply(response));
    } catch {
      return { status: 'retry', error: UNREACHABLE, unsent: true };
    } finally {
      deadline.end();
    }
    // The send is waiting, and only the body of a refusal is of any use.
    response.body?.cancel().catch(() => undefined);
    if (isOwn) return undefined;
    if (!allowsSite(response.headers, route)) {
      const message = `${origin} does not accept this request from ${site}.`;
      return { status: 'rejected', error: { code: CORS_REFUSED, message } };
    }
    this.#permitted.add(permit);
    return undefined;
  }
}
