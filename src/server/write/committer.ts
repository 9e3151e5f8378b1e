import { toError } from '../../protocol/errors.ts';
import { SHUTTING_DOWN, UNAVAILABLE } from '../errors.ts';
import type { Monitor } from '../monitor.ts';
import type { Peers } from '../peers.ts';
import type { Hub } from '../streams/hub.ts';
import { Batch, type BatchEnvironment, type BatchResult } from './batch.ts';
import type { Job } from './job.ts';

const MAX_BATCH_JOBS = 5000;
const MAX_BATCH_BYTES = 8 * 1024 * 1024;
const UNAVAILABLE_WAIT_MS = 250;

interface Environment extends BatchEnvironment {
  hub: Hub;
  peers: Peers;
  monitor: Monitor;
}

/** Group commit: jobs run first in, first out, and whatever arrives during one transaction shares the next. */
export class Committer {
  readonly #environment: Environment;
  #queue: Job[] = [];
  #draining: Promise<void> | undefined;
  #isClosed = false;

  constructor(environment: Environment) {
    this.#environment = environment;
  }

  get queued(): number {
    return this.#queue.length;
  }

  submit(job: Job): void {
    if (this.#isClosed) {
      postpone(job, toError(SHUTTING_DOWN));
      return;
    }
    this.#queue.push(job);
    this.#draining ??= this.#drain();
  }

  /** Finishes the queued jobs, and refuses new ones. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#draining;
  }

  async #drain(): Promise<void> {
    while (this.#queue.length > 0) {
      // Lets every socket that is readable in this turn of the event loop join in.
      await new Promise((resolve) => setImmediate(resolve));
      const done = await this.#commit(this.#nextBatch());
      this.#queue.splice(0, done);
    }
    this.#draining = undefined;
  }

  #nextBatch(): Job[] {
    const jobs: Job[] = [];
    let size = 0;
    for (const job of this.#queue) {
      size += job.size;
      if (jobs.push(job) === MAX_BATCH_JOBS || size > MAX_BATCH_BYTES) break;
    }
    return jobs;
  }

  /** Returns how many of the jobs, from the first on, have been answered. */
  async #commit(jobs: Job[]): Promise<number> {
    const { database, hub, peers, monitor } = this.#environment;
    const startedAt = Date.now();
    let keys: string[] = [];
    let committed: BatchResult;
    try {
      committed = await database.write(async (connection) => {
        const result = await new Batch(this.#environment, connection, jobs).run();
        keys = result.appended.map(({ key }) => key);
        if (keys.length > 0) await connection.notify(() => peers.encodeWakes(keys));
        return result;
      });
    } catch (error) {
      // The commit may have landed, and only its answer been lost.
      peers.disownSent();
      hub.wake(keys);
      return this.#recover(jobs, error);
    }
    const { replies, appended, updates } = committed;
    hub.committed(appended);
    for (const reply of replies) reply();
    monitor.metric({ name: 'commit', jobs: replies.length, updates, durationMs: Date.now() - startedAt });
    return replies.length;
  }

  async #recover(jobs: Job[], error: unknown): Promise<number> {
    const { database, failures, monitor } = this.#environment;
    const [first] = jobs;
    if (database.isTransient(error)) {
      monitor.error('The database is unavailable.', error);
      for (const job of jobs) postpone(job, error);
      return jobs.length;
    }
    // One job spoiled the transaction, say by a deferred constraint. Halving finds it and spares the others.
    if (jobs.length > 1) return this.#commit(jobs.slice(0, jobs.length >> 1));
    if (first?.account === undefined) first?.reject(error);
    else first.settle(failures.record(first, error), false);
    return 1;
  }
}

function postpone(job: Job, error: unknown): void {
  if (job.account === undefined) job.reject(error);
  else
    job.settle(
      { randomId: job.attempt.randomId, status: 'retry', error: UNAVAILABLE, waitMs: UNAVAILABLE_WAIT_MS },
      false,
    );
}
