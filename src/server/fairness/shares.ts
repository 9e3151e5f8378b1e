/** While others are at work, an account gets one part in this many of the server's time. */
const PARTS = 3;
/** What an account that has been quiet may use at once. It covers anything that a person does by hand. */
const CREDIT_MS = 20 * PARTS;
/** A stall of the database or a jump of the clock is nobody's doing, so one piece of work counts for at most this. */
const MAX_COST_MS = 1000;
const MAX_REST_MS = PARTS * MAX_COST_MS;
/** Others who come less often than this are served in their turn, which is all that they would gain from a rest. */
const ACTIVE_MS = 250;
const RESERVED_MS = 20;
const FORGET_EVERY_MS = 60_000;

/**
 * Counts the time that each account's frames, reads and writes take. An account that has used more than its share
 * rests, and its work waits. An account that has the server to itself never rests.
 */
export class Shares {
  readonly #restsUntil = new Map<string, number>();
  #latest = { account: '', at: Number.NEGATIVE_INFINITY };
  /** When an account other than the latest one last worked. */
  #otherAt = Number.NEGATIVE_INFINITY;
  #forgotAt = Date.now();

  charge(account: string, costMs: number): void {
    const now = Date.now();
    if (account !== this.#latest.account) this.#otherAt = this.#latest.at;
    this.#latest = { account, at: now };
    if (Math.abs(now - this.#forgotAt) > FORGET_EVERY_MS) this.#forget(now);
    if (costMs <= 0 || !this.isContended(account)) return;
    const from = Math.max(this.#restsUntil.get(account) ?? 0, now - CREDIT_MS);
    this.#restsUntil.set(account, Math.min(from + PARTS * Math.min(costMs, MAX_COST_MS), now + MAX_REST_MS));
  }

  /** Long work of the account is about to begin, and is charged only at its end. Nothing else of it is to join in. */
  reserve(account: string): void {
    if (this.isContended(account))
      this.#restsUntil.set(account, Math.max(this.#restsUntil.get(account) ?? 0, Date.now() + RESERVED_MS));
  }

  /** Whether another account has worked just now. */
  isContended(account: string): boolean {
    const otherAt = account === this.#latest.account ? this.#otherAt : this.#latest.at;
    return Math.abs(Date.now() - otherAt) < ACTIVE_MS;
  }

  restMs(account: string): number {
    const leftMs = (this.#restsUntil.get(account) ?? 0) - Date.now();
    // More is left only if the clock was set back.
    return leftMs > MAX_REST_MS ? 0 : Math.max(0, leftMs);
  }

  #forget(now: number): void {
    this.#forgotAt = now;
    for (const [account, until] of this.#restsUntil)
      if (until < now - CREDIT_MS) this.#restsUntil.delete(account);
  }
}
