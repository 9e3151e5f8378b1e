import type { AsyncResource } from 'node:async_hooks';
import type { Failure } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import type { Outcome, WireAttempt } from '../../protocol/wire.ts';
import { UNAVAILABLE } from '../errors.ts';
import type { Prefetch } from '../handlers.ts';
import type { Step } from './step.ts';

const UNAVAILABLE_WAIT_MS = 250;

interface Work {
  /** Absent if nothing is known of what it touches. It then runs beside no other process's jobs. */
  locks?: string[];
  prefetch?(): Prefetch[] | undefined;
  /** Its submitter's, in which it runs. */
  context?: AsyncResource;
  /** Roughly how many bytes it will write. */
  size: number;
  /** It changes the database through its step alone, so it needs no savepoint until it runs SQL. */
  usesOnlyTx?: boolean;
  /** Its handler has begun, and had to wait for something outside the database. */
  parked?: Step;
  run(step: Step): unknown;
}

/** Work that takes effect once per account and key, however often it is submitted. */
export interface KeyedJob extends Work {
  account: string;
  attempt: Omit<WireAttempt, 'lane' | 'payload'>;
  /** `scoped(account, attempt.randomId)`. */
  id: string;
  fingerprint: string;
  /**
   * One object for all jobs of a connection: its repeats that were answered ahead of their turn, and so can't vouch
   * for the sends before them.
   */
  outOfTurn?: Set<string>;
  /** The part of the result that the sender's updates carry. All of it by default. */
  confirmWith?(result: unknown): unknown;
  /** What to store beside the code and message of a rejection. */
  refusalOf?(error: unknown): Json | undefined;
  /** `isReused`: the key's stored outcome belongs to another payload. */
  settle(outcome: Outcome, isReused: boolean): void;
}

/** The app's own transaction. */
export interface PlainJob extends Work {
  /** Whose turn and share it takes. */
  account?: string;
  attempt?: undefined;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

export type Job = KeyedJob | PlainJob;

/** Asks for a retry of an attempt that certainly had no effect. */
export function notRun({ randomId }: { randomId: string }, error: Failure, waitMs?: number): Outcome {
  return { randomId, status: 'retry', error, waitMs, unsent: true };
}

/** Answers a job that the server cannot run now, through no fault of the job's. */
export function postpone(job: Job, error: unknown, { mayHaveCommitted = false } = {}): void {
  job.parked?.handling.end();
  if (job.attempt) {
    const { randomId } = job.attempt;
    const unsent = !mayHaveCommitted;
    job.settle({ randomId, status: 'retry', error: UNAVAILABLE, waitMs: UNAVAILABLE_WAIT_MS, unsent }, false);
  } else {
    job.reject(error);
  }
}
