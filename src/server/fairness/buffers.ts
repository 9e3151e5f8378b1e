import { getOrCreate } from '../collections.ts';
import type { Limits } from '../types.ts';

/** A socket that holds less than this is not worth counting. */
const NEGLIGIBLE_BYTES = 16 * 1024;
/** Shedding goes well below the limit, so that it is rare. */
const SHED_TO = 0.75;

export interface Holder {
  /** Bytes that it has not sent yet, and those of a frame that has not fully arrived. */
  heldBytes(): number;
  /** Closes it, and lets go of them. */
  shed(): void;
}

/** Bounds the memory that sockets hold, for each account and in all, by closing those that hold the most. */
export class Buffers {
  readonly #limits: Limits;
  readonly #all: Pool;
  readonly #accounts = new Map<string, Pool>();

  constructor(limits: Limits) {
    this.#limits = limits;
    this.#all = new Pool(limits.maxTotalBufferedBytes);
  }

  /** To be called when a holder may have grown. Sockets that have no account yet share the empty name. */
  note(account: string, holder: Holder): void {
    const bytes = holder.heldBytes();
    if (bytes < NEGLIGIBLE_BYTES) return;
    getOrCreate(this.#accounts, account, () => new Pool(this.#limits.maxBufferedBytes)).note(holder, bytes);
    this.#all.note(holder, holder.heldBytes());
  }

  forget(account: string, holder: Holder): void {
    this.#all.forget(holder);
    const pool = this.#accounts.get(account);
    pool?.forget(holder);
    if (pool?.isEmpty) this.#accounts.delete(account);
  }
}

/** Sockets drain unseen, so the sizes here are upper bounds until the limit makes it worth asking again. */
class Pool {
  readonly #maxBytes: number;
  readonly #sizes = new Map<Holder, number>();
  #total = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  get isEmpty(): boolean {
    return this.#sizes.size === 0;
  }

  note(holder: Holder, bytes: number): void {
    this.#set(holder, bytes);
    if (this.#total <= this.#maxBytes) return;
    for (const each of this.#sizes.keys()) this.#set(each, each.heldBytes());
    const largestFirst = [...this.#sizes].sort(([, one], [, other]) => other - one);
    // One frame may be as large as the limit, so a holder that is alone is left to its own socket's limit.
    for (const [each] of largestFirst) {
      if (this.#total <= SHED_TO * this.#maxBytes || this.#sizes.size === 1) return;
      this.forget(each);
      each.shed();
    }
  }

  forget(holder: Holder): void {
    this.#set(holder, 0);
  }

  #set(holder: Holder, bytes: number): void {
    this.#total += bytes - (this.#sizes.get(holder) ?? 0);
    if (bytes > 0) this.#sizes.set(holder, bytes);
    else this.#sizes.delete(holder);
  }
}
