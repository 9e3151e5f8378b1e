const TICK_MS = 1000;
const REST_MS = 10_000;
/** Ticks of silence before the owner counts as stuck. */
const PATIENCE = 4;

interface WatchdogEvents {
  /** Whether the tab is waiting for the owner. */
  isBusy(): boolean;
  ping(): void;
  /** `strikes` counts the deadlines missed in a row. Return false if the silence has another explanation. */
  stuck(strikes: number): boolean;
}

/** Notices an owner that lives but doesn't answer. It counts ticks, so a tab that was frozen blames nobody. */
export class Watchdog {
  readonly #events: WatchdogEvents;
  readonly #visit: AbortSignal;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #resting = false;
  #silentTicks = 0;
  #strikes = 0;

  constructor(events: WatchdogEvents, visit: AbortSignal) {
    this.#events = events;
    this.#visit = visit;
    this.#schedule(false);
    visit.addEventListener('abort', () => clearTimeout(this.#timer));
  }

  heard(): void {
    this.#silentTicks = this.#strikes = 0;
  }

  expectAnswer(): void {
    if (this.#resting && !this.#visit.aborted) this.#schedule(false);
  }

  #schedule(resting: boolean): void {
    clearTimeout(this.#timer);
    this.#resting = resting;
    this.#timer = setTimeout(() => this.#tick(), resting ? REST_MS : TICK_MS);
  }

  #tick(): void {
    this.#schedule(!this.#resting && this.#silentTicks === 0 && !this.#events.isBusy());
    if (this.#resting) return;
    this.#silentTicks += 1;
    if (this.#silentTicks <= PATIENCE) {
      this.#events.ping();
    } else if (this.#events.stuck(this.#strikes + 1)) {
      // The first remedy may only have replaced the worker, so the second follows soon. Later ones wait
      // ever longer, or owners that are merely slow to start would unseat each other for ever.
      this.#strikes += 1;
      this.#silentTicks = PATIENCE + 1 - 3 ** this.#strikes;
    } else {
      this.#silentTicks = 1;
    }
  }
}
