import { type Failure, isAuthFailure } from '../../protocol/errors.ts';
import type { Attempt, Outcome } from '../../protocol/wire.ts';
import type { Link, LinkHost } from '../transport.ts';
import type { HttpOutcome } from './outcome.ts';
import type { HttpSender } from './sender.ts';
import { Slots } from './slots.ts';
import type { HttpOptions } from './transport.ts';

const DEFAULT_MAX_PARALLEL = 4;
/** How long a slot is kept for an entry that passed its check. It may have been cancelled since. */
const RESERVED_MS = 1000;
/** Retries with these codes did not get through to the server. */
const OUTAGE = /^(network|timeout|unexpected-page|http-(50[234]|511))$/;

/** By account, why its last request was refused. It outlives the link, so that the status holds between tries. */
export type Refusals = Map<string, Failure>;

export function openHttpLink(
  sender: HttpSender,
  options: HttpOptions,
  refusals: Refusals,
  host: LinkHost,
): Link {
  const requests = new Requests(sender, options, refusals, host);
  const source = options.updates?.({ ...host, lost: (error, waitMs) => requests.end(error, waitMs) });
  if (!options.updates) host.ready();
  return {
    difference: source?.difference?.bind(source),
    query: source?.query?.bind(source),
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
  readonly #refusals: Refusals;
  readonly #isSendOnly: boolean;
  readonly #reserved = new Map<string, () => void>();
  readonly #waiting = new Set<Attempt>();
  /** Running, and not safe to repeat. The connection does not end under these. */
  readonly #unrepeatable = new Set<Attempt>();
  #ending: { error: Failure; waitMs?: number } | undefined;

  constructor(sender: HttpSender, options: HttpOptions, refusals: Refusals, host: LinkHost) {
    this.#sender = sender;
    this.#host = host;
    this.#slots = new Slots(options.maxParallel ?? DEFAULT_MAX_PARALLEL);
    this.#refusals = refusals;
    this.#isSendOnly = !options.updates;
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
    const { randomId } = attempt;
    this.#waiting.add(attempt);
    const release = this.#takeReserved(randomId) ?? (await this.#slots.take());
    if (!this.#ending && !this.#host.signal.aborted) {
      this.#waiting.delete(attempt);
      if (this.#sender.hasShortWindow(attempt)) this.#unrepeatable.add(attempt);
      const outcome = await this.#sender.send(attempt, this.#host);
      this.#unrepeatable.delete(attempt);
      this.#host.outcomes([{ ...outcome, randomId }]);
      this.#learnFrom(outcome);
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
      this.#host.trouble(
        this.#isSendOnly && retry && OUTAGE.test(retry.error.code) ? retry.error : undefined,
      );
    }
  }

  #endIfQuiet(): void {
    if (!this.#ending || this.#unrepeatable.size > 0 || this.#host.signal.aborted) return;
    const { error, waitMs } = this.#ending;
    const waiting = [...this.#waiting];
    this.#host.outcomes(waiting.map(({ randomId }) => ({ status: 'retry', randomId, error, unsent: true })));
    this.#host.lost(error, waitMs);
  }

  #takeReserved(randomId: string): (() => void) | undefined {
    const release = this.#reserved.get(randomId);
    this.#reserved.delete(randomId);
    return release;
  }
}
