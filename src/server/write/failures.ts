import type { Outcome } from '../../protocol/wire.ts';
import { INTERNAL } from '../errors.ts';
import type { Monitor } from '../monitor.ts';
import { type KeyedJob, notRun } from './job.ts';

const MAX_TRACKED = 10_000;
const FIRST_WAIT_MS = 500;
const MAX_WAIT_MS = 30_000;

/**
 * Counts a send's unexpected errors. It may be a passing fault, so the client is asked to retry; but a handler that
 * always throws would block its lane for ever, so after a few the send is rejected and the user decides.
 */
export class Failures {
  readonly #max: number;
  readonly #monitor: Monitor;
  readonly #counts = new Map<string, number>();

  constructor(max: number, monitor: Monitor) {
    this.#max = max;
    this.#monitor = monitor;
  }

  report(job: KeyedJob, error: unknown): void {
    this.#monitor.error('A handler failed.', error, job.account);
  }

  record(job: KeyedJob, error: unknown): Outcome {
    this.report(job, error);
    const id = idOf(job);
    const count = (this.#counts.get(id) ?? 0) + 1;
    this.#counts.delete(id);
    this.#counts.set(id, count);
    if (this.#counts.size > MAX_TRACKED) this.#counts.delete(this.#counts.keys().next().value as string);
    const waitMs = count >= this.#max ? 0 : Math.min(MAX_WAIT_MS, FIRST_WAIT_MS * 2 ** (count - 1));
    return notRun(job.attempt, INTERNAL, waitMs);
  }

  isExhausted(job: KeyedJob): boolean {
    return this.#counts.size > 0 && (this.#counts.get(idOf(job)) ?? 0) >= this.#max;
  }
}

function idOf({ id, attempt }: KeyedJob): string {
  return `${attempt.generation ?? 0} ${id}`;
}
