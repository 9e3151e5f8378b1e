/** One transaction: the dedup keys, effects, results and pts of many jobs commit together or not at all. */
import type { Failure } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import type { Outcome } from '../../protocol/wire.ts';
import { getOrCreate } from '../collections.ts';
import { INTERNAL, RejectError, RetryError } from '../errors.ts';
import type { Connection, Database } from '../sql/database.ts';
import type { Appended, Draft, Log } from '../streams/log.ts';
import { ownerLine } from '../streams/log-row.ts';
import { keepReadable } from '../streams/members.ts';
import { scoped, streamOfKey } from '../streams/names.ts';
import type { Failures } from './failures.ts';
import type { Job, KeyedJob, PlainJob } from './job.ts';
import { answers, readOutcomes, type StoredOutcome, toOutcome, writeOutcomes } from './outcomes.ts';
import { namedLock, Step, Workspace } from './step.ts';
import { Watchdog } from './watchdog.ts';

/** Once its handlers have run this long, a batch commits what it has, so slow ones don't hold back every reply. */
const BUDGET_MS = 100;
const OUT_OF_ORDER = { code: 'out-of-order', message: 'An earlier send of this lane must go first.' };
const KEY_REUSED = { code: 'key-reused', message: 'This key was used for another payload. Use a new key.' };

export interface BatchEnvironment {
  database: Database;
  log: Log;
  failures: Failures;
  handlerTimeoutMs: number;
}

export interface BatchResult {
  /** One for each job that ran, from the first on. To be called after the commit. */
  replies: (() => void)[];
  appended: Appended[];
  updates: number;
}

export class Batch {
  readonly #environment: BatchEnvironment;
  readonly #workspace: Workspace;
  readonly #watchdog: Watchdog;
  readonly #drafts: Draft[] = [];
  readonly #fresh = new Map<string, StoredOutcome>();
  readonly #published: { account: string; stored: StoredOutcome; drafts: Draft[] }[] = [];
  #known = new Map<string, StoredOutcome>();

  constructor(environment: BatchEnvironment, connection: Connection, jobs: Job[]) {
    this.#environment = environment;
    this.#workspace = new Workspace(connection, jobs);
    this.#watchdog = new Watchdog(environment.handlerTimeoutMs);
  }

  async run(): Promise<BatchResult> {
    const { connection, jobs } = this.#workspace;
    // With its account locked, a key that is absent now stays absent until this commits.
    await connection.lock(locksOf(jobs));
    this.#known = await readOutcomes(connection, keysOf(jobs));

    const replies: (() => void)[] = [];
    const startedAt = Date.now();
    try {
      for (const job of jobs) {
        replies.push(await (job.account === undefined ? this.#runPlain(job) : this.#runKeyed(job)));
        if (Date.now() - startedAt > BUDGET_MS) break;
      }
    } finally {
      this.#watchdog.stop();
    }

    await this.#workspace.flush();
    const appended = await this.#environment.log.append(connection, this.#drafts);
    await this.#placeOutcomes();
    await writeOutcomes(connection, this.#fresh.values());
    return { replies, appended, updates: this.#drafts.length };
  }

  async #runPlain(job: PlainJob): Promise<() => void> {
    const step = new Step(this.#workspace, job);
    try {
      const value = await this.#start(job, step);
      await step.keep();
      for (const draft of step.drafts) this.#drafts.push(draft);
      return () => job.resolve(value);
    } catch (error) {
      await this.#undo(step, error);
      return () => job.reject(error);
    }
  }

  /** The four rules under "Sending" in docs/protocol.md. */
  #runKeyed(job: KeyedJob): (() => void) | Promise<() => void> {
    const { account, attempt, id } = job;
    const { randomId, after } = attempt;

    const isInTurn =
      after === undefined ||
      (!job.outOfTurn?.has(after) && answers(this.#find(scoped(account, after)), attempt.afterGeneration));
    const stored = this.#find(id);
    if (answers(stored, attempt.generation)) {
      if (isInTurn) job.outOfTurn?.delete(randomId);
      else job.outOfTurn?.add(randomId);
      const isReused =
        !attempt.cancel && stored.status !== 'cancelled' && stored.fingerprint !== job.fingerprint;
      const isRefused = isReused && stored.status === 'sent';
      return () =>
        job.settle(
          isRefused ? { randomId, status: 'rejected', error: KEY_REUSED } : toOutcome(randomId, stored, true),
          isReused,
        );
    }
    if (!isInTurn) return retry(job, OUT_OF_ORDER);
    if (attempt.cancel) return reply(job, this.#store(job, 'cancelled', {}));
    if (this.#environment.failures.isExhausted(job)) {
      return reply(job, this.#store(job, 'rejected', { error: INTERNAL }));
    }
    return this.#runOperation(job);
  }

  async #runOperation(job: KeyedJob): Promise<() => void> {
    const step = new Step(this.#workspace, job);
    try {
      const result = (await this.#start(job, step)) as Json | undefined;
      // Before the step is kept, so that a result which isn't JSON undoes it.
      const json = JSON.stringify(result);
      const confirmation = job.confirmWith ? JSON.stringify(job.confirmWith(result)) : json;
      const kept = step.keep();
      if (kept) await kept;

      const stored = this.#store(job, 'sent', { result });
      const owner = ownerLine(job.account, job.attempt.randomId, confirmation);
      for (const draft of step.drafts) {
        draft.owner = owner;
        this.#drafts.push(draft);
      }
      this.#published.push({ account: job.account, stored, drafts: step.drafts });
      return reply(job, stored);
    } catch (error) {
      await this.#undo(step, error);
      if (error instanceof RetryError) return retry(job, describe(error), error.waitMs);
      if (error instanceof RejectError)
        return reply(job, this.#store(job, 'rejected', { error: describe(error) }));
      return () => job.settle(this.#environment.failures.record(job, error), false);
    }
  }

  #start(job: Job, step: Step): unknown {
    // On SQLite a handler may write through the app's own handle, unseen by the step.
    const needsSavepoint = !job.isContained && this.#environment.database.dialect === 'sqlite';
    const returned = needsSavepoint ? step.enter().then(() => job.run(step)) : job.run(step);
    return isThenable(returned) ? this.#watchdog.watch(returned) : returned;
  }

  async #undo(step: Step, error: unknown): Promise<void> {
    // The database's own trouble is no verdict on the job, and fails the whole batch.
    if (this.#environment.database.isTransient(error)) throw error;
    await step.undo();
  }

  #find(id: string): StoredOutcome | undefined {
    return this.#fresh.get(id) ?? this.#known.get(id);
  }

  #store(
    { id, attempt, fingerprint }: KeyedJob,
    status: StoredOutcome['status'],
    detail: StoredOutcome['detail'],
  ): StoredOutcome {
    const stored = {
      id,
      status,
      generation: attempt.generation ?? 0,
      fingerprint,
      detail,
    };
    this.#fresh.set(id, stored);
    return stored;
  }

  /** Sets each result's `at`. It must be on a stream that the sender reads, or its entry would wait for ever. */
  async #placeOutcomes(): Promise<void> {
    const asked = new Map<string, Set<string>>();
    for (const { account, drafts } of this.#published) {
      const keys = getOrCreate(asked, account, () => new Set());
      for (const { key } of drafts) keys.add(key);
    }
    const readable = await keepReadable(this.#workspace.connection, asked);
    for (const { account, stored, drafts } of this.#published) {
      const last = drafts.findLast(({ key }) => readable.get(account)?.has(key));
      if (last) stored.detail.at = { stream: streamOfKey(last.key), pts: last.pts };
    }
  }
}

function* locksOf(jobs: Job[]): Iterable<string> {
  for (const { account, locks = [] } of jobs) {
    if (account !== undefined) yield `account ${account}`;
    yield* locks.map(namedLock);
  }
}

function keysOf(jobs: Job[]): Set<string> {
  const keys = new Set<string>();
  let previous: KeyedJob | undefined;
  for (const job of jobs) {
    if (job.account === undefined) continue;
    keys.add(job.id);
    const { after } = job.attempt;
    // In a burst, each send names the one before it.
    const isListed = previous?.account === job.account && previous.attempt.randomId === after;
    if (after !== undefined && !isListed) keys.add(scoped(job.account, after));
    previous = job;
  }
  return keys;
}

function reply(job: KeyedJob, stored: StoredOutcome): () => void {
  return () => job.settle(toOutcome(job.attempt.randomId, stored, false), false);
}

function retry(job: KeyedJob, error: Failure, waitMs?: number): () => void {
  const outcome: Outcome = { randomId: job.attempt.randomId, status: 'retry', error, waitMs };
  return () => job.settle(outcome, false);
}

function describe({ code, message }: Failure): Failure {
  return { code, message };
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}
