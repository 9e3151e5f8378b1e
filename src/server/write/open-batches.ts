import type { Job } from './job.ts';

interface Held {
  accounts: Set<string | undefined>;
  locks: Set<string>;
  isExclusive: boolean;
}

/** The batches under way, and the jobs that would wait for their locks and so hold up a batch of their own. */
export class OpenBatches {
  /** What each holds is worked out only if another batch is to run beside it. */
  readonly #open = new Map<Job[][], Held | undefined>();
  /** Those that were open when a job that runs alone began to wait. Once they have ended, it goes next. */
  #awaited: Job[][][] | undefined;

  get size(): number {
    return this.#open.size;
  }

  add(portions: Job[][]): void {
    this.#open.set(portions, undefined);
  }

  delete(portions: Job[][]): void {
    this.#open.delete(portions);
    if (this.#open.size === 0) this.#awaited = undefined;
  }

  excludes({ account, locks }: Job): boolean {
    if (this.#open.size === 0) return false;
    if (!locks) this.#awaited ??= [...this.#open.keys()];
    if (!locks || this.#awaited?.every((portions) => !this.#open.has(portions))) return true;
    return [...this.#open.keys()].some((portions) => {
      const held = this.#open.get(portions) ?? heldBy(portions.flat());
      this.#open.set(portions, held);
      return held.isExclusive || held.accounts.has(account) || locks.some((name) => held.locks.has(name));
    });
  }
}

function heldBy(jobs: Job[]): Held {
  return {
    accounts: new Set(jobs.map(({ account }) => account)),
    locks: new Set(jobs.flatMap(({ locks = [] }) => locks)),
    isExclusive: jobs.some(({ locks }) => locks === undefined),
  };
}
