import type { Rate } from '../types.ts';

const FORGET_EVERY_MS = 60_000;

interface Bucket {
  tokens: number;
  at: number;
}

/** A token bucket per account. */
export class RateLimiter {
  readonly #rate: Rate;
  readonly #buckets = new Map<string, Bucket>();
  #forgotAt = Date.now();

  constructor(rate: Rate) {
    this.#rate = rate;
  }

  /** Grants as much of `count` as the account has left. `waitMs` is when the rest, or a second's worth, is available. */
  take(account: string, count = 1): { granted: number; waitMs: number } {
    const now = Date.now();
    if (Math.abs(now - this.#forgotAt) > FORGET_EVERY_MS) this.#forgetFullBuckets(now);
    const { perSecond, burst } = this.#rate;
    const bucket = this.#buckets.get(account);
    const available = bucket ? this.#tokensAt(bucket, now) : burst;
    const granted = Math.min(count, Math.floor(available));
    const tokens = available - granted;
    this.#buckets.set(account, { tokens, at: now });
    if (granted === count) return { granted, waitMs: 0 };
    const wanted = Math.max(1, Math.min(count - granted, perSecond, burst));
    return { granted, waitMs: Math.ceil(((wanted - tokens) / perSecond) * 1000) };
  }

  #tokensAt({ tokens, at }: Bucket, now: number): number {
    const refill = now > at ? ((now - at) / 1000) * this.#rate.perSecond : 0;
    return Math.min(this.#rate.burst, tokens + refill);
  }

  #forgetFullBuckets(now: number): void {
    this.#forgotAt = now;
    for (const [account, bucket] of this.#buckets) {
      if (this.#tokensAt(bucket, now) === this.#rate.burst) this.#buckets.delete(account);
    }
  }
}
