/** Lets a bounded number of requests run at once, first come, first served. */
export class Slots {
  #free: number;
  readonly #waiting: ((release: () => void) => void)[] = [];
  #next = 0;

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
    if (this.#free === 0 || this.#next === this.#waiting.length) return;
    this.#free -= 1;
    this.#waiting[this.#next++]?.(() => {
      this.#free += 1;
      this.#grant();
    });
    // Shifting one at a time would cost the whole queue each time.
    if (this.#next * 2 >= this.#waiting.length) {
      this.#waiting.splice(0, this.#next);
      this.#next = 0;
    }
  }
}
