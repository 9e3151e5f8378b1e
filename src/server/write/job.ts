import type { Attempt, Outcome } from '../../protocol/wire.ts';
import type { Step } from './step.ts';

interface Work {
  locks?: string[];
  /** Roughly how many bytes it will write. */
  size: number;
  /** It changes the database through its step alone, so it needs no savepoint until it runs SQL. */
  isContained?: boolean;
  run(step: Step): unknown;
}

/** Work that takes effect once per account and key, however often it is submitted. */
export interface KeyedJob extends Work {
  account: string;
  attempt: Omit<Attempt, 'lane' | 'payload'>;
  /** `scoped(account, attempt.randomId)`. */
  id: string;
  fingerprint: string;
  /** The connection's repeats that were answered ahead of their turn, and so can't vouch for the sends before them. */
  outOfTurn?: Set<string>;
  /** The part of the result that the sender's updates carry. All of it by default. */
  confirmWith?(result: unknown): unknown;
  /** `isReused`: the key's stored outcome belongs to another payload. */
  settle(outcome: Outcome, isReused: boolean): void;
}

/** The app's own transaction. */
export interface PlainJob extends Work {
  account?: undefined;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

export type Job = KeyedJob | PlainJob;
