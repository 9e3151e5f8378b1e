import type { Failure } from '../../protocol/errors.ts';
import { UNAVAILABLE } from '../errors.ts';

const FULL_WAIT_MS = 5000;

interface Guest {
  fail(failure: Failure, waitMs: number): void;
}

/** The sockets that have no account yet. Anyone can open those, so they must not keep a real client out. */
export class Lobby {
  readonly #maxSize: number;
  /** Oldest first. */
  readonly #silent = new Set<Guest>();
  /** Their credentials are being checked. */
  readonly #greeting = new Set<Guest>();

  constructor(maxSize: number) {
    this.#maxSize = maxSize;
  }

  /** Without room, the socket that has gone longest without a hello is closed. That may be the new one. */
  enter(guest: Guest, isProcessFull: boolean): void {
    this.#silent.add(guest);
    const [oldest] = this.#silent;
    if (isProcessFull || this.#silent.size + this.#greeting.size > this.#maxSize)
      oldest?.fail(UNAVAILABLE, FULL_WAIT_MS);
  }

  greet(guest: Guest): void {
    if (this.#silent.delete(guest)) this.#greeting.add(guest);
  }

  leave(guest: Guest): void {
    this.#silent.delete(guest);
    this.#greeting.delete(guest);
  }
}
