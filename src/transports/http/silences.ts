/** How long a server may still be working on a request that went unanswered. */
const RUNNING_MS = 120_000;

/** The entries whose request went unanswered a moment ago. */
export class Silences {
  /** By randomId, oldest first. */
  readonly #recent = new Map<string, { at: number; timeouts: number }>();

  note(randomId: string, timedOut: boolean): void {
    const at = Date.now();
    const timeouts = this.timeouts(randomId) + Number(timedOut);
    this.#recent.delete(randomId);
    for (const key of this.#recent.keys()) {
      if (this.mayBeRunning(key)) break;
      this.#recent.delete(key);
    }
    this.#recent.set(randomId, { at, timeouts });
  }

  mayBeRunning(randomId: string): boolean {
    return Date.now() - (this.#recent.get(randomId)?.at ?? -Infinity) < RUNNING_MS;
  }

  /** How many of the entry's requests ran out of time. */
  timeouts(randomId: string): number {
    return this.#recent.get(randomId)?.timeouts ?? 0;
  }
}
