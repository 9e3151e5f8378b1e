import { type HttpOutcome, type HttpReply, isOutage, isTurnedAway } from './outcome.ts';
import { type ProbeMethod, passesPreflight, probe, probeBlindly, UNREACHABLE } from './probe.ts';

/** For an entry that was waiting already, an answer this recent stands in for a probe. So a backlog needs only one. */
const FRESH_MS = 250;
/** Longer than any backoff, so an outage stays known for as long as some entry keeps meeting it. */
const OUTAGE_MS = 60_000;
/** A rate limit that counts probes can let each one pass, and refuse the send that follows it. */
const MAX_RATE_LIMITED = 2;

const METHODS: ProbeMethod[] = ['HEAD', 'OPTIONS'];

interface Origin {
  answeredAt: number;
  failedAt: number;
  /** How many sends in a row it has refused as too many. */
  rateLimited: number;
  /** A probe whose answer it has let this worker read. */
  readable?: { url: string; method: ProbeMethod };
  isPreflightChecked?: boolean;
}

/** What is known of each origin, from its probes and its answers to sends. */
export class Reachability {
  readonly #origins = new Map<string, Origin>();

  /** Call after each send, with its reply if there was one. */
  note(url: string, reply: HttpReply | undefined): void {
    const origin = this.#originOf(url);
    const isDown = !reply || isOutage(reply.status);
    const isLimited = reply && isTurnedAway(reply);
    origin.answeredAt = isDown ? -Infinity : Date.now();
    origin.failedAt = isDown && !isLimited ? Date.now() : -Infinity;
    origin.rateLimited = isLimited ? origin.rateLimited + 1 : 0;
  }

  /** Whether there is a sign that a send would not get through. */
  seemsDown(url: string): boolean {
    return globalThis.navigator?.onLine === false || isWithin(OUTAGE_MS, this.#originOf(url).failedAt);
  }

  /** Probes the address of a send. Returns the outcome that holds the send back, if any. */
  async check(address: string, signal: AbortSignal, waitedMs = 0): Promise<HttpOutcome | undefined> {
    const origin = this.#originOf(address);
    const isFresh = isWithin(Math.min(FRESH_MS, waitedMs), origin.answeredAt);
    if (isFresh || origin.rateLimited >= MAX_RATE_LIMITED) return undefined;
    const url = withoutQuery(address);
    const known = origin.readable;
    for (const method of known ? [known.method] : METHODS) {
      const probed = await probe(url, method, signal);
      if (probed === UNREACHABLE) continue;
      if (!probed.down) origin.readable = { url, method };
      return probed.down;
    }
    // A gateway's error page has no CORS headers. So once a server has been readable, nothing less will do.
    if (known) return (known.url === url ? UNREACHABLE : await probe(known.url, known.method, signal)).down;
    // Another origin may well allow the send and nothing else.
    return (await probeBlindly(url, signal)).down;
  }

  /**
   * A send that its preflight refuses never leaves, and looks like a lost reply. So another origin is asked once
   * whether it takes the headers that tabpost adds. Call this when `check` has passed.
   */
  async checkHeaders(
    address: string,
    names: string[],
    signal: AbortSignal,
  ): Promise<HttpOutcome | undefined> {
    const origin = this.#originOf(address);
    const isForeign = globalThis.location && new URL(address).origin !== location.origin;
    if (!isForeign || names.length === 0 || origin.isPreflightChecked) return undefined;
    const url = withoutQuery(address);
    const passes = await passesPreflight(url, names, signal);
    // A server that refuses the probe without them too has said nothing about them, and may just have gone down.
    if (passes || !(await passesPreflight(url, [], signal))) {
      origin.isPreflightChecked = true;
      return passes ? undefined : this.check(address, signal);
    }
    const message = `${url} must list ${names.join(', ')} in Access-Control-Allow-Headers. Or leave them out with \`headerNames\`.`;
    return { status: 'retry', error: { code: 'cors-refused', message }, unsent: true };
  }

  #originOf(url: string): Origin {
    const { origin: name } = new URL(url);
    const origin = this.#origins.get(name) ?? { answeredAt: -Infinity, failedAt: -Infinity, rateLimited: 0 };
    this.#origins.set(name, origin);
    return origin;
  }
}

function isWithin(spanMs: number, time: number): boolean {
  return Math.abs(Date.now() - time) < spanMs;
}

/** A query may hold a credential, or all that a script needs to act, whatever the method. */
function withoutQuery(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname;
}
