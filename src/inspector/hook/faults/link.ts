import { type Failure, toError, toFailure } from '../../../protocol/errors.ts';
import type { Attempt, Confirmation, Difference, Outcome, Update } from '../../../protocol/wire.ts';
import type { Link, LinkHost, Transport } from '../../../transports/transport.ts';
import { methodsOf } from '../forward.ts';
import type { Hold } from '../model.ts';
import { DelayLine } from './delay-line.ts';
import type { Simulator } from './simulator.ts';

/** How long a lost reply takes to be noticed: long enough for the pending icon to show. */
const LOST_REPLY_MS = 1500;
export const OFFLINE: Failure = { code: 'simulated-offline', message: 'Offline is being simulated.' };
const LOST_REPLY: Failure = { code: 'simulated-lost-reply', message: 'The reply was lost (simulated).' };
const ENDED: Failure = { code: 'network', message: 'The connection closed.' };

interface Withheld {
  confirmations: Partial<Confirmation>[];
  stream?: string;
  /** The source keeps its own order, so nothing of the stream may overtake. */
  ordered?: boolean;
  deliver(): void;
}

/**
 * One connection with the faults applied. With none in force, everything passes at once and unchanged.
 *
 * A send is also confirmed by its own update, so whatever would tell of a send whose reply was lost is
 * withheld until the entry is settled some other way. It is never altered, so nothing false gets stored.
 */
export class FaultyLink {
  readonly link: Link;
  readonly #host: LinkHost;
  readonly #simulator: Simulator;
  readonly #up: DelayLine;
  readonly #down: DelayLine;
  /** The attempts in flight whose reply will be lost. */
  readonly #doomed = new Set<string>();
  #withheld: Withheld[] = [];

  constructor(host: LinkHost, open: Transport['open'], simulator: Simulator) {
    const oneWayMs = () => simulator.leases.faults.latencyMs / 2;
    this.#host = host;
    this.#simulator = simulator;
    this.#up = new DelayLine(oneWayMs, host.signal);
    this.#down = new DelayLine(oneWayMs, host.signal);
    host.signal.addEventListener('abort', () => queueMicrotask(() => this.advance()));

    const { send, check, difference, fetchLimit, query, signal, probe } = methodsOf(open(this.#faultyHost()));
    this.link = {
      send: (attempts) => {
        this.#doom(attempts);
        this.#post(() => send(attempts));
      },
      check: check && ((attempt) => this.#request(() => check(attempt))),
      difference:
        difference &&
        (async (stream, cursor, brief) => {
          const answer = await this.#request(() => difference(stream, cursor, brief));
          await this.#withhold(confirmationsIn(answer), stream);
          return answer;
        }),
      query:
        query &&
        (async (...args) => {
          const answer = await this.#request(() => query(...args));
          await this.#withhold(this.#hiddenIn(answer));
          return answer;
        }),
      signal: signal && ((data) => this.#post(() => signal(data))),
      fetchLimit,
      probe,
    };
  }

  get holds(): Hold[] {
    const holds = new Map<string, Hold>();
    for (const item of this.#withheld) {
      const { stream } = item;
      const randomId = this.#betrayed(item);
      if (stream !== undefined && randomId && !holds.has(stream)) holds.set(stream, { stream, randomId });
    }
    return [...holds.values()];
  }

  cut(): void {
    this.#host.lost(OFFLINE);
  }

  /** Lets through whatever need wait no longer. */
  advance(): void {
    this.#up.advance();
    this.#down.advance();
    for (const item of this.#withheld.splice(0)) this.#tell(item);
  }

  #faultyHost(): LinkHost {
    const host = this.#host;
    const late =
      <Args extends unknown[]>(handle: (...args: Args) => void) =>
      (...args: Args) =>
        this.#down.push(() => handle(...args));
    return {
      ...host,
      ready: late(host.ready),
      lost: late(host.lost),
      heads: late(host.heads),
      signalled: late(host.signalled),
      outcomes: late((outcomes) => this.#takeOutcomes(outcomes)),
      updates: late((updates) => this.#takeUpdates(updates)),
      acknowledge: late((randomId, result) =>
        this.#tell({ confirmations: [{ randomId }], deliver: () => host.acknowledge(randomId, result) }),
      ),
      // Never dropped: with an opaque cursor no gap would show, and the loss would be real.
      append: late((stream, updates, cursor) =>
        this.#tell({
          confirmations: updates,
          stream,
          ordered: true,
          deliver: () => host.append(stream, updates, cursor),
        }),
      ),
      reset: late((stream, cursor, snapshot) =>
        this.#tell({
          confirmations: [],
          stream,
          ordered: true,
          deliver: () => host.reset(stream, cursor, snapshot),
        }),
      ),
    };
  }

  #post(write: () => unknown): void {
    const attempt = async () => this.#host.signal.aborted || write();
    this.#up.push(() => attempt().catch((error) => this.#host.lost(toFailure(error, 'transport-failed'))));
  }

  #request<Value>(ask: () => Promise<Value>): Promise<Value> {
    const attempt = async () => (this.#host.signal.aborted ? Promise.reject(toError(ENDED)) : ask());
    return new Promise((resolve, reject) => {
      this.#up.push(() =>
        attempt().then(
          (value) => this.#down.push(() => resolve(value)),
          (error) => this.#down.push(() => reject(error)),
        ),
      );
    });
  }

  /** Decided on the way out, because the update can arrive before the reply. */
  #doom(attempts: Attempt[]): void {
    const { leases, hidden } = this.#simulator;
    for (const { randomId } of leases.held ? attempts : []) {
      const viewer = leases.hits('loseNextReply', 'lostReplies');
      if (viewer === undefined) continue;
      this.#doomed.add(randomId);
      hidden.set(randomId, viewer);
    }
  }

  #takeOutcomes(outcomes: Outcome[]): void {
    if (this.#host.signal.aborted) return;
    const simulator = this.#simulator;
    const isLost = ({ randomId, status }: Outcome) => this.#doomed.delete(randomId) && status !== 'retry';
    const lost = new Set(this.#doomed.size > 0 ? outcomes.filter(isLost) : []);
    if (lost.size === 0) {
      this.#report(outcomes);
      return;
    }
    this.#report(outcomes.filter((outcome) => !lost.has(outcome)));
    for (const { randomId } of lost) simulator.lostReply(randomId);
    // The transport has had its answer and will say no more, so the lane must hear of the loss from here.
    const retries = [...lost].map(
      ({ randomId }): Outcome => ({ status: 'retry', randomId, error: LOST_REPLY }),
    );
    setTimeout(() => this.#report(retries), LOST_REPLY_MS);
  }

  #report(outcomes: Outcome[]): void {
    if (outcomes.length === 0 || this.#host.signal.aborted) return;
    this.#host.outcomes(outcomes);
    this.#simulator.answered(outcomes);
  }

  #takeUpdates(updates: Update[]): void {
    const { leases, hidden } = this.#simulator;
    if (!leases.held) {
      this.#host.updates(updates);
      return;
    }
    const passed: Update[] = [];
    for (const update of updates) {
      if (update.randomId && hidden.has(update.randomId)) {
        const deliver = () => this.#host.updates([update]);
        this.#tell({ confirmations: [update], stream: update.stream, deliver });
      } else if (leases.hits('dropNextUpdate', 'droppedUpdates') !== undefined) {
        this.#simulator.droppedUpdate(update);
      } else {
        passed.push(update);
      }
    }
    if (passed.length > 0) this.#host.updates(passed);
  }

  /** Resolves once an answer may be given. It is lost if the connection ends first. */
  async #withhold(confirmations: Withheld['confirmations'], stream?: string): Promise<void> {
    const item = { confirmations, stream };
    await new Promise<void>((deliver) => this.#tell({ ...item, deliver }));
    if (this.#betrayed(item)) throw toError(ENDED);
  }

  /** A page of history names its messages' sends. Its shape is the app's, so any mention counts. */
  #hiddenIn(answer: unknown): Withheld['confirmations'] {
    const { hidden } = this.#simulator;
    if (hidden.size === 0) return [];
    const text = JSON.stringify(answer ?? null);
    return [...hidden.keys()].filter((randomId) => text.includes(randomId)).map((randomId) => ({ randomId }));
  }

  #tell(item: Withheld): void {
    const overtakes = item.ordered && this.#withheld.some(({ stream }) => stream === item.stream);
    if ((this.#betrayed(item) || overtakes) && !this.#host.signal.aborted) this.#withheld.push(item);
    else item.deliver();
  }

  /** The first send with a lost reply that the item would confirm. */
  #betrayed({ confirmations }: Pick<Withheld, 'confirmations'>): string | undefined {
    const { hidden } = this.#simulator;
    if (hidden.size === 0) return undefined;
    return confirmations.find(({ randomId }) => hidden.has(randomId ?? ''))?.randomId;
  }
}

function confirmationsIn(difference: Difference): Partial<Confirmation>[] {
  if (difference.type === 'tooLong') return difference.confirmed ?? [];
  return 'updates' in difference ? difference.updates : [];
}
