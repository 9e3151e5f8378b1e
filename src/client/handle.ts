import { idFor } from '../core/parents.ts';
import { type Failure, toError } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';

export type Settled = 'sent' | 'failed' | 'unknown' | 'cancelled';

/** Either promise can be ignored: neither raises an unhandled rejection. */
export interface SendHandle<Result = Json> {
  /** The randomId. It is the message's `key`, and what retry, cancel and the rest take. */
  readonly key: string;
  /** The `id` of the result. Until there is one it is a provisional id, which other sends may hold in its place. */
  readonly id: string | number;
  /** Resolves once the send is on disk. Rejects with a `TabpostError` if it can't be saved. */
  readonly saved: Promise<void>;
  readonly settled: Promise<Settled>;
  /** The server's result, once `settled` is `sent`. */
  readonly result: Result | undefined;
  /** The reason, once `settled` is `failed` or `unknown`. */
  readonly error: Failure | undefined;
}

/** Resolves once the request is saved. `settled` is how the entry ends: `sent` if the cancel came too late. */
export type Cancellation = Promise<void> & Pick<SendHandle, 'settled'>;

export class Handle implements SendHandle {
  readonly key: string;
  readonly saved: Promise<void>;
  readonly settled: Promise<Settled>;
  result: Json | undefined;
  error: Failure | undefined;
  /** The entry whose end this handle reports: its own, or the one that it was merged into. */
  follows: string;
  #saving: ((error?: Failure) => void) | undefined;
  #resolve: ((settled: Settled) => void) | undefined;

  constructor(key: string) {
    this.key = this.follows = key;
    this.saved = new Promise((resolve, reject) => {
      this.#saving = (error) => {
        if (!error) return resolve();
        this.saved.catch(() => undefined);
        reject(toError(error));
      };
    });
    this.settled = new Promise((resolve) => {
      this.#resolve = resolve;
    });
  }

  get id(): string | number {
    return idFor(this.key, this.result);
  }

  finishSaving(error?: Failure): void {
    this.#saving?.(error);
    this.#saving = undefined;
    // A client that closes stashes what is unsaved, so that may yet be sent.
    if (error?.code === 'closed') this.settle({ state: 'unknown', error });
  }

  /** Returns whether the handle is now settled. Until a retry is saved, `failed` is only the old state. */
  settle({
    state,
    result,
    error,
  }: {
    state: Settled | 'sending' | 'pending';
    result?: Json;
    error?: Failure;
  }): boolean {
    if (!this.#resolve) return true;
    if (state === 'sending' || state === 'pending') return false;
    if (this.#saving && state !== 'sent' && state !== 'cancelled') return false;
    this.result = result;
    this.error = error;
    this.#resolve(state);
    this.#resolve = undefined;
    return true;
  }
}
