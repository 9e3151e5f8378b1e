import type { Pacer } from '../../protocol/pacer.ts';
import { DEFLATED_LAST, DEFLATED_MORE, nextPart, PART_LENGTH } from '../../protocol/parts.ts';
import type { Turns } from '../fairness/turns.ts';
import { background, type Timer } from '../timers.ts';
import type { ServerSocket } from './socket.ts';

/** A socket is handed no more while it holds this much. What waits here is shared with the other recipients. */
const WINDOW_BYTES = 256 * 1024;
/** For a socket that does not say when it has drained. */
const POLL_MS = 25;
/** For acks that don't come. */
const ACK_POLL_MS = 1000;

/** Each frame that waits, and each part that has had no ack, has a record of about this size. */
const RECORD_BYTES = 64;
const MAX_OUTSTANDING = 32 * 1024;

export interface Outgoing {
  /** Its text, or that text deflated. */
  body: string | Buffer;
  /** How many sockets get this same body. */
  audience?: number;
  /** See `Pacer.room`. */
  credit?: number;
  /** If it is short, it goes before the frames that wait, and between the parts of one that has begun. */
  isUrgent?: boolean;
}

/** One socket's frames on their way out: as fast as it takes them, and in turn with other sockets. */
export class Outflow {
  /** Of the frames that wait. */
  length = 0;
  /** The client's hello has asked for binary parts. */
  prefersBinary = false;
  /** Present if the client acks parts. Any other gets its frames strictly in order. */
  pacer: Pacer | undefined;
  readonly #socket: ServerSocket;
  readonly #turns: Turns;
  readonly #splitsFrames: boolean;
  readonly #onBroken: () => void;
  #frames: Outgoing[] = [];
  /** This socket's part of the memory that their bodies take. */
  #share = 0;
  #writtenParts = 0;
  #ackedParts = 0;
  /** How many of the first frames are there because they have overtaken. */
  #urgent = 0;
  /** How much has left of the first frame behind those. */
  #offset = 0;
  /** Set while the socket or the link is full. */
  #poll: Timer | undefined;
  #onEmpty: (() => void)[] | undefined;

  constructor(socket: ServerSocket, turns: Turns, splitsFrames: boolean, onBroken: () => void) {
    this.#socket = socket;
    this.#turns = turns;
    this.#splitsFrames = splitsFrames;
    this.#onBroken = onBroken;
  }

  get heldBytes(): number {
    return this.#share + this.#records * RECORD_BYTES;
  }

  /** Whether the client has left too many frames unread or parts without an ack, however small. */
  get isCrowded(): boolean {
    return this.#records > MAX_OUTSTANDING;
  }

  /** Frames with the same `party` share one turn, so a large push to many sockets delays no small answer. */
  add(frame: Outgoing, party: object = this): void {
    const overtakes = this.pacer && frame.isUrgent && this.#isWhole(frame);
    this.#count(frame, 1);
    this.#frames.splice(overtakes ? this.#urgent++ : this.#frames.length, 0, frame);
    if (this.#frames.length === 1) this.#turns.run(party, () => this.#pump(party !== this));
    else if (overtakes) this.drained();
  }

  /** False for an ack that tells nothing new. */
  acked(parts: number): boolean {
    const acked = Math.min(parts, this.#writtenParts);
    if (acked <= this.#ackedParts) return false;
    this.#ackedParts = acked;
    this.pacer?.acked(acked, Date.now());
    this.drained();
    return true;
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

  /** Hands over what the socket has room for, and then `last`, unless that would spoil a frame that has begun. */
  finish(last: string): void {
    this.#pump(false);
    if (this.pacer || this.#offset === 0) this.#write(() => this.#socket.send(last));
  }

  clear(): void {
    clearTimeout(this.#poll);
    this.#poll = undefined;
    this.#frames = [];
    this.#urgent = this.length = this.#share = 0;
    for (const resolve of this.#onEmpty?.splice(0) ?? []) resolve();
  }

  get #records(): number {
    return this.#frames.length + this.#writtenParts - this.#ackedParts;
  }

  #pump(isBulk: boolean): void {
    for (let frame = this.#frames[0]; frame; frame = this.#frames[0]) {
      const { body, credit = 0 } = frame;
      const isWhole = this.#isWhole(frame);
      const room = isWhole ? body.length : (this.pacer?.room(credit, Date.now()) ?? PART_LENGTH);
      if (room === 0 || this.#isFull()) {
        this.#poll ??= background(() => this.drained(), room === 0 ? ACK_POLL_MS : POLL_MS);
        return;
      }
      if (isWhole) {
        this.#shift(frame);
        this.#write(() => this.#socket.send(body as string));
      } else {
        this.#writePart(frame, room);
      }
    }
    // So that the turn's time includes the writing.
    if (isBulk) this.#socket.flush?.();
    this.clear();
  }

  #writePart(frame: Outgoing, room: number): void {
    const { body } = frame;
    const socket = this.#socket;
    const [part, end] =
      typeof body === 'string' ? nextPart(body, this.#offset, room) : nextBytes(body, this.#offset, room);
    this.#offset = end < body.length ? end : 0;
    if (end >= body.length) this.#shift(frame);
    this.pacer?.wrote(part.length, Date.now());
    if (this.pacer) this.#writtenParts += 1;
    this.#write(() => {
      if (typeof part !== 'string') socket.sendBytes?.(part);
      else if (this.prefersBinary && socket.sendBinary) socket.sendBinary(part);
      else socket.send(part);
    });
  }

  #isWhole({ body }: Outgoing): boolean {
    return typeof body === 'string' && (!this.#splitsFrames || body.length <= PART_LENGTH);
  }

  #isFull(): boolean {
    const socket = this.#socket;
    if ((socket.bufferedAmount ?? 0) < WINDOW_BYTES) return false;
    socket.flush?.();
    return (socket.bufferedAmount ?? 0) >= WINDOW_BYTES;
  }

  #shift(frame: Outgoing): void {
    this.#frames.shift();
    this.#urgent = Math.max(0, this.#urgent - 1);
    this.#count(frame, -1);
  }

  #count({ body: { length }, audience = 1 }: Outgoing, sign: number): void {
    this.length += sign * length;
    this.#share += sign * Math.ceil(length / audience);
  }

  #write(write: () => void): void {
    try {
      write();
    } catch {
      // Some sockets throw once closed. That must not reach a commit's other recipients.
      this.#onBroken();
    }
  }
}

function nextBytes(body: Buffer, start: number, length: number): [message: Buffer, end: number] {
  const end = start + length;
  return [
    Buffer.concat([Buffer.of(end < body.length ? DEFLATED_MORE : DEFLATED_LAST), body.subarray(start, end)]),
    end,
  ];
}
