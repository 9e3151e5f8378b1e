/**
 * `fetch` reports a refused connection and a lost reply alike. A harmless request before the send tells them
 * apart, so that an ordinary outage leaves no entry in doubt.
 */
import { type HttpOutcome, httpOutcome, isOutage, NETWORK, readReply } from './outcome.ts';

/** An answer this recent stands in for a probe, so that a backlog costs one request for each entry. */
const FRESH_MS = 250;

const METHODS = ['HEAD', 'OPTIONS'] as const;
type ProbeMethod = (typeof METHODS)[number];

/** Either the outcome that holds the send back, which is always an unsent `retry`, or the server's answer. */
export type Probed = { down: HttpOutcome } | { down?: undefined; status: number; headers: Headers };

const UNREACHABLE: Probed = { down: { status: 'retry', error: NETWORK, unsent: true } };

/**
 * One request without credentials. Any answer will do, a 404 or 405 included, except a gateway's word that the
 * server is down. It never rejects: an aborted `signal` counts as no answer.
 */
export async function probe(url: string, method: ProbeMethod, signal: AbortSignal): Promise<Probed> {
  return (await ask(url, { method, signal, redirect: 'manual' })) ?? UNREACHABLE;
}

/** What is known of each origin, from its probes and its answers to sends. */
export class Reachability {
  readonly #answeredAt = new Map<string, number>();
  /** For each origin, a probe whose answer it has let this worker read. */
  readonly #readable = new Map<string, { url: string; method: ProbeMethod }>();

  /** Call after each send, with the reply's status if there was one. */
  note(url: string, status: number | undefined): void {
    const { origin } = new URL(url);
    if (status === undefined || isOutage(status)) this.#answeredAt.delete(origin);
    else this.#answeredAt.set(origin, Date.now());
  }

  /** Whether the origin answered a moment ago, and later than `since`. */
  isKnownUp(url: string, since = -Infinity): boolean {
    const answeredAt = this.#answeredAt.get(new URL(url).origin) ?? -Infinity;
    return answeredAt > since && Math.abs(Date.now() - answeredAt) < FRESH_MS;
  }

  /** Probes for a caller that is bound by CORS. Returns the outcome that holds the send back, if any. */
  async check(url: string, signal: AbortSignal): Promise<HttpOutcome | undefined> {
    if (this.isKnownUp(url)) return undefined;
    const { origin } = new URL(url);
    const known = this.#readable.get(origin);
    for (const method of known ? [known.method] : METHODS) {
      const probed = await probe(url, method, signal);
      if (probed === UNREACHABLE) continue;
      if (!probed.down) this.#readable.set(origin, { url, method });
      return probed.down;
    }
    // A gateway's error page has no CORS headers. So once a server has been readable, nothing less will do.
    if (known) return (known.url === url ? UNREACHABLE : await probe(known.url, known.method, signal)).down;
    // Another origin may well allow the send and nothing else.
    return ((await ask(url, { method: 'HEAD', signal, mode: 'no-cors' })) ?? UNREACHABLE).down;
  }
}

async function ask(url: string, init: RequestInit): Promise<Probed | undefined> {
  try {
    const response = await fetch(url, { ...init, credentials: 'omit', cache: 'no-store' });
    const { status, headers } = response;
    if (isOutage(status)) {
      const outcome = httpOutcome(await readReply(response));
      if (outcome.status === 'retry') return { down: { ...outcome, unsent: true } };
    }
    // The send is waiting, and the body is of no use.
    response.body?.cancel().catch(() => undefined);
    return { status, headers };
  } catch {
    return undefined;
  }
}
