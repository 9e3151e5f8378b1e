import type { Failure } from '../../protocol/errors.ts';
import type { Attempt, Outcome } from '../../protocol/wire.ts';

/** Of a request that is not bulk work. Twenty ordinary messages fit. */
const SMALL_LENGTH = 28 * 1024;
/** Under SvelteKit's limit on a body, even before it is compressed. */
const BULK_LENGTH = 448 * 1024;

interface Lane {
  readonly name: string;
  waiting: { attempt: Attempt; length: number }[];
  /** Of what waits. */
  length: number;
  unanswered: number;
  /** Why one of its attempts must be repeated. Until the worker starts over from there, the rest stay behind. */
  halt?: Failure;
}

interface SendQueueEvents {
  /** Resolves when the request has ended. */
  deliver(attempts: Attempt[]): Promise<void>;
  /** These will not leave. */
  withhold(attempts: Attempt[], error: Failure): void;
}

/**
 * Gathers attempts into requests. Requests can overtake each other, so a lane is in one at a time. Bulk work has
 * one request of its own, and small sends have two.
 */
export class SendQueue {
  readonly #events: SendQueueEvents;
  /** In the order of their turns. */
  readonly #lanes = new Map<string, Lane>();
  readonly #flying = new Map<string, Lane>();
  readonly #free = { small: 2, bulk: 1 };
  #isDue = false;

  constructor(events: SendQueueEvents) {
    this.#events = events;
  }

  add(attempts: Attempt[]): void {
    for (const attempt of attempts) {
      const lane = this.#lanes.get(attempt.lane) ?? {
        name: attempt.lane,
        waiting: [],
        length: 0,
        unanswered: 0,
      };
      const { length } = JSON.stringify(attempt);
      this.#lanes.set(lane.name, lane);
      if (attempt.after === undefined) lane.halt = undefined;
      lane.waiting.push({ attempt, length });
      lane.length += length;
    }
    this.#schedule();
  }

  /** Call before the worker hears of them. */
  answered(outcomes: Outcome[]): void {
    for (const outcome of outcomes) {
      const lane = this.#flying.get(outcome.randomId);
      if (!lane) continue;
      this.#flying.delete(outcome.randomId);
      lane.unanswered -= 1;
      if (outcome.status === 'retry') lane.halt ??= outcome.error;
    }
    this.#schedule();
  }

  /** Withholds those whose lane has halted, and returns the others. */
  unhalted(attempts: Attempt[]): Attempt[] {
    return attempts.filter((attempt) => {
      const halt = this.#lanes.get(attempt.lane)?.halt;
      if (halt) this.#events.withhold([attempt], halt);
      return !halt;
    });
  }

  #schedule(): void {
    if (!this.#isDue) queueMicrotask(() => this.#pump());
    this.#isDue = true;
  }

  #pump(): void {
    this.#isDue = false;
    const idle: Lane[] = [];
    for (const lane of this.#lanes.values()) {
      if (lane.halt && lane.waiting.length > 0) this.#events.withhold(this.#shift(lane, Infinity), lane.halt);
      if (lane.unanswered > 0 || lane.halt) continue;
      if (lane.waiting.length > 0) idle.push(lane);
      else this.#lanes.delete(lane.name);
    }
    // Where there are more small ones than fit, the newest is the one that someone is looking at.
    this.#start('small', idle.filter(({ length }) => length <= SMALL_LENGTH).reverse(), SMALL_LENGTH);
    this.#start('bulk', idle, BULK_LENGTH);
  }

  #start(slot: 'small' | 'bulk', lanes: Lane[], maxLength: number): void {
    if (this.#free[slot] === 0) return;
    const attempts: Attempt[] = [];
    let room = maxLength;
    for (const lane of lanes) {
      // A small lane goes whole, and a bulk request has room for one attempt of any size.
      const needed = slot === 'small' ? lane.length : (lane.waiting[0]?.length ?? 0);
      if (needed === 0 || (needed > room && attempts.length > 0)) continue;
      const { length } = lane;
      for (const attempt of this.#shift(lane, Math.max(room, needed))) {
        attempts.push(attempt);
        this.#flying.set(attempt.randomId, lane);
        lane.unanswered += 1;
      }
      room -= length - lane.length;
      this.#lanes.delete(lane.name);
      this.#lanes.set(lane.name, lane);
      if (room <= 0) break;
    }
    if (attempts.length === 0) return;
    this.#free[slot] -= 1;
    void this.#events.deliver(attempts).then(() => {
      this.#free[slot] += 1;
      this.#schedule();
    });
  }

  /** Takes as many of the lane's first attempts as fit. */
  #shift(lane: Lane, room: number): Attempt[] {
    let count = 0;
    let taken = 0;
    for (const { length } of lane.waiting) {
      if (taken + length > room) break;
      taken += length;
      count += 1;
    }
    lane.length -= taken;
    return lane.waiting.splice(0, count).map(({ attempt }) => attempt);
  }
}
