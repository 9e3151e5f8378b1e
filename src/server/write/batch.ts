/** One transaction: the dedup keys, effects, results and pts of many jobs commit together or not at all. */
import type { Failure } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import { getOrCreate } from '../collections.ts';
import { INTERNAL, RejectError, RetryError } from '../errors.ts';
import type { Lookup } from '../handlers.ts';
import type { Stop } from '../handling.ts';
import { checkDataLength } from '../sizes.ts';
import type { Connection, Database } from '../sql/database.ts';
import { type Appended, type Change, isDraft, type Log } from '../streams/log.ts';
import { ownerLine } from '../streams/log-row.ts';
import { keepReadable } from '../streams/members.ts';
import { scoped, streamOfKey } from '../streams/names.ts';
import type { Task } from '../tasks.ts';
import type { Failures } from './failures.ts';
import { type Job, type KeyedJob, notRun, type PlainJob, postpone } from './job.ts';
import {
  answers,
  readDetail,
  readOutcomes,
  type StoredOutcome,
  toOutcome,
  writeOutcomes,
} from './outcomes.ts';
import { Savepoint, Workspace } from './savepoint.ts';
import { namedLock, Step, type StepEnvironment } from './step.ts';

/** Once its jobs have run this long or made this much, a batch commits what it has, so that no reply waits long. */
const BUDGET_MS = 20;
const BUDGET_BYTES = 2 * 1024 * 1024;
/** What a row costs to write, besides its text. */
const ROW_BYTES = 1024;
/** A revision rewrites the whole row of the log that it falls in. */
const REVISION_BYTES = 32 * 1024;
const OUT_OF_ORDER = { code: 'out-of-order', message: 'An earlier send of this lane must go first.' };
const KEY_REUSED = { code: 'key-reused', message: 'This key was used for another payload. Use a new key.' };

export interface BatchEnvironment extends StepEnvironment {
  database: Database;
  log: Log;
  failures: Failures;
}

/** What one account's jobs took. */
interface Bill {
  handlerMs: number;
  bytes: number;
  /** The length of its updates, by their stream's key. */
  published: Map<string, number>;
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
  bills: Map<string | undefined, Bill>;
  /** When the last handler was done, and the writing began. */
  handledAt: number;
}

/** Nothing, if the job is parked. */
type Reply = (() => void) | undefined;

interface Done<Checked> {
  value: unknown;
  checked: Checked;
  changes: Change[];
}

export class Batch {
  readonly #environment: BatchEnvironment;
  readonly #jobs: Job[];
  readonly #workspace: Workspace;
  readonly #changes: Change[] = [];
  readonly #tasks: Task[] = [];
  readonly #fresh = new Map<string, StoredOutcome>();
  readonly #published: { account: string; stored: StoredOutcome; changes: Change[] }[] = [];
  readonly #bills = new Map<string | undefined, Bill>();
  #known = new Map<string, StoredOutcome>();
  #madeBytes = 0;

  constructor(environment: BatchEnvironment, connection: Connection, jobs: Job[]) {
    this.#environment = environment;
    this.#jobs = jobs;
    this.#workspace = new Workspace(connection);
  }

  async run(): Promise<BatchResult> {
    const { connection } = this.#workspace;
    await this.#prepare();
    const ran = await this.#runJobs();
    const handledAt = Date.now();
    await this.#workspace.flush();
    const appended = await this.#environment.log.append(connection, this.#changes);
    await this.#placeOutcomes();
    await writeOutcomes(connection, this.#fresh.values());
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
    await connection.takeTurn(jobs.some(({ locks }) => locks === undefined));
    // With its account locked, a key that is absent now stays absent until this commits.
    await connection.lock(locksOf(jobs));
    this.#known = await readOutcomes(connection, keysOf(jobs));
    const wanted = new Map<Lookup<unknown>, Set<string>>();
    for (const { prefetch = [] } of jobs)
      for (const [lookup, key] of prefetch) getOrCreate(wanted, lookup, () => new Set()).add(key);
    for (const [lookup, keys] of wanted) await this.#workspace.load(lookup, [...keys]);
  }

  async #runJobs(): Promise<Pick<BatchResult, 'replies' | 'parked' | 'unrun'>> {
    const [replies, parked, unrun]: [(() => void)[], Job[], Job[]] = [[], [], []];
    const blocked = new Set<string | undefined>();
    const startedAt = Date.now();
    let now = startedAt;
    for (const job of this.#jobs) {
      if (now - startedAt > BUDGET_MS || this.#madeBytes > BUDGET_BYTES || blocked.has(job.account)) {
        unrun.push(job);
        continue;
      }
      const [before, madeBefore] = [now, this.#madeBytes];
      const reply = await (job.attempt ? this.#runKeyed(job) : this.#runPlain(job));
      now = Date.now();
      const bill = this.#billOf(job);
      bill.handlerMs += now - before;
      bill.bytes += ROW_BYTES + this.#madeBytes - madeBefore;
      if (reply) replies.push(reply);
      else parked.push(job);
      if (!reply && job.account !== undefined) blocked.add(job.account);
    }
    return { replies, parked, unrun };
  }

  async #runPlain(job: PlainJob): Promise<Reply> {
    try {
      const done = await this.#handle(job, (value) => value);
      if (!done) return undefined;
      this.#keepChanges(job, done.changes);
      return () => job.resolve(done.value);
    } catch (error) {
      this.#failBatchIfTransient(error);
      return () => job.reject(error);
    }
  }

  /** The four rules under "Sending" in docs/protocol.md. */
  #runKeyed(job: KeyedJob): Reply | Promise<Reply> {
    const { account, attempt, id } = job;
    const { randomId, after } = attempt;
    const isInTurn =
      after === undefined ||
      (!job.outOfTurn?.has(after) && answers(this.#find(scoped(account, after)), attempt.afterGeneration));
    const stored = this.#find(id);
    const isAnswered = answers(stored, attempt.generation);
    if (!isAnswered && isInTurn && !attempt.cancel && !this.#environment.failures.isExhausted(job))
      return this.#runOperation(job);

    // Another process may have answered the key while this one's handler waited.
    endParked(job);
    if (isAnswered) {
      if (isInTurn) job.outOfTurn?.delete(randomId);
      else job.outOfTurn?.add(randomId);
      return this.#repeat(job, stored);
    }
    if (!isInTurn) return retry(job, OUT_OF_ORDER);
    if (attempt.cancel) return reply(job, this.#store(job, 'cancelled', {}));
    return reply(job, this.#store(job, 'rejected', { error: INTERNAL }));
  }

  async #repeat(job: KeyedJob, stored: StoredOutcome): Promise<Reply> {
    const { randomId, cancel } = job.attempt;
    const isReused = !cancel && stored.status !== 'cancelled' && stored.fingerprint !== job.fingerprint;
    if (isReused && stored.status === 'sent') {
      // Not conclusive: this payload has had no effect, but its key has.
      return () => job.settle({ randomId, status: 'rejected', error: KEY_REUSED, conclusive: false }, true);
    }
    this.#madeBytes += await readDetail(this.#workspace.connection, stored);
    return () => job.settle(toOutcome(randomId, stored, true), isReused);
  }

  async #runOperation(job: KeyedJob): Promise<Reply> {
    try {
      const done = await this.#handle(job, (result) => {
        const json = JSON.stringify(result);
        if (json !== undefined) this.#madeBytes += checkDataLength(json, 'A result').length;
        return job.confirmWith ? JSON.stringify(job.confirmWith(result)) : json;
      });
      if (!done) return undefined;
      const stored = this.#store(job, 'sent', { result: done.value as Json | undefined });
      const owner = ownerLine(job.account, job.attempt.randomId, done.checked);
      for (const change of done.changes) if (isDraft(change) && !change.isForeign) change.owner = owner;
      this.#keepChanges(job, done.changes);
      this.#published.push({ account: job.account, stored, changes: done.changes });
      return reply(job, stored);
    } catch (error) {
      this.#failBatchIfTransient(error);
      const { database, failures } = this.#environment;
      if (database.isStatementTimeout(error)) {
        failures.report(job, error);
        return () => postpone(job, error);
      }
      if (error instanceof RetryError) return retry(job, describe(error), error.waitMs);
      if (!(error instanceof RejectError)) return () => job.settle(failures.record(job, error), false);
      return reply(
        job,
        this.#store(job, 'rejected', { error: describe(error), result: job.refusalOf?.(error) }),
      );
    }
  }

  /**
   * Runs the job's handler, or lets it go on, and keeps its effects if it returns and `check` accepts its value. If
   * either throws, the effects are undone. Returns nothing if the job is parked.
   */
  async #handle<Checked>(job: Job, check: (value: unknown) => Checked): Promise<Done<Checked> | undefined> {
    const step = job.parked ?? new Step(this.#environment, job);
    job.parked = step;
    const savepoint = new Savepoint(this.#workspace);
    const stop = await this.#attend(job, step, savepoint);
    if (stop !== 'settled') await savepoint.undo();
    if (stop === 'waiting') return undefined;
    endParked(job);
    if (stop === 'spoilt') {
      job.parked = Object.assign(new Step(this.#environment, job), { mustHold: true });
      return this.#handle(job, check);
    }
    try {
      const value = step.handling.value();
      const checked = check(value);
      await savepoint.keep();
      this.#tasks.push(...step.tasks);
      return { value, checked, changes: step.changes };
    } catch (error) {
      this.#failBatchIfTransient(error);
      await savepoint.undo();
      throw error;
    }
  }

  async #attend(job: Job, step: Step, savepoint: Savepoint): Promise<Stop> {
    const { connection } = this.#workspace;
    // On SQLite a handler may write through the app's own handle, unseen by the step.
    if (!job.usesOnlyTx && this.#environment.database.dialect === 'sqlite') await savepoint.enter();
    for (;;) {
      const stop = await step.handling.attend(savepoint);
      if (stop !== 'waiting' || !(step.mustHold || connection.hasUnseenWrites())) return stop;
      connection.suspend();
      await step.handling.stirred();
      connection.resume();
    }
  }

  /** The database's own trouble is no verdict on the job. */
  #failBatchIfTransient(error: unknown): void {
    const { database } = this.#environment;
    if (database.isTransient(error) && !database.isStatementTimeout(error)) throw error;
  }

  #keepChanges(job: Job, changes: Change[]): void {
    const { published } = this.#billOf(job);
    for (const change of changes) {
      this.#changes.push(change);
      const length = isDraft(change) ? change.fields.length : change.json.length + REVISION_BYTES;
      this.#madeBytes += length;
      if (isDraft(change)) published.set(change.key, (published.get(change.key) ?? 0) + length);
    }
  }

  #billOf({ account }: Job): Bill {
    return getOrCreate(this.#bills, account, () => ({ handlerMs: 0, bytes: 0, published: new Map() }));
  }

  #find(id: string): StoredOutcome | undefined {
    return this.#fresh.get(id) ?? this.#known.get(id);
  }

  #store(
    { id, attempt, fingerprint }: KeyedJob,
    status: StoredOutcome['status'],
    detail: StoredOutcome['detail'],
  ): StoredOutcome {
    const stored = { id, status, generation: attempt.generation ?? 0, fingerprint, detail };
    this.#fresh.set(id, stored);
    return stored;
  }

  /** Sets each result's `at`. It must be on a stream that the sender reads, or its entry would wait for ever. */
  async #placeOutcomes(): Promise<void> {
    const asked = new Map<string, Set<string>>();
    for (const { account, changes } of this.#published) {
      const keys = getOrCreate(asked, account, () => new Set());
      for (const { key } of changes) keys.add(key);
    }
    const readable = await keepReadable(this.#workspace.connection, asked);
    for (const { account, stored, changes } of this.#published) {
      const last = changes.filter(isDraft).findLast(({ key }) => readable.get(account)?.has(key));
      if (last) stored.detail.at = { stream: streamOfKey(last.key), pts: last.pts };
    }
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

function keysOf(jobs: Job[]): Set<string> {
  const keys = new Set<string>();
  for (const job of jobs) {
    if (!job.attempt) continue;
    keys.add(job.id);
    if (job.attempt.after !== undefined) keys.add(scoped(job.account, job.attempt.after));
  }
  return keys;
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
