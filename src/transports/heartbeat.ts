/** The longest time between pings. It holds on a busy link too, since only a pong reveals a dropped last update. */
const PING_MS = 20_000;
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
  #nextPing = setTimeout(() => this.pingNow(), PING_MS);
  /** Present while an answer is expected. */
  #nextTick: ReturnType<typeof setTimeout> | undefined;
  #pingOpen = false;
  #silentMs = 0;

  /** `handshakeMs` is how long the link took to open. That is several round trips, so it tells how slow the link is. */
  constructor(events: HeartbeatEvents, handshakeMs: number, signal: AbortSignal) {
    this.#maxSilentMs = Math.max(SILENCE_MS, 2 * handshakeMs);
    this.#ping = events.ping;
    this.#dead = events.dead;
    this.#isWaiting = events.isWaiting;
    this.expectAnswer();
    signal.addEventListener('abort', () => {
      clearTimeout(this.#nextPing);
      clearTimeout(this.#nextTick);
    });
  }

  heard(): void {
    this.#silentMs = 0;
  }

  answered(): void {
    this.#pingOpen = false;
  }

  expectAnswer(): void {
    this.#nextTick ??= setTimeout(() => this.#tick(), EXPECT_MS);
  }

  pingNow(): void {
    if (!this.#pingOpen) this.#silentMs = 0;
    this.#pingOpen = true;
    clearTimeout(this.#nextPing);
    this.#nextPing = setTimeout(() => this.pingNow(), PING_MS);
    this.expectAnswer();
    this.#ping();
  }

  #tick(): void {
    this.#nextTick = undefined;
    if (this.#pingOpen) {
      this.expectAnswer();
      this.#silentMs += EXPECT_MS;
      if (this.#silentMs >= this.#maxSilentMs) this.#dead();
      // Other frames still arrive, so the pong may have been garbled or lost: ask again.
      else if (this.#silentMs === EXPECT_MS) this.#ping();
    } else if (this.#isWaiting()) {
      this.pingNow();
    }
  }
}
