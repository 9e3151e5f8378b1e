import { type Failure, isAuthFailure } from '../../protocol/errors.ts';
import type { Attempt, Outcome } from '../../protocol/wire.ts';
import type { Link, LinkHost, SignIns } from '../transport.ts';
import type { HttpOutcome } from './outcome.ts';
import { runQuery } from './query.ts';
import { type HttpSender, NEW_SCOPE } from './sender.ts';
import { Slots } from './slots.ts';
import type { HttpOptions } from './transport.ts';

const DEFAULT_MAX_PARALLEL = 4;
/** How long a slot is kept for an entry that passed its check. It may have been cancelled since. */
const RESERVED_MS = 1000;
/** Retries with these codes did not get through to the server. */
const OUTAGE = /^(network|timeout|unexpected-page|http-(50[234]|511|52\d|530))$/;
/** Retries with these codes come from the app's own functions or set-up. */
const APP_FAULT = /^((request|outcome|scope)-failed|no-token|cors-refused)$/;
/** While updates arrive, the server is up. Sends must fail this often in a row before the status says otherwise. */
const OUTAGES_BESIDE_SOURCE = 3;

/** What a transport keeps from one link to the next. */
interface Shared {
  sender: HttpSender;
  options: HttpOptions;
  signIns: SignIns | undefined;
  /** By account, why its last request was refused, so that the status holds between tries. */
  refusals: Map<string, Failure>;
}

export function openHttpLink(shared: Shared, host: LinkHost): Link {
  const { sender, options, signIns } = shared;
  const requests = new Requests(shared, host);
  const source = options.updates?.(
    { ...host, lost: (error, waitMs) => requests.end(error, waitMs) },
    signIns,
  );
  if (!options.updates) host.ready();
  return {
    difference: source?.difference?.bind(source),
    query: options.queries
      ? (name, params) => runQuery(options, host, name, params)
      : source?.query?.bind(source),
    signal: source?.signal?.bind(source),
    probe: source?.probe?.bind(source),
    send: (attempts) => {
      for (const attempt of attempts) void requests.send(attempt);
    },
    check: sender.hasCheck ? (attempt) => requests.check(attempt) : undefined,
  };
}

/** One connection's requests: waiting for a slot -> running -> answered. */
class Requests {
  readonly #sender: HttpSender;
  readonly #host: LinkHost;
  readonly #slots: Slots;
  readonly #refusals: Shared['refusals'];
  readonly #outagesToShow: number;
  readonly #reserved = new Map<string, () => void>();
  readonly #unanswered = new Set<Attempt>();
  /** Running, and not safe to repeat. The connection does not end under these. */
  readonly #unrepeatable = new Set<Attempt>();
  #outages = 0;
  #ending: { error: Failure; waitMs?: number } | undefined;

  constructor({ sender, options, refusals }: Shared, host: LinkHost) {
    this.#sender = sender;
    this.#host = host;
    this.#slots = new Slots(options.maxParallel ?? DEFAULT_MAX_PARALLEL);
    this.#refusals = refusals;
    this.#outagesToShow = options.updates ? OUTAGES_BESIDE_SOURCE : 1;
    host.trouble(refusals.get(host.account));
  }

  /** Keeps its slot for the attempt, so that an entry is not recorded as attempted while it only queues. */
  async check(attempt: Attempt): Promise<Outcome | undefined> {
    const { randomId } = attempt;
    const release = await this.#slots.take();
    const outcome = this.#ending ? undefined : await this.#sender.check(attempt, this.#host);
    if (outcome) {
      release();
      this.#learnFrom(outcome);
      return { ...outcome, randomId };
    }
    this.#reserved.get(randomId)?.();
    this.#reserved.set(randomId, release);
    setTimeout(() => {
      if (this.#reserved.get(randomId) === release) this.#takeReserved(randomId)?.();
    }, RESERVED_MS);
    return undefined;
  }

  async send(attempt: Attempt): Promise<void> {
    const { randomId, repeatWithinMs = Infinity } = attempt;
    const startBy = Date.now() + repeatWithinMs;
    this.#unanswered.add(attempt);
    const release = this.#takeReserved(randomId) ?? (await this.#slots.take());
    if (!this.#ending && !this.#host.signal.aborted) {
      if (this.#sender.hasShortWindow(attempt)) this.#unrepeatable.add(attempt);
      const outcome = await this.#sender.send(attempt, this.#host, startBy);
      this.#unanswered.delete(attempt);
      this.#unrepeatable.delete(attempt);
      this.#host.outcomes([{ ...outcome, randomId }]);
      this.#learnFrom(outcome);
      // A worker's first attempt only finds out the scope, which is no reason to back off.
      if (attempt.scope === undefined && 'error' in outcome && outcome.error.code === NEW_SCOPE.code)
        this.#host.wake();
    }
    release();
    this.#endIfQuiet();
  }

  end(error: Failure, waitMs?: number): void {
    this.#ending ??= { error, waitMs };
    this.#endIfQuiet();
  }

  /** An outage only shows in the status: ending the link would let one lane's dead endpoint block the others. */
  #learnFrom(outcome: HttpOutcome): void {
    const { account, signal } = this.#host;
    if (signal.aborted || this.#ending) return;
    const retry = outcome.status === 'retry' ? outcome : undefined;
    if (retry && isAuthFailure(retry.error)) {
      this.#refusals.set(account, retry.error);
      this.end(retry.error, retry.waitMs);
    } else {
      this.#refusals.delete(account);
      const code = retry?.error.code ?? '';
      this.#outages = OUTAGE.test(code) ? this.#outages + 1 : 0;
      const shows = APP_FAULT.test(code) || this.#outages >= this.#outagesToShow;
      this.#host.trouble(shows ? retry?.error : undefined);
    }
  }

  #endIfQuiet(): void {
    if (!this.#ending || this.#unrepeatable.size > 0 || this.#host.signal.aborted) return;
    const { error, waitMs } = this.#ending;
    const unsent = [...this.#unanswered].filter((attempt) => !this.#sender.hasLeft(attempt));
    this.#host.outcomes(unsent.map(({ randomId }) => ({ status: 'retry', randomId, error, unsent: true })));
    this.#host.lost(error, waitMs);
  }

  #takeReserved(randomId: string): (() => void) | undefined {
    const release = this.#reserved.get(randomId);
    this.#reserved.delete(randomId);
    return release;
  }
}
