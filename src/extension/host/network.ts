/** Every request that the extension makes itself. */
import { randomId } from '../../protocol/names.ts';
import { Deadline } from '../../transports/http/deadline.ts';
import { type HttpOutcome, isOutage } from '../../transports/http/outcome.ts';
import { type Probed, probe } from '../../transports/http/probe.ts';
import type { Captured } from '../payload.ts';
import type { Disguise, Services } from '../services.ts';
import { allowsSite, needsPreflight } from './cors.ts';

const PROBE_DEADLINE_MS = 10_000;
/** An answer this recent stands in for a probe, so that a backlog needs only one. */
const FRESH_MS = 250;
/** Some servers drop or fail `OPTIONS`, so by this time a `HEAD` is tried beside it. */
const SECOND_PROBE_MS = 1000;
/** A browser keeps this many connections to one server. */
const MAX_CONNECTIONS = 6;

export const UNREACHABLE = {
  status: 'retry',
  error: { code: 'network', message: 'The server can’t be reached. This goes out when it is back.' },
  unsent: true,
} as const;

export type Route = Pick<Captured, 'site' | 'from' | 'url' | 'method' | 'referrer'>;

export class Network {
  readonly #services: Services;
  /** When each origin last answered a send. */
  readonly #answeredAt = new Map<string, number>();
  readonly #disguises = new Map<string, Disguise & { site: string }>();
  /** Origins whose last reply asked to keep a connection that they had been told to close. */
  readonly #keepers = new Set<string>();
  #applied: Promise<void> = Promise.resolve();

  constructor(services: Services) {
    this.#services = services;
    // An earlier host may have left some.
    this.#apply();
  }

  /** The outcome that holds a send back, if the server is down. An answer after `since` stands in for a probe. */
  async check(url: string, since: number): Promise<HttpOutcome | undefined> {
    const { origin, pathname } = new URL(url);
    const answeredAt = this.#answeredAt.get(origin) ?? -Infinity;
    if (answeredAt > since && Math.abs(Date.now() - answeredAt) < FRESH_MS) return undefined;
    const { signal, end } = new Deadline(new AbortController().signal, PROBE_DEADLINE_MS);
    // A limit on anonymous requests says nothing of the user's.
    const isUp = ({ down }: Probed) => !down || ('error' in down && down.error.code === 'http-429');
    const first = probe(origin + pathname, 'OPTIONS', signal);
    const second = Promise.race([
      first,
      new Promise<void>((resolve) => setTimeout(resolve, SECOND_PROBE_MS)),
    ]).then((early) => (early && isUp(early) ? early : probe(origin + pathname, 'HEAD', signal)));
    const ups = [first, second].map((each) => each.then((probed) => isUp(probed) || Promise.reject()));
    const { down } = await Promise.any(ups).then(
      () => ({ down: undefined }),
      () => first,
    );
    // The answer's body is being dropped, and ending now would close its connection.
    setTimeout(end, SECOND_PROBE_MS);
    return down && { ...UNREACHABLE, waitMs: 'waitMs' in down ? down.waitMs : undefined };
  }

  noteReply(url: string, status: number | undefined): void {
    this.#answeredAt.set(
      new URL(url).origin,
      status === undefined || isOutage(status) ? -Infinity : Date.now(),
    );
  }

  /** The outcome that holds a send back, if it goes to another origin and that doesn't allow it. */
  async preflight(payload: Captured): Promise<HttpOutcome | undefined> {
    if (!needsPreflight(payload)) return undefined;
    const { origin, pathname } = new URL(payload.url);
    const { signal, end } = new Deadline(new AbortController().signal, PROBE_DEADLINE_MS);
    const probed = await probe(origin + pathname + (await this.disguise(payload)), 'OPTIONS', signal).finally(
      end,
    );
    if (probed.down || probed.status >= 500) return UNREACHABLE;
    const message = `${origin} does not accept this request from ${payload.from ?? payload.site}.`;
    return allowsSite(probed.headers, payload)
      ? undefined
      : { status: 'rejected', error: { code: 'cors-refused', message } };
  }

  /** Returns the fragment that gives a request this page's headers. It is random, so that no redirect can name it. */
  async disguise({ site, from = site, url, method, referrer: page }: Route): Promise<string> {
    const to = new URL(url).origin;
    const referrer = to === from && page ? page : `${from}/`;
    const key = JSON.stringify([site, from, to, method, referrer]);
    const known = this.#disguises.get(key);
    const disguise = known ?? { site, mark: `#tabpost-${randomId()}`, from, to, method, referrer };
    this.#disguises.set(key, disguise);
    if (!known) this.#apply();
    await this.#applied.catch((error) => {
      this.#disguises.delete(key);
      throw error;
    });
    return disguise.mark;
  }

  /** Call when nothing of this site is waiting to go out. */
  rest(site: string): void {
    const own = [...this.#disguises].filter(([, disguise]) => disguise.site === site);
    for (const [key] of own) this.#disguises.delete(key);
    if (own.length > 0) this.#apply();
  }

  /**
   * Chromium keeps a connection whose reply says keep-alive, though the request said close. Node's parser then
   * refuses the next request on it, before any handler sees it, with a bare 400 that lacks even a date.
   */
  async fetch(url: URL, init: RequestInit): Promise<Response> {
    for (let tries = 0; ; tries++) {
      const response = await fetch(url, { ...init, cache: 'no-store' });
      const { status, headers, redirected } = response;
      const isBare = status === 400 && !redirected && !headers.has('date') && !headers.has('content-type');
      if (/keep-alive/i.test(headers.get('connection') ?? '')) this.#keepers.add(url.origin);
      if (!isBare || !this.#keepers.has(url.origin) || tries >= MAX_CONNECTIONS) return response;
    }
  }

  #apply(): void {
    this.#applied = this.#services.disguise([...this.#disguises.values()]);
    this.#applied.catch(reportError);
  }
}
