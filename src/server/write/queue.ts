import { getOrCreate } from '../collections.ts';
import type { Shares } from '../fairness/shares.ts';
import type { Job } from './job.ts';
import { OpenBatches } from './open-batches.ts';

/** What a batch takes in all, and from one account while others are at work. About 25 and 3 ms of processor time. */
const BATCH = { jobs: 1000, bytes: 1024 * 1024 };
const PORTION = { jobs: 100, bytes: 64 * 1024 };
const LARGE_BYTES = 256 * 1024;

/** The app's own transactions have no account. */
type Owner = string | undefined;

/** Jobs that wait for a batch. Each account's keep their order, and accounts take turns. */
export class JobQueue {
  readonly #shares: Shares;
  /** In the order of their turns. */
  readonly #lines = new Map<Owner, Job[]>();
  /** Accounts whose first job is parked. Those behind it must not overtake it. */
  readonly #blocked = new Set<Owner>();
  /** Accounts whose latest handlers were slow. Each gets batches of its own, so that nobody waits in them. */
  readonly #slow = new Set<Owner>();
  readonly #open = new OpenBatches();

  constructor(shares: Shares) {
    this.#shares = shares;
  }

  get size(): number {
    let size = 0;
    for (const line of this.#lines.values()) size += line.length;
    return size;
  }

  get openBatches(): number {
    return this.#open.size;
  }

  add(job: Job): void {
    this.#lineOf(job).push(job);
  }

  /** Ends a batch. Jobs that it left are first in their lines again, and accounts that it served go to the back. */
  finish(portions: Job[][], unrun: Job[]): void {
    this.#open.delete(portions);
    for (const job of unrun.toReversed()) this.#lineOf(job).unshift(job);
    for (const [job] of portions) {
      const line = this.#lines.get(job?.account) ?? [];
      if (line[0] === job) continue;
      this.#lines.delete(job?.account);
      if (line.length > 0) this.#lines.set(job?.account, line);
    }
  }

  noteSlowness(account: string, isSlow: boolean): void {
    if (isSlow) this.#slow.add(account);
    else this.#slow.delete(account);
  }

  block({ account }: Job): void {
    if (account !== undefined) this.#blocked.add(account);
  }

  unblock(job: Job): void {
    this.#blocked.delete(job.account);
    this.#lineOf(job).unshift(job);
  }

  /** Removes and returns the account's jobs that match. */
  remove(account: string, matches: (job: Job) => boolean): Job[] {
    const line = this.#lines.get(account) ?? [];
    const kept = line.filter((job) => !matches(job));
    if (kept.length > 0) this.#lines.set(account, kept);
    else this.#lines.delete(account);
    return line.filter(matches);
  }

  /**
   * The next batch, by account. It has no job that would wait for an open batch's locks.
   * If it is empty, `restMs` is how soon an account that rests may go on.
   */
  take(): { portions: Job[][]; restMs: number } {
    const portions: Job[][] = [];
    const room = { ...BATCH };
    let restMs = Number.POSITIVE_INFINITY;
    for (const [owner, line] of this.#lines) {
      if (room.jobs <= 0 || room.bytes <= 0) break;
      if (this.#blocked.has(owner) || !line[0] || this.#open.excludes(line[0])) continue;
      const ownRestMs = owner === undefined ? 0 : this.#shares.restMs(owner);
      if (ownRestMs > 0) {
        restMs = Math.min(restMs, ownRestMs);
      } else if (!this.#slow.has(owner)) {
        portions.push(this.#takePortion(owner, line, room));
      } else if (portions.length === 0) {
        portions.push(this.#takePortion(owner, line, room));
        break;
      }
    }
    if (portions.length > 0) this.#open.add(portions);
    return { portions, restMs };
  }

  #takePortion(owner: Owner, line: Job[], room: typeof BATCH): Job[] {
    const most = owner !== undefined && this.#shares.isContended(owner) ? PORTION : BATCH;
    let count = 0;
    let bytes = 0;
    for (const job of line) {
      if (this.#open.excludes(job)) break;
      bytes += job.size;
      if (++count === most.jobs || bytes >= most.bytes) break;
    }
    if (owner !== undefined && bytes >= LARGE_BYTES) this.#shares.reserve(owner);
    room.jobs -= count;
    // So that one large send does not put off the small ones behind it.
    room.bytes -= Math.min(bytes, BATCH.bytes / 2);
    return line.splice(0, count);
  }

  #lineOf({ account }: Job): Job[] {
    return getOrCreate(this.#lines, account, () => []);
  }
}
