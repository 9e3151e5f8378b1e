import { isAuthFailure, TabpostError, toFailure } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import type { Attempt } from '../../protocol/wire.ts';
import type { LinkHost } from '../transport.ts';
import { Deadline } from './deadline.ts';
import { type HttpOutcome, httpOutcome, isOutage, NETWORK, readReply, TIMEOUT } from './outcome.ts';
import { Reachability } from './probe.ts';
import { buildRequest, type HttpContext, type HttpRequest } from './request.ts';
import type { HttpOptions } from './transport.ts';

const DEFAULT_TIMEOUT_MS = 30_000;
/** A shorter dedup window may not outlast an ordinary outage. */
const SHORT_WINDOW_MS = 3_600_000;
/** How long a server may still be working on a request that went unanswered. */
const RUNNING_MS = 120_000;

/** Turns one attempt into its outcome, and never rejects. It outlives connections. */
export class HttpSender {
  readonly #options: HttpOptions;
  readonly #reachability = new Reachability();
  /** By randomId, oldest first. */
  readonly #unansweredAt = new Map<string, number>();

  constructor(options: HttpOptions) {
    this.#options = options;
  }

  get hasCheck(): boolean {
    const { check, dedupWindowMs } = this.#options;
    if (check !== undefined) return check !== false;
    return typeof dedupWindowMs !== 'number' || dedupWindowMs < SHORT_WINDOW_MS;
  }

  dedupWindowMs(payload: Json): number {
    const { dedupWindowMs } = this.#options;
    return (typeof dedupWindowMs === 'function' ? dedupWindowMs(payload) : dedupWindowMs) ?? 0;
  }

  hasShortWindow({ payload }: Attempt): boolean {
    return this.dedupWindowMs(payload) < SHORT_WINDOW_MS;
  }

  /** A failed `fetch` doesn't say whether the request left. Asking first keeps an outage from being `unknown`. */
  async check(attempt: Attempt, host: LinkHost): Promise<HttpOutcome | undefined> {
    const { check } = this.#options;
    if (!check && !this.hasShortWindow(attempt)) return undefined;
    const deadline = this.#deadline(host);
    try {
      return await deadline.race(async () => {
        const context = { account: host.account, token: await askToken(host), signal: deadline.signal };
        if (check) return check(attempt, context);
        return this.#reachability.check((await this.#build(attempt, context)).url, deadline.signal);
      });
    } catch (error) {
      return unsentOutcome(error, deadline);
    } finally {
      deadline.end();
    }
  }

  /** If the token is refused, tries once more with a fresh one. */
  async send(attempt: Attempt, host: LinkHost): Promise<HttpOutcome> {
    let used: string | undefined;
    const outcome = await this.#sendOnce(attempt, host, async () => {
      used = await askToken(host);
      return used;
    });
    if (outcome.status !== 'retry' || !outcome.unsent || outcome.waitMs || !isAuthFailure(outcome.error)) {
      return outcome;
    }
    // With cookies there is no token to compare, and `getToken` may have renewed the session.
    return this.#sendOnce(attempt, host, async () => {
      const current = await askToken(host);
      return current === used ? askToken(host, true) : current;
    });
  }

  async #sendOnce(
    attempt: Attempt,
    host: LinkHost,
    getToken: () => Promise<string | undefined>,
  ): Promise<HttpOutcome> {
    const deadline = this.#deadline(host);
    try {
      const request = await deadline.race(async () =>
        this.#build(attempt, { account: host.account, token: await getToken(), signal: deadline.signal }),
      );
      return await this.#exchange(attempt, request, deadline);
    } catch (error) {
      return unsentOutcome(error, deadline);
    } finally {
      deadline.end();
    }
  }

  /** From here on the request may have taken effect, so no error counts as unsent or final. */
  async #exchange(attempt: Attempt, request: Request, deadline: Deadline): Promise<HttpOutcome> {
    const reply = await fetch(request).then(readReply).catch(ignore);
    this.#reachability.note(request.url, reply?.status);
    if (!reply || isOutage(reply.status)) this.#noteUnanswered(attempt.randomId);
    if (!reply) return { status: 'retry', error: deadline.signal.aborted ? TIMEOUT : NETWORK };

    const unansweredMs = Date.now() - (this.#unansweredAt.get(attempt.randomId) ?? -Infinity);
    const usual = httpOutcome(reply, unansweredMs < RUNNING_MS && this.dedupWindowMs(attempt.payload) > 0);
    return deadline
      .race(async () => (await this.#options.outcome?.(reply, { attempt, usual })) ?? usual)
      .catch((error) => ({ status: 'retry', error: toFailure(error, 'outcome-failed') }));
  }

  async #build(attempt: Attempt, context: HttpContext): Promise<Request> {
    const { url = '', request, headerNames } = this.#options;
    if (!request && attempt.files?.length) {
      throw new TabpostError('invalid-request', 'To send files, give httpTransport a `request` function.');
    }
    const parts: HttpRequest = request ? await request(attempt, context) : { url, json: attempt.payload };
    return buildRequest(parts, context, headerNames, attempt);
  }

  #noteUnanswered(randomId: string): void {
    const now = Date.now();
    this.#unansweredAt.delete(randomId);
    for (const [key, time] of this.#unansweredAt) {
      if (now - time < RUNNING_MS) break;
      this.#unansweredAt.delete(key);
    }
    this.#unansweredAt.set(randomId, now);
  }

  #deadline(host: LinkHost): Deadline {
    return new Deadline(host.signal, this.#options.timeoutMs ?? DEFAULT_TIMEOUT_MS);
  }
}

/** A `getToken` that throws says nothing against the entry. */
function askToken(host: LinkHost, refresh?: boolean): Promise<string | undefined> {
  return host.token(refresh).catch((error) => {
    throw { ...toFailure(error, 'no-token'), temporary: true };
  });
}

/** For an error before the request left. */
function unsentOutcome(thrown: unknown, deadline: Deadline): HttpOutcome {
  if (deadline.signal.aborted) return { status: 'retry', error: TIMEOUT, unsent: true };
  const error = toFailure(thrown, 'request-failed');
  const { temporary, waitMs } = (thrown ?? {}) as { temporary?: boolean; waitMs?: number };
  const isTemporary = thrown instanceof TypeError || temporary;
  return isTemporary ? { status: 'retry', error, waitMs, unsent: true } : { status: 'rejected', error };
}

function ignore(): undefined {
  return undefined;
}
