import { getOrCreate } from '../collections.ts';
import type { Limits } from '../types.ts';

/** A socket, or a follower of a stream. */
export interface Source {
  /** Stop reading from the client, or read again. */
  throttle(isFull: boolean): void;
}

interface Load {
  sources: Set<Source>;
  bytes: number;
  isFull: boolean;
}

/** Bounds what comes in: each account's sockets, and the weight of what it has sent and had no answer to. */
export class Intake {
  readonly #limits: Limits;
  readonly #loads = new Map<string, Load>();
  #bytes = 0;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  /** False if the account has all the sockets that it may. */
  add(account: string, source: Source): boolean {
    if ((this.#loads.get(account)?.sources.size ?? 0) >= this.#limits.maxAccountSockets) return false;
    const load = this.#loadOf(account);
    load.sources.add(source);
    if (load.isFull) source.throttle(true);
    return true;
  }

  remove(account: string, source: Source): void {
    this.#loads.get(account)?.sources.delete(source);
    this.weigh(account, 0);
  }

  /** Adds work that has arrived or, with a negative weight, takes off work that is over. */
  weigh(account: string, bytes: number): void {
    const load = this.#loadOf(account);
    load.bytes += bytes;
    this.#bytes += bytes;
    if (load.bytes === 0 && load.sources.size === 0) this.#loads.delete(account);
    const isFull = this.#exceeds(load, 1);
    if (isFull === load.isFull) return;
    load.isFull = isFull;
    for (const source of load.sources) source.throttle(isFull);
  }

  isFull(account: string): boolean {
    return this.#loads.get(account)?.isFull ?? false;
  }

  /** Whether to refuse more. Only a source that cannot be throttled gets this far. */
  isOverrun(account: string): boolean {
    const load = this.#loads.get(account);
    return load !== undefined && this.#exceeds(load, 4);
  }

  /** In a full process, an account that has nothing waiting is still heard. */
  #exceeds({ bytes }: Load, factor: number): boolean {
    const { maxAccountQueuedBytes, maxTotalQueuedBytes } = this.#limits;
    return (
      bytes > factor * maxAccountQueuedBytes || (bytes > 0 && this.#bytes > factor * maxTotalQueuedBytes)
    );
  }

  #loadOf(account: string): Load {
    return getOrCreate(this.#loads, account, () => ({ sources: new Set(), bytes: 0, isFull: false }));
  }
}
