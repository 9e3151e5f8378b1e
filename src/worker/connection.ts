import { backoffMs, EAGER_RECONNECT, MAX_WAIT_MS, RECONNECT } from '../core/backoff.ts';
import { type Failure, isAuthFailure, toError, toFailure } from '../protocol/errors.ts';
import { type Heads, isHeads } from '../protocol/wire.ts';
import type { Link, LinkHost } from '../transports/transport.ts';
import type { Status } from './api.ts';
import { now } from './clock.ts';
import { PolicyWatch } from './policy-watch.ts';

/** A connection that ends sooner than this counts as a failure, or a flapping server would be hammered. */
const STABLE_MS = 1000;

const OPEN_MS = 10_000;
const MAX_OPEN_SCALE = 16;
const NOT_READY: Failure = { code: 'timeout', message: 'The connection did not open in time.' };
const NOT_HEADS: Failure = {
  code: 'transport-failed',
  message: '`host.ready` takes nothing, or the pts of each stream, as in { main: 0 }.',
};

/**
 * How long a link gets to become ready after `timeouts` missed deadlines: 10, 20, 10, 40, 10, 20, 10, 80 s and so
 * on. A slow link gets the time that it needs, and most tries still give up early on a hung handshake.
 */
function openDeadlineMs(timeouts: number): number {
  const tries = timeouts + 1;
  const largestPowerOfTwoInIt = tries & -tries;
  return OPEN_MS * Math.min(largestPowerOfTwoInIt, MAX_OPEN_SCALE);
}

const stateAfter = (error: Failure) => (isAuthFailure(error) ? 'unauthorized' : 'offline');

export type Lifecycle = Pick<LinkHost, 'signal' | 'opening' | 'ready' | 'lost' | 'reopen'>;

interface ConnectionEvents {
  open(lifecycle: Lifecycle): Link;
  opening: LinkHost['opening'];
  ready(behind: Heads): void;
  lost(): void;
  /** `report` may have something new to say. */
  changed(): void;
}

/** Keeps one link open: (connecting) -> online -> offline or unauthorized -> (backoff) -> connecting again. */
export class Connection {
  state: Status['connection'] = 'connecting';
  error: Failure | undefined;
  failures = 0;
  /** When the next link is opened. */
  deadline = Infinity;
  readonly #events: ConnectionEvents;
  readonly #policy: PolicyWatch;
  #trouble: Failure | undefined;
  #link: Link | undefined;
  #controller: AbortController | undefined;
  /** See `LinkHost.opening`. */
  #isOpening = false;
  #changedAt = -Infinity;
  #notBefore = 0;
  #jitter = 0;
  #timeouts = 0;
  /** How long the last link took to become ready. */
  #openedInMs = 0;
  #waiters: ((error?: Failure) => void)[] = [];

  constructor(lifetime: AbortSignal, events: ConnectionEvents) {
    this.#events = events;
    this.#policy = new PolicyWatch(() => {
      this.error = this.#policy.explain(this.error);
      this.noteTrouble(this.#trouble);
      events.changed();
    }, lifetime);
  }

  /** The link, while it takes work. */
  get link(): Link | undefined {
    return this.state === 'online' || this.#isOpening ? this.#link : undefined;
  }

  /** For `client.status`. */
  report(): Pick<Status, 'connection' | 'error'> {
    const trouble = this.#trouble;
    return trouble
      ? { connection: stateAfter(trouble), error: trouble }
      : { connection: this.state, error: this.error };
  }

  /** See `LinkHost.trouble`. */
  noteTrouble(error: Failure | undefined): void {
    this.#trouble = this.#policy.explain(error);
  }

  /** Opens a link if one is wanted and due. `eager` means that something is waiting to be sent. */
  maintain(wanted: boolean, eager: boolean): void {
    this.deadline = Infinity;
    if (!wanted) this.close();
    if (!wanted || this.#controller) return;
    const delayMs = backoffMs(eager ? EAGER_RECONNECT : RECONNECT, this.failures, this.#jitter);
    const dueAt = Math.max(this.#changedAt + delayMs, this.#notBefore);
    if (dueAt > now()) this.deadline = dueAt;
    else this.#open();
  }

  /** Skips the backoff, though not a wait that the server asked for. */
  nudge(): void {
    if (this.link) this.link.probe?.();
    else this.#changedAt = -Infinity;
  }

  /** Resolves with the link, or rejects if the next try at opening one fails. */
  whenReady(): Promise<Link> {
    return new Promise((resolve, reject) => {
      const settle = (error?: Failure) => (error ? reject(toError(error)) : resolve(this.#link as Link));
      if (this.link) settle();
      else if (this.error && this.#notBefore > now()) settle(this.error);
      else this.#waiters.push(settle);
    });
  }

  /** Ends the link without counting a failure. */
  close(state: Status['connection'] = 'connecting', error?: Failure): void {
    if (!this.#controller) return;
    this.#changedAt = -Infinity;
    this.#end(state, error);
  }

  #open(): void {
    const controller = new AbortController();
    const { signal } = controller;
    this.#controller = controller;
    const startedAt = now();
    const giveUp = () => {
      this.#timeouts += 1;
      lifecycle.lost(NOT_READY);
    };
    const timer = setTimeout(giveUp, Math.max(openDeadlineMs(this.#timeouts), 2 * this.#openedInMs));
    signal.addEventListener('abort', () => clearTimeout(timer));
    this.#openedInMs = 0;
    const lifecycle: Lifecycle = {
      signal,
      opening: async () => {
        if (signal.aborted) return;
        this.#isOpening = true;
        this.#settleWaiters();
        await this.#events.opening();
      },
      ready: (behind = {}) => {
        if (!isHeads(behind)) lifecycle.lost(NOT_HEADS);
        if (signal.aborted) return;
        // A source that resumes within one link is ready more than once.
        if (this.state !== 'online') {
          clearTimeout(timer);
          this.#changedAt = now();
          this.#openedInMs = Math.min(now() - startedAt, OPEN_MS * MAX_OPEN_SCALE);
          this.#timeouts = 0;
        }
        this.state = 'online';
        this.error = undefined;
        this.#events.ready(behind);
        // A transport may be ready before `open` has returned its link.
        queueMicrotask(() => signal.aborted || this.#settleWaiters());
      },
      lost: ({ code, message }, waitMs = 0) => {
        if (signal.aborted) return;
        const wasStable = this.state === 'online' && now() - this.#changedAt >= STABLE_MS;
        this.failures = wasStable ? 1 : this.failures + 1;
        this.#changedAt = now();
        this.#jitter = Math.random();
        // Every client gets the same wait, so spread it, or they would all return together.
        this.#notBefore = now() + Math.min(waitMs, MAX_WAIT_MS) * (1 + this.#jitter / 2);
        const error = this.#policy.explain({ code, message }) as Failure;
        this.#settleWaiters({ code: 'offline', message: `The server can't be reached. ${error.message}` });
        this.#end(stateAfter({ code, message }), error);
      },
      reopen: () => {
        if (!signal.aborted) this.close(this.error && this.state, this.error);
        return this.whenReady();
      },
    };
    try {
      this.#link = this.#events.open(lifecycle);
    } catch (error) {
      lifecycle.lost(toFailure(error, 'transport-failed'));
    }
  }

  #end(state: Status['connection'], error: Failure | undefined): void {
    this.state = state;
    this.error = error;
    this.#isOpening = false;
    this.#controller?.abort();
    this.#controller = this.#link = this.#trouble = undefined;
    this.#events.lost();
  }

  #settleWaiters(error?: Failure): void {
    for (const settle of this.#waiters.splice(0)) settle(error);
  }
}
