const IDLE_MS = 20_000;
/** How long a send or request may stay unanswered before the link is questioned. */
const EXPECT_MS = 1000;
/** How long nothing at all may arrive while a ping is open, on a quick link. */
const SILENCE_MS = 6000;

interface HeartbeatEvents {
  ping(): void;
  dead(): void;
  isWaiting(): boolean;
}

/** Decides when to ping and when to give up. It counts one-second ticks, so a clock that jumps can't fool it. */
export class Heartbeat {
  readonly #ping: () => void;
  readonly #dead: () => void;
  readonly #isWaiting: () => boolean;
  readonly #maxSilentMs: number;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #resting = false;
  #pingOpen = false;
  #silentMs = 0;

  /** `handshakeMs` is how long the link took to open. That is several round trips, so it tells how slow the link is. */
  constructor(events: HeartbeatEvents, handshakeMs: number, signal: AbortSignal) {
    this.#maxSilentMs = Math.max(SILENCE_MS, 2 * handshakeMs);
    this.#ping = events.ping;
    this.#dead = events.dead;
    this.#isWaiting = events.isWaiting;
    this.#schedule(EXPECT_MS);
    signal.addEventListener('abort', () => clearTimeout(this.#timer));
  }

  heard(): void {
    this.#silentMs = 0;
  }

  answered(): void {
    this.#pingOpen = false;
  }

  expectAnswer(): void {
    if (this.#resting) this.#schedule(EXPECT_MS);
  }

  pingNow(): void {
    if (!this.#pingOpen) this.#silentMs = 0;
    this.#pingOpen = true;
    this.expectAnswer();
    this.#ping();
  }

  #schedule(delayMs: number): void {
    clearTimeout(this.#timer);
    this.#resting = delayMs === IDLE_MS;
    this.#timer = setTimeout(() => this.#tick(), delayMs);
  }

  #tick(): void {
    const pingDue = this.#resting || this.#isWaiting();
    this.#schedule(this.#pingOpen || pingDue ? EXPECT_MS : IDLE_MS);
    if (this.#pingOpen) {
      this.#silentMs += EXPECT_MS;
      if (this.#silentMs >= this.#maxSilentMs) this.#dead();
      // Other frames still arrive, so the pong may have been garbled or lost: ask again.
      else if (this.#silentMs === EXPECT_MS) this.#ping();
    } else if (pingDue) {
      this.pingNow();
    }
  }
}
