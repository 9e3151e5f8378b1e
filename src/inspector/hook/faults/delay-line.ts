/** One direction of a slow link. Tasks run in order, each once it has waited for the delay now in force. */
export class DelayLine {
  readonly #delayMs: () => number;
  readonly #signal: AbortSignal;
  readonly #queue = new Set<{ at: number; task: () => void }>();
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(delayMs: () => number, signal: AbortSignal) {
    this.#delayMs = delayMs;
    this.#signal = signal;
  }

  push(task: () => void): void {
    if (this.#queue.size === 0 && this.#delayMs() === 0) {
      task();
      return;
    }
    this.#queue.add({ at: performance.now(), task });
    if (this.#queue.size === 1) this.advance();
  }

  /** Runs what is due. Call it when the delay has changed, and when the link has ended. */
  advance(): void {
    clearTimeout(this.#timer);
    for (const item of this.#queue) {
      const leftMs = this.#signal.aborted ? 0 : item.at + this.#delayMs() - performance.now();
      if (leftMs > 0) {
        clearTimeout(this.#timer);
        this.#timer = setTimeout(() => this.advance(), leftMs);
        return;
      }
      this.#queue.delete(item);
      item.task();
    }
  }
}
