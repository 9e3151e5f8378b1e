import type { Failure } from '../protocol/errors.ts';
import type { Attempt, Outcome } from '../protocol/wire.ts';
import type { HttpOptions } from './http.ts';
import { isAuthFailure } from './http-outcome.ts';
import type { HttpSender } from './http-sender.ts';
import { Slots } from './http-slots.ts';
import type { Link, LinkHost } from './transport.ts';

const DEFAULT_MAX_PARALLEL = 4;
/** How long a slot is kept for an entry that passed its check. It may have been cancelled since. */
const RESERVED_MS = 1000;

export function openHttpLink(sender: HttpSender, options: HttpOptions, host: LinkHost): Link {
  const requests = new Requests(sender, host, options.maxParallel ?? DEFAULT_MAX_PARALLEL);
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
  readonly #reserved = new Map<string, () => void>();
  readonly #waiting = new Set<Attempt>();
  /** Running, and not safe to repeat. The connection does not end under these. */
  readonly #unrepeatable = new Set<Attempt>();
  #ending: { error: Failure; waitMs?: number } | undefined;

  constructor(sender: HttpSender, host: LinkHost, maxParallel: number) {
    this.#sender = sender;
    this.#host = host;
    this.#slots = new Slots(maxParallel);
  }

  /** Keeps its slot for the attempt, so that an entry is not recorded as attempted while it only queues. */
  async check(attempt: Attempt): Promise<Outcome | undefined> {
    const { randomId } = attempt;
    const release = await this.#slots.take();
    const outcome = this.#ending ? undefined : await this.#sender.check(attempt, this.#host);
    if (outcome) {
      release();
      if (outcome.status === 'retry' && isAuthFailure(outcome.error)) this.end(outcome.error, outcome.waitMs);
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
      if (outcome.status === 'retry' && isAuthFailure(outcome.error)) this.end(outcome.error, outcome.waitMs);
    }
    release();
    this.#endIfQuiet();
  }

  end(error: Failure, waitMs?: number): void {
    this.#ending ??= { error, waitMs };
    this.#endIfQuiet();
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
