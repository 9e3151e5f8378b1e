import { type Failure, isAuthFailure, retryTerms, TabpostError, toFailure } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import type { Attempt } from '../../protocol/wire.ts';
import type { LinkHost, SignIns } from '../transport.ts';
import { checkOutcome, windowOf } from './callbacks.ts';
import { Deadline, grownMs } from './deadline.ts';
import {
  type HttpOutcome,
  type HttpReply,
  httpOutcome,
  isOutage,
  NETWORK,
  readReply,
  TIMEOUT,
} from './outcome.ts';
import { Reachability } from './reachability.ts';
import { addedHeaders, buildRequest, type HttpContext } from './request.ts';
import { awaitDeploy, keyOf, lacksRoute, renewKey } from './second-chance.ts';
import { confirmAuthor } from './sign-ins.ts';
import { Silences } from './silences.ts';
import type { HttpAttempt, HttpOptions } from './transport.ts';

export const DEFAULT_TIMEOUT_MS = 30_000;
/** The default deadline lets a payload travel this slowly: 32 kbit/s. */
const SLOWEST_BYTES_PER_MS = 4;
/** A shorter dedup window may not outlast an ordinary outage. */
const SHORT_WINDOW_MS = 3_600_000;

const TOO_LATE: Failure = {
  code: 'too-late',
  message: 'The server may forget the key before a repeat arrives.',
};
const NO_SCOPE: Failure = { code: 'scope-failed', message: '`dedupScope` must return a string.' };
export const NEW_SCOPE: Failure = { code: 'new-scope', message: 'The dedup scope has changed.' };

type GetToken = () => Promise<string | undefined>;

/** Turns one attempt into its outcome, and never rejects. It outlives connections. */
export class HttpSender {
  readonly #options: HttpOptions;
  readonly #signIns: SignIns | undefined;
  readonly #reachability = new Reachability();
  readonly #silences = new Silences();
  readonly #fetched = new WeakSet<Attempt>();

  constructor(options: HttpOptions, signIns: SignIns | undefined) {
    this.#options = options;
    this.#signIns = signIns;
  }

  get hasCheck(): boolean {
    const { check, dedupWindowMs } = this.#options;
    if (check !== undefined) return check !== false;
    return typeof dedupWindowMs !== 'number' || dedupWindowMs < SHORT_WINDOW_MS;
  }

  /** A faulty function allows no repeat. Its error is reported when the request is built. */
  dedupWindowMs(payload: Json): number {
    try {
      return windowOf(this.#options, payload);
    } catch {
      return 0;
    }
  }

  hasShortWindow({ payload }: Attempt): boolean {
    return this.dedupWindowMs(payload) < SHORT_WINDOW_MS;
  }

  /** False while its request is still being prepared, or prepared again after a refusal. */
  hasLeft(attempt: Attempt): boolean {
    return this.#fetched.has(attempt);
  }

  /** The app's check, or else the probe. */
  async check(attempt: Attempt, host: LinkHost): Promise<HttpOutcome | undefined> {
    const { check, headerNames } = this.#options;
    if (!check && !this.hasShortWindow(attempt)) return undefined;
    const deadline = new Deadline(host.signal, this.#options.timeoutMs ?? DEFAULT_TIMEOUT_MS);
    try {
      return await deadline.race(async () => {
        const context = { account: host.account, token: await askToken(host), signal: deadline.signal };
        if (check) return checkOutcome('check', await check(withKey(attempt), context));
        const { url } = await this.#build(attempt, context);
        return (
          (await this.#reachability.check(url, deadline.signal, attempt.waitedMs)) ??
          this.#reachability.checkHeaders(url, addedHeaders(headerNames), deadline.signal)
        );
      });
    } catch (error) {
      return unsentOutcome(error, attempt, deadline);
    } finally {
      deadline.end();
    }
  }

  /** No request starts after the time `startBy`. If the token is refused, tries once more with a fresh one. */
  async send(attempt: Attempt, host: LinkHost, startBy: number): Promise<HttpOutcome> {
    let used: string | undefined;
    const outcome = await this.#sendOnce(attempt, host, startBy, async () => {
      used = await askToken(host);
      return used;
    });
    if (outcome.status !== 'retry' || !outcome.unsent || outcome.waitMs || !isAuthFailure(outcome.error)) {
      return outcome;
    }
    this.#fetched.delete(attempt);
    // With cookies there is no token to compare, and `getToken` may have renewed the session.
    return this.#sendOnce(attempt, host, startBy, async () => {
      const current = await askToken(host);
      return current === used ? askToken(host, true) : current;
    });
  }

  async #sendOnce(
    attempt: Attempt,
    host: LinkHost,
    startBy: number,
    getToken: GetToken,
  ): Promise<HttpOutcome> {
    const deadline = new Deadline(host.signal, this.#timeoutMs(attempt));
    let request: Request;
    try {
      request = await deadline.race(async () => {
        const context = { account: host.account, token: await getToken(), signal: deadline.signal };
        const built = await this.#build(attempt, context);
        await this.#avoidOutage(attempt, built, context);
        await this.#confirmScope(attempt, context, host);
        await confirmAuthor(built, context, this.#signIns).catch(holdBack('storage-unavailable'));
        if (Date.now() > startBy) throw temporary(TOO_LATE);
        return built;
      });
    } catch (error) {
      const outcome = unsentOutcome(error, attempt, deadline);
      deadline.end();
      return outcome;
    }
    return this.#fetchOutcome(attempt, request, deadline).finally(deadline.end);
  }

  /** From here on the request may have taken effect, so no error counts as unsent or final. */
  async #fetchOutcome(attempt: Attempt, request: Request, deadline: Deadline): Promise<HttpOutcome> {
    this.#fetched.add(attempt);
    const reply = await fetch(request)
      .then(readReply)
      .catch(() => undefined);
    const timedOut = deadline.signal.aborted;
    this.#reachability.note(request.url, reply);
    if (!reply || isOutage(reply.status)) this.#silences.note(attempt.randomId, timedOut);
    if (!reply) return { status: 'retry', error: timedOut ? TIMEOUT : NETWORK };
    return deadline
      .race(() => this.#judge(attempt, request, reply))
      .catch((error) => ({ status: 'retry', error: toFailure(error, 'outcome-failed') }));
  }

  async #judge(attempt: Attempt, { method }: Request, reply: HttpReply): Promise<HttpOutcome> {
    const deduplicates = this.dedupWindowMs(attempt.payload) > 0;
    let usual = httpOutcome(reply, deduplicates && this.#silences.mayBeRunning(attempt.randomId));
    const isFinal = usual.status === 'rejected' && (usual.conclusive || attempt.inDoubt);
    if ('error' in usual && !isFinal && lacksRoute(reply, usual.error, method)) {
      usual = awaitDeploy(attempt, usual.error);
    }
    const own = await this.#options.outcome?.(reply, { attempt: withKey(attempt), usual });
    const outcome = checkOutcome('outcome', own) ?? usual;
    const hasKey = deduplicates && this.#options.headerNames?.key !== false;
    return (outcome.status === 'rejected' && hasKey && renewKey(attempt, reply)) || outcome;
  }

  async #build(attempt: Attempt, context: HttpContext): Promise<Request> {
    const { url = '', request, headerNames } = this.#options;
    if (!request && attempt.files?.length) {
      throw new TabpostError('invalid-request', 'To send files, give httpTransport a `request` function.');
    }
    windowOf(this.#options, attempt.payload);
    const keyed = withKey(attempt);
    const parts = request ? await request(keyed, context) : { url, json: attempt.payload };
    if (!parts) throw new TabpostError('unknown-operation', '`request` returned nothing for this payload.');
    return buildRequest(parts, context, headerNames, keyed);
  }

  /**
   * With a long dedup window no probe goes first, since a repeat is safe. But doubt outlasts that window, and turns
   * a later refusal or a cancel into `unknown`. So an entry that has none is not sent into a known outage.
   */
  async #avoidOutage(attempt: Attempt, { url }: Request, { signal }: HttpContext): Promise<void> {
    const isUnchecked = this.#options.check === undefined && !this.hasShortWindow(attempt);
    if (!isUnchecked || attempt.inDoubt || !this.#reachability.seemsDown(url)) return;
    const down = await this.#reachability.check(url, signal);
    if (down?.status === 'retry') throw { ...temporary(down.error), waitMs: down.waitMs };
  }

  /** An attempt leaves only in the scope that it was recorded under. The worker decides what a change means. */
  async #confirmScope(attempt: Attempt, context: HttpContext, host: LinkHost): Promise<void> {
    const { dedupScope } = this.#options;
    if (!dedupScope) return;
    const scope = await Promise.resolve(context).then(dedupScope).catch(holdBack('scope-failed'));
    if (typeof scope !== 'string') throw temporary(NO_SCOPE);
    if (scope === attempt.scope) return;
    host.dedupScope(scope);
    throw temporary(NEW_SCOPE);
  }

  #timeoutMs({ randomId, payload }: Attempt): number {
    const firstMs =
      this.#options.timeoutMs ??
      DEFAULT_TIMEOUT_MS + JSON.stringify(payload ?? null).length / SLOWEST_BYTES_PER_MS;
    return grownMs(firstMs, this.#silences.timeouts(randomId));
  }
}

function withKey(attempt: Attempt): HttpAttempt {
  return { ...attempt, key: keyOf(attempt) };
}

function askToken(host: LinkHost, refresh?: boolean): Promise<string | undefined> {
  return host.token(refresh).catch(holdBack('no-token'));
}

function temporary(error: Failure): Failure & { temporary: true } {
  return { ...error, temporary: true };
}

/** For a step whose failure says nothing against the entry. */
function holdBack(code: string): (thrown: unknown) => never {
  return (thrown) => {
    throw temporary(toFailure(thrown, code));
  };
}

/** For an error before the request left. */
function unsentOutcome(thrown: unknown, attempt: Attempt, deadline: Deadline): HttpOutcome {
  if (deadline.signal.aborted) return { status: 'retry', error: TIMEOUT, unsent: true };
  const error = toFailure(thrown, 'request-failed');
  if (error.code === 'unknown-operation') return awaitDeploy(attempt, error);
  const retry = retryTerms(thrown);
  // How a `request` that fetches something, such as a CSRF token, meets a gateway's error page or a silent server.
  const metOutage = ['SyntaxError', 'TimeoutError'].includes((thrown as Error | undefined)?.name ?? '');
  return retry || metOutage
    ? { status: 'retry', error, ...retry, unsent: true }
    : { status: 'rejected', error };
}
