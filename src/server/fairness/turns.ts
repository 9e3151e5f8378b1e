import { inThisContext } from '../async-context.ts';
import { atMost } from '../timers.ts';
import type { Shares } from './shares.ts';

/** How long tasks may run before the event loop gets to poll its sockets again. */
export const SLICE_MS = 4;
const GIVE_WAY_MS = 6;

/** An account, which pays for its tasks from its share, or any object whose tasks must keep their order. */
type Party = string | object;

/** Everyone whose credentials have yet to be checked. However many they are, they get every other turn. */
export const NEWCOMERS: Party = {};

/** Runs synchronous tasks: at once while the event loop has time, and otherwise one for each party in turn. */
export class Turns {
  readonly #shares: Shares;
  readonly #queues = new Map<Party, (() => void)[]>();
  /** Parties that have a queue and are not resting, in the order of their turns. */
  readonly #ready = new Set<Party>();
  #sliceStart: number | undefined;
  #urgent: Promise<unknown> | undefined;

  constructor(shares: Shares) {
    this.#shares = shares;
  }

  /** `task` must not throw. */
  run(party: Party, task: () => void): void {
    const queue = this.#queues.get(party);
    if (queue) {
      queue.push(inThisContext(task));
    } else if (this.#hasTime() && this.#restMs(party) === 0) {
      this.#perform(party, task);
    } else {
      this.#queues.set(party, [inThisContext(task)]);
      this.#line(party);
    }
  }

  /** `work` needs many rounds of the event loop, so it gets some empty ones after each slice that was used up. */
  async giveWayTo<T>(work: Promise<T>): Promise<T> {
    this.#urgent = work.catch(() => {});
    try {
      return await work;
    } finally {
      this.#urgent = undefined;
    }
  }

  #line(party: Party): void {
    const restMs = this.#restMs(party);
    if (restMs > 0) {
      setTimeout(() => this.#line(party), restMs);
    } else {
      this.#ready.add(party);
      this.#openSlice();
    }
  }

  #openSlice(): number {
    if (this.#sliceStart === undefined) {
      this.#sliceStart = Date.now();
      setImmediate(() => this.#endSlice());
    }
    return this.#sliceStart;
  }

  #hasTime(): boolean {
    return Math.abs(Date.now() - this.#openSlice()) < SLICE_MS;
  }

  async #endSlice(): Promise<void> {
    if (this.#urgent && !this.#hasTime()) await atMost(this.#urgent, GIVE_WAY_MS);
    this.#nextSlice();
  }

  #nextSlice(): void {
    this.#sliceStart = undefined;
    // A party that lines up again is met again by this loop.
    for (const party of this.#ready) {
      if (!this.#hasTime()) return;
      this.#giveTurn(party);
      if (this.#ready.has(NEWCOMERS) && this.#hasTime()) this.#giveTurn(NEWCOMERS);
    }
  }

  #giveTurn(party: Party): void {
    this.#ready.delete(party);
    const queue = this.#queues.get(party) ?? [];
    if (this.#restMs(party) === 0) this.#perform(party, queue.shift() as () => void);
    if (queue.length > 0) this.#line(party);
    else this.#queues.delete(party);
  }

  #perform(party: Party, task: () => void): void {
    const startedAt = Date.now();
    task();
    if (typeof party === 'string') this.#shares.charge(party, Date.now() - startedAt);
  }

  #restMs(party: Party): number {
    return typeof party === 'string' ? this.#shares.restMs(party) : 0;
  }
}
