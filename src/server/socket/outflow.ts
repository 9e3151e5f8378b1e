import type { Turns } from '../fairness/turns.ts';
import { background, type Timer } from '../timers.ts';
import type { ServerSocket } from './socket.ts';

/** A socket is handed no more while it holds this much. What waits here is shared with the other recipients. */
const WINDOW_BYTES = 256 * 1024;
/** For a socket that does not say when it has drained. */
const POLL_MS = 25;

export interface Outgoing {
  parts: string[];
  length: number;
  /** How many sockets get these same parts. */
  audience: number;
  isBinary: boolean;
}

/** One socket's frames on their way out: in order, as fast as it takes them, and in turn with other sockets. */
export class Outflow {
  /** Of the frames that wait. */
  length = 0;
  /** This socket's part of the memory that they take. */
  share = 0;
  readonly #socket: ServerSocket;
  readonly #turns: Turns;
  readonly #onBroken: () => void;
  #frames: Outgoing[] = [];
  /** How many parts of the first frame have left. */
  #sentParts = 0;
  /** Set while the socket is full. */
  #poll: Timer | undefined;
  #onEmpty: (() => void)[] | undefined;

  constructor(socket: ServerSocket, turns: Turns, onBroken: () => void) {
    this.#socket = socket;
    this.#turns = turns;
    this.#onBroken = onBroken;
  }

  /** Frames with the same `party` share one turn, so a large push to many sockets delays no small answer. */
  add(frame: Outgoing, party: object = this): void {
    this.#count(frame, 1);
    if (this.#frames.push(frame) === 1) this.#turns.run(party, () => this.#pump(party !== this));
  }

  drained(): void {
    if (!this.#poll) return;
    clearTimeout(this.#poll);
    this.#poll = undefined;
    this.#turns.run(this, () => this.#pump(true));
  }

  /** Resolves when the socket has been handed everything. */
  emptied(): Promise<void> | undefined {
    if (this.#frames.length === 0) return undefined;
    return new Promise((resolve) => {
      this.#onEmpty ??= [];
      this.#onEmpty.push(resolve);
    });
  }

  /** Hands over what the socket has room for, and then `last`, unless that would come in the middle of a frame. */
  finish(last: string): void {
    this.#pump(false);
    if (this.#sentParts === 0) this.#write(last, false);
  }

  clear(): void {
    clearTimeout(this.#poll);
    this.#poll = undefined;
    this.#frames = [];
    this.length = 0;
    this.share = 0;
    for (const resolve of this.#onEmpty?.splice(0) ?? []) resolve();
  }

  #pump(isBulk: boolean): void {
    for (let frame = this.#frames[0]; frame; frame = this.#frames[0]) {
      if (this.#isFull()) {
        this.#poll ??= background(() => this.drained(), POLL_MS);
        return;
      }
      const part = frame.parts[this.#sentParts++] as string;
      if (this.#sentParts === frame.parts.length) {
        this.#sentParts = 0;
        this.#frames.shift();
        this.#count(frame, -1);
      }
      this.#write(part, frame.isBinary);
    }
    // So that the turn's time includes the writing.
    if (isBulk) this.#socket.flush?.();
    this.clear();
  }

  #isFull(): boolean {
    const socket = this.#socket;
    if ((socket.bufferedAmount ?? 0) < WINDOW_BYTES) return false;
    socket.flush?.();
    return (socket.bufferedAmount ?? 0) >= WINDOW_BYTES;
  }

  #count({ length, audience }: Outgoing, sign: number): void {
    this.length += sign * length;
    this.share += sign * Math.ceil(length / audience);
  }

  #write(message: string, isBinary: boolean): void {
    try {
      if (isBinary && this.#socket.sendBinary) this.#socket.sendBinary(message);
      else this.#socket.send(message);
    } catch {
      // Some sockets throw once closed. That must not reach a commit's other recipients.
      this.#onBroken();
    }
  }
}
