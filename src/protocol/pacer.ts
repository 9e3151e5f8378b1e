/**
 * What a socket has been handed can't be overtaken, and kernels and proxies take megabytes. So each end keeps only
 * little more than a round trip of parts under way, and learns how much that is from the other end's acks.
 */
import { PART_LENGTH } from './parts.ts';

/** Under a second at 50 kB/s. */
const FIRST_WINDOW = 32 * 1024;
const MIN_WINDOW = 8 * 1024;
const MAX_WINDOW = 8 * 1024 * 1024;
const PARTS_PER_WINDOW = 8;
const MAX_PART_LENGTH = 256 * 1024;
/** Beside a quarter of a round trip, how long a part may wait in the link's queues. */
const QUEUE_MS = 50;
/** An ack that is this late shows a slow link, and not just a busy processor. */
const SLOW_MS = 300;
/** With no ack for this long, pacing gives way. A proxy may hold parts until their frame is whole. */
export const STALL_MS = 4000;
/** The parts that come within this time share an ack. */
const ACK_MS = 10;

/** The receiving end: returns what to call for each part. */
export function acknowledger(ack: (parts: number) => void): () => void {
  let parts = 0;
  let isDue = false;
  return () => {
    parts += 1;
    if (isDue) return;
    isDue = true;
    setTimeout(() => {
      isDue = false;
      ack(parts);
    }, ACK_MS);
  };
}

interface Part {
  length: number;
  at: number;
  /** The length under way once it was written. */
  flight: number;
}

export class Pacer {
  window = FIRST_WINDOW;
  isSlow = false;
  readonly #unacked: Part[] = [];
  #acked = 0;
  #flight = 0;
  #fastestMs = Infinity;
  #heardAt = 0;

  get awaitsAck(): boolean {
    return this.#unacked.length > 0;
  }

  /** How long the next part may be, or 0 to wait. `credit` stands in for the window until the link proves slow. */
  room(credit: number, now: number): number {
    if (this.awaitsAck && Math.abs(now - this.#heardAt) >= STALL_MS) this.window = Infinity;
    const limit = this.isSlow ? this.window : Math.max(this.window, credit);
    if (this.#flight >= limit) return 0;
    // Each part is a sign of life, so only a window that was measured makes them large.
    const measured = this.window < Infinity ? this.window / PARTS_PER_WINDOW : PART_LENGTH;
    const trusted = limit > this.window ? Math.max(PART_LENGTH, limit / 64) : 0;
    return Math.ceil(Math.min(Math.max(measured, trusted), MAX_PART_LENGTH));
  }

  wrote(length: number, now: number): void {
    if (!this.awaitsAck) this.#heardAt = now;
    this.#flight += length;
    this.#unacked.push({ length, at: now, flight: this.#flight });
  }

  /** `parts` is how many have arrived in all. */
  acked(parts: number, now: number): void {
    for (const { length, at, flight } of this.#unacked.splice(0, parts - this.#acked)) {
      this.#acked += 1;
      this.#flight -= length;
      this.#heardAt = now;
      const tookMs = Math.max(now - at, 1);
      this.#fastestMs = Math.min(this.#fastestMs, tookMs);
      const targetMs = 1.25 * this.#fastestMs + QUEUE_MS;
      const fit = (flight * targetMs) / tookMs;
      // A timely ack says nothing against a larger window: there may have been no more to send.
      const window = tookMs <= targetMs ? Math.max(this.window, fit) : fit;
      this.window = Math.min(Math.max(window, MIN_WINDOW), MAX_WINDOW);
      this.isSlow ||= tookMs > targetMs + SLOW_MS;
    }
  }
}
