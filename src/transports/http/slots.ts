/** Lets a bounded number of requests run at once, first come, first served. */
export class Slots {
  #free: number;
  readonly #waiting: ((release: () => void) => void)[] = [];

  constructor(count: number) {
    this.#free = count;
  }

  /** Resolves with the function that gives the slot back. Call that once. */
  take(): Promise<() => void> {
    return new Promise((resolve) => {
      this.#waiting.push(resolve);
      this.#grant();
    });
  }

  #grant(): void {
    if (this.#free === 0 || this.#waiting.length === 0) return;
    this.#free -= 1;
    this.#waiting.shift()?.(() => {
      this.#free += 1;
      this.#grant();
    });
  }
}
