import { MAX_FRAMES_PER_HELLO } from '../../protocol/limits.ts';
import { Pacer, STALL_MS } from '../../protocol/pacer.ts';
import { nextPart, PART_LENGTH } from '../../protocol/parts.ts';

const MAX_RIDING_LENGTH = 48 * 1024;
/** A burst of small sends leaves in one go, up to this much. A frame that is longer than a burst's is always paced. */
const BURST_CREDIT = 512 * 1024;
const MAX_BURST_FRAME_LENGTH = 128 * 1024;

export interface Outgoing {
  text: string;
  /** It doesn't overtake a frame that shares one of these. */
  lanes?: string[];
  /** Its last part has been handed to the socket. */
  written?(): void;
}

/** Frames on their way to the socket. Long ones go in paced parts, and a short one goes between those. */
export class Outflow {
  readonly #write: (message: string) => void;
  #queue: Outgoing[] = [];
  /** How many queued frames each lane has. */
  readonly #lanes = new Map<string, number>();
  /** How much of the first frame has left. */
  #offset = 0;
  #isOpen = false;
  #pacer: Pacer | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(write: (message: string) => void, signal: AbortSignal) {
    this.#write = write;
    signal.addEventListener('abort', () => clearTimeout(this.#timer));
  }

  holds(lane: string): boolean {
    return this.#lanes.has(lane);
  }

  add(frame: Outgoing): void {
    const mayOvertake = frame.text.length <= PART_LENGTH && !frame.lanes?.some((lane) => this.holds(lane));
    if (this.#isOpen && mayOvertake) {
      this.#write(frame.text);
      frame.written?.();
      return;
    }
    this.#queue.push(frame);
    this.#count(frame, 1);
    this.#pump();
  }

  /** The waiting frames that can ride in the hello. They stay queued until it is known whether the server took them. */
  riders(): Outgoing[] {
    const left = new Set<string>();
    let room = MAX_RIDING_LENGTH;
    return this.#queue.slice(0, MAX_FRAMES_PER_HELLO).filter(({ text, lanes = [] }) => {
      const fits = text.length <= room && !lanes.some((lane) => left.has(lane));
      if (fits) room -= text.length;
      else for (const lane of lanes) left.add(lane);
      return fits;
    });
  }

  /** Starts to write, but for the frames that are `done` with. A server that doesn't ack can't be paced. */
  open(isPaced: boolean, isDone: (frame: Outgoing) => boolean): void {
    this.#isOpen = true;
    this.#pacer = isPaced ? new Pacer() : undefined;
    this.#lanes.clear();
    for (const frame of this.#queue.splice(0)) if (!isDone(frame)) this.add(frame);
  }

  acked(parts: number): void {
    this.#pacer?.acked(parts, performance.now());
    this.#pump();
  }

  #pump(): void {
    clearTimeout(this.#timer);
    for (let frame = this.#queue[0]; frame && this.#isOpen; frame = this.#queue[0]) {
      const { text } = frame;
      const credit = text.length <= MAX_BURST_FRAME_LENGTH ? BURST_CREDIT : 0;
      const room = this.#pacer?.room(credit, performance.now()) ?? PART_LENGTH;
      if (room === 0) {
        this.#timer = setTimeout(() => this.#pump(), STALL_MS);
        return;
      }
      const [message, end] = nextPart(text, this.#offset, room);
      if (text.length > PART_LENGTH) this.#pacer?.wrote(message.length, performance.now());
      this.#write(message);
      this.#offset = end < text.length ? end : 0;
      if (this.#offset > 0) continue;
      this.#queue.shift();
      this.#count(frame, -1);
      frame.written?.();
    }
  }

  #count({ lanes = [] }: Outgoing, change: number): void {
    for (const lane of lanes) {
      const count = (this.#lanes.get(lane) ?? 0) + change;
      if (count > 0) this.#lanes.set(lane, count);
      else this.#lanes.delete(lane);
    }
  }
}
