import { MAX_FRAMES_PER_HELLO } from '../../protocol/limits.ts';

const MAX_BATCH_LENGTH = 256 * 1024;

/** Gathers frames of one kind into requests: those of one task, and those that come while all its slots are taken. */
export class Batcher<Item extends { text: string }> {
  readonly #deliver: (items: Item[]) => Promise<void>;
  readonly #waiting: Item[] = [];
  #free: number;

  constructor(slots: number, deliver: (items: Item[]) => Promise<void>) {
    this.#free = slots;
    this.#deliver = deliver;
  }

  get isFull(): boolean {
    return this.#waiting.length >= MAX_FRAMES_PER_HELLO;
  }

  add(item: Item): void {
    if (this.#waiting.push(item) === 1) queueMicrotask(() => this.#pump());
  }

  #pump(): void {
    while (this.#free > 0 && this.#waiting.length > 0) {
      let length = 0;
      const end = this.#waiting.findIndex(({ text }, index) => {
        length += text.length;
        return index === MAX_FRAMES_PER_HELLO || (index > 0 && length > MAX_BATCH_LENGTH);
      });
      this.#free -= 1;
      void this.#deliver(this.#waiting.splice(0, end < 0 ? Infinity : end)).then(() => {
        this.#free += 1;
        this.#pump();
      });
    }
  }
}
