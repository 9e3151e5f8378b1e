/** Each frame is compressed by itself, so a socket keeps no state for it. A client's frames, with its token, never are. */
import { promisify } from 'node:util';
import { deflate, deflateSync } from 'node:zlib';
import pLimit, { type LimitFunction } from 'p-limit';
import { getOrCreate } from '../collections.ts';
import type { Shares } from '../fairness/shares.ts';

const MIN_LENGTH = 1024;
/** Up to here it takes under a millisecond, which is less than the way through the thread pool may. */
const MAX_SYNC_LENGTH = 32 * 1024;
/** About 10 ms at the fastest level. */
const MAX_AT_ONCE_LENGTH = 512 * 1024;
const SAMPLE_LENGTH = 8 * 1024;
/** Text that shrinks less than this takes longer to compress than a fast link takes to carry it. */
const MIN_GAIN_ON_FAST_LINK = 3;
/** Half of Node's pool, which files and DNS need too. */
const THREADS = 2;
/** While this much of an account's, or of everyone's, waits for a thread, further frames go as they are. */
const MAX_ACCOUNT_BACKLOG = 4 * 1024 * 1024;
const MAX_TOTAL_BACKLOG = 32 * 1024 * 1024;

const deflateAsync = promisify(deflate);

/** Compresses frames. An account has one thread at most, and pays for what is done on the event loop. */
export class Deflater {
  readonly #shares: Shares;
  readonly #threads = pLimit(THREADS);
  readonly #lines = new Map<string, { limit: LimitFunction; backlog: number }>();
  #backlog = 0;

  constructor(shares: Shares) {
    this.#shares = shares;
  }

  /** Returns the text itself where compressing would not pay. */
  async compress(account: string, text: string, isFastLink: boolean): Promise<string | Buffer> {
    if (text.length <= MAX_SYNC_LENGTH) return this.compressAtOnce(account, text);
    const backlog = this.#lines.get(account)?.backlog ?? 0;
    if (backlog >= MAX_ACCOUNT_BACKLOG || this.#backlog >= MAX_TOTAL_BACKLOG) return text;
    return isFastLink && isDense(text) ? text : this.#compressInTurn(account, text);
  }

  /** For a frame that nothing may overtake. */
  compressAtOnce(account: string, text: string): string | Buffer {
    if (text.length < MIN_LENGTH || text.length > MAX_AT_ONCE_LENGTH) return text;
    const startedAt = Date.now();
    const body = deflateSync(text, text.length > MAX_SYNC_LENGTH ? { level: 1 } : {});
    this.#shares.charge(account, Date.now() - startedAt);
    return body;
  }

  async #compressInTurn(account: string, text: string): Promise<Buffer> {
    const line = getOrCreate(this.#lines, account, () => ({ limit: pLimit(1), backlog: 0 }));
    line.backlog += text.length;
    this.#backlog += text.length;
    try {
      return await line.limit(() => this.#threads(() => deflateAsync(text, { chunkSize: 128 * 1024 })));
    } finally {
      line.backlog -= text.length;
      this.#backlog -= text.length;
      if (line.backlog === 0) this.#lines.delete(account);
    }
  }
}

function isDense(text: string): boolean {
  return deflateSync(text.slice(0, SAMPLE_LENGTH)).length * MIN_GAIN_ON_FAST_LINK > SAMPLE_LENGTH;
}
