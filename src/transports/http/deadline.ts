/** A deadline that was missed doubles, this many times. */
const MAX_DOUBLINGS = 3;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Gives a slow link more time with each miss. */
export function grownMs(firstMs: number, misses: number): number {
  return Math.min(firstMs * 2 ** Math.min(misses, MAX_DOUBLINGS), MAX_TIMER_MS);
}

/** A signal that aborts with its parent, or after `timeoutMs` without a call to `extend`. */
export class Deadline {
  readonly #controller = new AbortController();
  readonly #parent: AbortSignal;
  readonly #timeoutMs: number;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(parent: AbortSignal, timeoutMs: number) {
    this.#parent = parent;
    this.#timeoutMs = timeoutMs;
    parent.addEventListener('abort', this.end);
    if (parent.aborted) this.end();
    else this.extend();
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  extend(timeoutMs = this.#timeoutMs): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.end, timeoutMs);
  }

  /** Rejects at the deadline, even if the app's function ignores the signal. */
  race<Value>(task: () => Value | Promise<Value>): Promise<Value> {
    const { signal } = this;
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      signal.addEventListener('abort', () => reject(signal.reason));
      Promise.resolve(task()).then(resolve, reject);
    });
  }

  /** Call when the work is done, too. */
  readonly end = (): void => {
    clearTimeout(this.#timer);
    this.#parent.removeEventListener('abort', this.end);
    this.#controller.abort();
  };
}
