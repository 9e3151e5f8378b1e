import { AsyncResource } from 'node:async_hooks';
import { toError } from '../../protocol/errors.ts';
import { SHUTTING_DOWN, UNAVAILABLE } from '../errors.ts';
import type { Shares } from '../fairness/shares.ts';
import type { Turns } from '../fairness/turns.ts';
import type { Monitor } from '../monitor.ts';
import type { Peers } from '../peers.ts';
import type { Hub } from '../streams/hub.ts';
import type { Tasks } from '../tasks.ts';
import { atMost, nextLoop, type Timer } from '../timers.ts';
import { Batch, type BatchEnvironment, type BatchResult } from './batch.ts';
import { type Job, postpone } from './job.ts';
import { JobQueue } from './queue.ts';

/** Roughly what this process can write to its sockets in a millisecond. */
const PUSHED_BYTES_PER_MS = 200_000;
/** On PostgreSQL, a batch that takes longer is left to go on, and the next runs beside it. */
const SLOW_MS = 50;
const MAX_OPEN_BATCHES = 3;

interface Environment extends BatchEnvironment {
  hub: Hub;
  peers: Peers;
  shares: Shares;
  turns: Turns;
  monitor: Monitor;
  tasks: Pick<Tasks, 'run'>;
}

/** Group commit: whatever arrives during one transaction shares the next. */
export class Committer {
  readonly #environment: Environment;
  readonly #queue: JobQueue;
  #parked = 0;
  #isDraining = false;
  #restTimer: Timer | undefined;
  /** Set by `close`, and called when no job is left. */
  #onIdle: (() => void) | undefined;

  constructor(environment: Environment) {
    this.#environment = environment;
    this.#queue = new JobQueue(environment.shares);
  }

  get queued(): number {
    return this.#queue.size + this.#parked;
  }

  submit(...jobs: Job[]): void {
    const context = new AsyncResource('tabpost');
    for (const job of jobs) {
      job.context = context;
      if (this.#onIdle) postpone(job, toError(SHUTTING_DOWN));
      else this.#queue.add(job);
    }
    void this.#drain();
  }

  /** Drops the account's matching jobs that have not begun. */
  drop(account: string, matches: (job: Job) => boolean): void {
    for (const job of this.#queue.remove(account, (each) => !each.parked && matches(each)))
      postpone(job, toError(UNAVAILABLE));
  }

  /** Finishes the queued jobs, and refuses new ones. */
  close(): Promise<void> {
    return new Promise((resolve) => {
      this.#onIdle = resolve;
      void this.#drain();
    });
  }

  async #drain(): Promise<void> {
    if (this.#isDraining) return;
    this.#isDraining = true;
    const { database, turns } = this.#environment;
    clearTimeout(this.#restTimer);
    for (;;) {
      // Lets every socket that is readable in this turn of the event loop join in.
      await nextLoop();
      if (this.#queue.openBatches >= MAX_OPEN_BATCHES) break;
      const { portions, restMs } = this.#queue.take();
      if (portions.length === 0) {
        if (Number.isFinite(restMs)) this.#restTimer = setTimeout(() => this.#drain(), restMs);
        break;
      }
      const running = this.#run(portions);
      await (database.dialect === 'sqlite' ? running : turns.giveWayTo(atMost(running, SLOW_MS)));
    }
    this.#isDraining = false;
    if (this.#onIdle && this.queued + this.#queue.openBatches === 0) this.#onIdle();
  }

  async #run(portions: Job[][]): Promise<void> {
    this.#queue.finish(portions, await this.#commit(portions.flat()));
    void this.#drain();
  }

  /** Returns the jobs that are still to run. */
  async #commit(jobs: Job[]): Promise<Job[]> {
    const { database, hub, peers, monitor } = this.#environment;
    const startedAt = Date.now();
    const turn = jobs.some(({ locks }) => locks === undefined) ? 'exclusive' : 'shared';
    let keys: string[] = [];
    let batch: Batch | undefined;
    let isCommitting = false;
    let committed: BatchResult;
    try {
      committed = await database.write(
        async (connection) => {
          batch?.abandon();
          batch = new Batch(this.#environment, connection, jobs);
          const result = await batch.run();
          keys = result.appended.map(({ key }) => key);
          if (keys.length > 0) await connection.notify(() => peers.encodeWakes(keys));
          isCommitting = true;
          return result;
        },
        { turn },
      );
    } catch (error) {
      batch?.abandon();
      // The commit may have landed, and only its answer been lost.
      peers.disownSent();
      hub.wake(keys);
      return this.#recover(jobs, error, isCommitting);
    }
    const { replies, appended, updates, parked, unrun } = committed;
    this.#charge(committed);
    hub.committed(appended);
    for (const task of committed.tasks) this.#environment.tasks.run(task);
    for (const reply of replies) reply();
    for (const job of parked) void this.#park(job);
    monitor.metric({ name: 'commit', jobs: replies.length, updates, durationMs: Date.now() - startedAt });
    return unrun;
  }

  /** An account pays for its handlers, for its part of the batch's writing, and for pushing what it published. */
  #charge({ bills, handledAt }: BatchResult): void {
    const { database, hub, shares } = this.#environment;
    const writingMs = Math.max(0, Date.now() - handledAt - database.linkMs);
    let totalBytes = 0;
    for (const { bytes } of bills.byAccount.values()) totalBytes += bytes;
    for (const [account, { handlerMs, bytes, published }] of bills.byAccount) {
      let pushedBytes = 0;
      for (const [key, length] of published) pushedBytes += length * hub.audienceOf(key);
      const costMs = handlerMs + (writingMs * bytes) / totalBytes + pushedBytes / PUSHED_BYTES_PER_MS;
      if (account === undefined) continue;
      shares.charge(account, costMs);
      this.#queue.noteSlowness(account, handlerMs > SLOW_MS);
    }
  }

  async #park(job: Job): Promise<void> {
    this.#parked += 1;
    this.#queue.block(job);
    await job.parked?.handling.stirred();
    // Never in the middle of a batch's ending, which has yet to put this account's later jobs back.
    await nextLoop();
    this.#parked -= 1;
    this.#queue.unblock(job);
    void this.#drain();
  }

  async #recover(jobs: Job[], error: unknown, mayHaveCommitted: boolean): Promise<Job[]> {
    const { database, failures, monitor } = this.#environment;
    const [first] = jobs;
    if (database.isTransient(error)) {
      monitor.error('The database is unavailable.', error);
      for (const job of jobs) postpone(job, error, { mayHaveCommitted });
      return [];
    }
    // One job spoiled the transaction, say by a deferred constraint. Halving finds it and spares the others.
    const half = jobs.length >> 1;
    if (half > 0) return (await this.#commit(jobs.slice(0, half))).concat(jobs.slice(half));
    if (first?.attempt) first.settle(failures.record(first, error), false);
    else first?.reject(error);
    return [];
  }
}
