/** One transaction: the dedup keys, effects, results and pts of many jobs commit together or not at all. */
import type { Failure } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import { isPending } from '../awaitable.ts';
import { getOrCreate } from '../collections.ts';
import { INTERNAL, RejectError, RetryError } from '../errors.ts';
import type { Awaitable, Lookup } from '../handlers.ts';
import type { Stop } from '../handling.ts';
import { checkDataLength } from '../sizes.ts';
import type { Connection, Database } from '../sql/database.ts';
import { type Appended, type Change, isDraft, type Log } from '../streams/log.ts';
import { ownerLine } from '../streams/log-row.ts';
import type { Task } from '../tasks.ts';
import { Bills } from './bills.ts';
import type { Failures } from './failures.ts';
import { type Job, type KeyedJob, notRun, postpone } from './job.ts';
import { OutcomeBook } from './outcome-book.ts';
import { answers, readDetail, type StoredOutcome, toOutcome } from './outcomes.ts';
import { Savepoint, Workspace } from './savepoint.ts';
import { namedLock, Step, type StepEnvironment } from './step.ts';

/** Once its jobs have run this long or made this much, a batch commits what it has, so that no reply waits long. */
const BUDGET_MS = 20;
const BUDGET_BYTES = 2 * 1024 * 1024;
/** While other accounts have jobs in it, one account's get an equal part of that time, and at least this. */
const MIN_TURN_MS = 2;
const OUT_OF_ORDER = { code: 'out-of-order', message: 'An earlier send of this lane must go first.' };
const KEY_REUSED = { code: 'key-reused', message: 'This key was used for another payload. Use a new key.' };

export interface BatchEnvironment extends StepEnvironment {
  database: Database;
  log: Log;
  failures: Failures;
}

export interface BatchResult {
  /** One for each job that has its answer. To be called after the commit. */
  replies: (() => void)[];
  /** To be started after the commit. */
  tasks: Task[];
  /** Jobs whose handlers wait. They have left nothing in the transaction. */
  parked: Job[];
  unrun: Job[];
  appended: Appended[];
  updates: number;
  bills: Bills;
  /** When the last handler was done, and the writing began. */
  handledAt: number;
}

/** Nothing, if the job is parked. */
type Reply = (() => void) | undefined;

export class Batch {
  readonly #environment: BatchEnvironment;
  readonly #jobs: Job[];
  readonly #workspace: Workspace;
  readonly #outcomes: OutcomeBook;
  readonly #changes: Change[] = [];
  readonly #tasks: Task[] = [];
  readonly #bills = new Bills();

  constructor(environment: BatchEnvironment, connection: Connection, jobs: Job[]) {
    this.#environment = environment;
    this.#jobs = jobs;
    this.#workspace = new Workspace(connection);
    this.#outcomes = new OutcomeBook(connection);
  }

  async run(): Promise<BatchResult> {
    await this.#prepare();
    const ran = await this.#runJobs();
    const handledAt = Date.now();
    await this.#workspace.flush();
    await this.#outcomes.readAccess();
    const appended = await this.#environment.log.append(this.#workspace.connection, this.#changes);
    await this.#outcomes.write();
    return {
      ...ran,
      tasks: this.#tasks,
      appended,
      updates: this.#changes.filter(isDraft).length,
      bills: this.#bills,
      handledAt,
    };
  }

  /** The transaction has failed. Handlers that were waiting start again, like the others. */
  abandon(): void {
    for (const job of this.#jobs) endParked(job);
  }

  async #prepare(): Promise<void> {
    const { connection } = this.#workspace;
    const jobs = this.#jobs;
    // With its account locked, a key that is absent now stays absent until this commits.
    await connection.lock(locksOf(jobs));
    await this.#outcomes.read(jobs);
    for (const [lookup, keys] of prefetchesOf(jobs)) await this.#workspace.load(lookup, [...keys]);
  }

  async #runJobs(): Promise<Pick<BatchResult, 'replies' | 'parked' | 'unrun'>> {
    const [replies, parked, unrun]: [(() => void)[], Job[], Job[]] = [[], [], []];
    const blocked = new Set<string | undefined>();
    const bills = this.#bills;
    const turnMs = Math.max(MIN_TURN_MS, BUDGET_MS / new Set(this.#jobs.map(({ account }) => account)).size);
    const startedAt = Date.now();
    let now = startedAt;
    for (const job of this.#jobs) {
      if (now - startedAt > BUDGET_MS || bills.madeBytes > BUDGET_BYTES || blocked.has(job.account)) {
        unrun.push(job);
        continue;
      }
      bills.begin(job.account);
      const running = job.attempt ? this.#runKeyed(job) : this.#handle(job);
      const reply = isPending(running) ? await running : running;
      const before = now;
      now = Date.now();
      const hasHadTurn = bills.addTime(now - before) > turnMs;
      if (reply) replies.push(reply);
      else parked.push(job);
      if (hasHadTurn || (!reply && job.account !== undefined)) blocked.add(job.account);
    }
    return { replies, parked, unrun };
  }

  /** The four rules under "Sending" in docs/protocol.md. */
  #runKeyed(job: KeyedJob): Awaitable<Reply> {
    const { account, attempt } = job;
    const { randomId, after } = attempt;
    const outcomes = this.#outcomes;
    const isInTurn =
      after === undefined ||
      (!job.outOfTurn?.has(after) && answers(outcomes.find(account, after), attempt.afterGeneration));
    const stored = outcomes.find(account, randomId);
    const isAnswered = answers(stored, attempt.generation);
    if (!isAnswered && isInTurn && !attempt.cancel && !this.#environment.failures.isExhausted(job))
      return this.#handle(job);

    // Another process may have answered the key while this one's handler waited.
    endParked(job);
    if (isAnswered) {
      if (isInTurn) job.outOfTurn?.delete(randomId);
      else job.outOfTurn?.add(randomId);
      return this.#repeat(job, stored);
    }
    if (!isInTurn) return retry(job, OUT_OF_ORDER);
    if (attempt.cancel) return reply(job, outcomes.store(job, 'cancelled', {}));
    return reply(job, outcomes.store(job, 'rejected', { error: INTERNAL }));
  }

  async #repeat(job: KeyedJob, stored: StoredOutcome): Promise<Reply> {
    const { randomId, cancel } = job.attempt;
    const isReused = !cancel && stored.status !== 'cancelled' && stored.fingerprint !== job.fingerprint;
    if (isReused && stored.status === 'sent') {
      // Not conclusive: this payload has had no effect, but its key has.
      return () => job.settle({ randomId, status: 'rejected', error: KEY_REUSED, conclusive: false }, true);
    }
    this.#bills.addBytes(await readDetail(this.#workspace.connection, stored));
    return () => job.settle(toOutcome(randomId, stored, true), isReused);
  }

  /** Runs the job's handler, or lets it go on. One that needs no SQL and waits for nothing is done on return. */
  #handle(job: Job): Awaitable<Reply> {
    const step = job.parked ?? new Step(this.#environment, job);
    const savepoint = new Savepoint(this.#workspace);
    return !this.#mayWriteUnseen(job) && step.handling.start(savepoint)
      ? this.#conclude(job, step, savepoint)
      : this.#follow(job, step, savepoint);
  }

  async #follow(job: Job, step: Step, savepoint: Savepoint): Promise<Reply> {
    job.parked = step;
    const stop = await this.#attend(job, step, savepoint);
    if (stop === 'settled') return this.#conclude(job, step, savepoint);
    await savepoint.undo();
    if (stop === 'waiting') return undefined;
    endParked(job);
    job.parked = Object.assign(new Step(this.#environment, job), { mustHold: true });
    return this.#handle(job);
  }

  async #attend(job: Job, step: Step, savepoint: Savepoint): Promise<Stop> {
    const { connection } = this.#workspace;
    if (this.#mayWriteUnseen(job)) await savepoint.enter();
    for (;;) {
      const stop = await step.handling.attend(savepoint);
      if (stop !== 'waiting' || !(step.mustHold || connection.hasUnseenWrites())) return stop;
      connection.suspend();
      await step.handling.stirred();
      connection.resume();
    }
  }

  /** On SQLite a handler may write through the app's own handle. */
  #mayWriteUnseen({ usesOnlyTx }: Job): boolean {
    return !usesOnlyTx && this.#environment.database.dialect === 'sqlite';
  }

  /** Keeps the effects of a handler that has returned a value fit to send, and undoes those of any other. */
  #conclude(job: Job, step: Step, savepoint: Savepoint): Awaitable<Reply> {
    step.handling.end();
    job.parked = undefined;
    try {
      const value = step.handling.value();
      const confirmation = job.attempt && this.#toConfirmation(job, value);
      const keeping = savepoint.keep();
      if (!isPending(keeping)) return this.#accept(job, step, confirmation);
      return keeping.then(
        () => this.#accept(job, step, confirmation),
        (error) => this.#refuse(job, savepoint, error),
      );
    } catch (error) {
      return this.#refuse(job, savepoint, error);
    }
  }

  /** The JSON that the sender's updates carry. */
  #toConfirmation(job: KeyedJob, result: unknown): string | undefined {
    const json = JSON.stringify(result);
    if (json !== undefined) this.#bills.addBytes(checkDataLength(json, 'A result').length);
    return job.confirmWith ? JSON.stringify(job.confirmWith(result)) : json;
  }

  #accept(job: Job, { handling, changes, tasks }: Step, confirmation: string | undefined): Reply {
    const value = handling.value();
    const owner = job.attempt ? ownerLine(job.account, job.attempt.randomId, confirmation) : '';
    for (const task of tasks) this.#tasks.push(task);
    for (const change of changes) {
      if (isDraft(change) && !change.isForeign) change.owner = owner;
      this.#changes.push(change);
      this.#bills.addChange(change);
    }
    if (!job.attempt) return () => job.resolve(value);
    return reply(job, this.#outcomes.store(job, 'sent', { result: value as Json | undefined }, changes));
  }

  async #refuse(job: Job, savepoint: Savepoint, error: unknown): Promise<Reply> {
    const { database, failures } = this.#environment;
    const isTimeout = database.isStatementTimeout(error);
    // The database's own trouble is no verdict on the job.
    if (database.isTransient(error) && !isTimeout) throw error;
    await savepoint.undo();
    if (!job.attempt) return () => job.reject(error);
    if (isTimeout) {
      failures.report(job, error);
      return () => postpone(job, error);
    }
    if (error instanceof RetryError) return retry(job, describe(error), error.waitMs);
    if (!(error instanceof RejectError)) return () => job.settle(failures.record(job, error), false);
    const detail = { error: describe(error), result: job.refusalOf?.(error) };
    return reply(job, this.#outcomes.store(job, 'rejected', detail));
  }
}

function endParked(job: Job): void {
  job.parked?.handling.end();
  job.parked = undefined;
}

function* locksOf(jobs: Job[]): Iterable<string> {
  for (const { account, locks = [] } of jobs) {
    if (account !== undefined) yield `account ${account}`;
    yield* locks.map(namedLock);
  }
}

function prefetchesOf(jobs: Job[]): Map<Lookup<unknown>, Set<string>> {
  const wanted = new Map<Lookup<unknown>, Set<string>>();
  for (const job of jobs)
    for (const [lookup, key] of job.prefetch?.() ?? []) getOrCreate(wanted, lookup, () => new Set()).add(key);
  return wanted;
}

function reply(job: KeyedJob, stored: StoredOutcome): Reply {
  return () => job.settle(toOutcome(job.attempt.randomId, stored, false), false);
}

function retry(job: KeyedJob, error: Failure, waitMs?: number): Reply {
  return () => job.settle(notRun(job.attempt, error, waitMs), false);
}

function describe({ code, message }: Failure): Failure {
  return { code, message };
}
