import { type Timer, timedOut } from '../timers.ts';

/** Gives each of a series of promises a deadline. One timer serves them all, because a batch has thousands. */
export class Watchdog {
  readonly #limitMs: number;
  #timer: Timer | undefined;
  #watched = 0;
  #abort: ((error: unknown) => void) | undefined;

  constructor(limitMs: number) {
    this.#limitMs = limitMs;
  }

  /** Rejects if `work` is still the newest promise, and unsettled, between one and one and a quarter limits from now. */
  watch<T>(work: PromiseLike<T>): Promise<T> {
    this.#watched += 1;
    if (!this.#timer) this.#check(this.#watched, 0);
    return new Promise((resolve, reject) => {
      this.#abort = reject;
      work.then(resolve, reject);
    });
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  #check(watched: number, quarters: number): void {
    if (quarters === 4) this.#abort?.(timedOut('A handler', this.#limitMs));
    this.#timer = setTimeout(
      () => this.#check(this.#watched, this.#watched === watched ? quarters + 1 : 0),
      this.#limitMs / 4,
    );
  }
}
