import type { ServerResponse } from 'node:http';
import { finished } from 'node:stream';

/** Two browsers with a full HTTP/2 connection each. */
const MAX_PER_ACCOUNT = 256;
const MAX_TOTAL = 2000;
/** An account may have this many however many others have. */
const ALWAYS_ALLOWED = 8;

/** Bounds the uploads and downloads under way. Each holds an open file and its buffers for as long as its client likes. */
export class Transfers {
  readonly #counts = new Map<string, number>();
  #total = 0;

  /** Counts the request until its response has ended. False if there is no room. */
  begin(account: string, response: ServerResponse): boolean {
    const room = this.#total < MAX_TOTAL ? MAX_PER_ACCOUNT : ALWAYS_ALLOWED;
    if ((this.#counts.get(account) ?? 0) >= room) return false;
    this.#count(account, 1);
    finished(response, () => this.#count(account, -1));
    return true;
  }

  #count(account: string, change: number): void {
    const count = (this.#counts.get(account) ?? 0) + change;
    this.#total += change;
    if (count > 0) this.#counts.set(account, count);
    else this.#counts.delete(account);
  }
}
