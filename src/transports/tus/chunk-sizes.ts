/** Above S3's smallest part, and few round trips for a large file. */
const USUAL_BYTES = 8 * 1024 * 1024;
/** nginx's default body limit. */
const CAUTIOUS_BYTES = 1024 * 1024;
const MIN_BYTES = 16 * 1024;

/** Finds a chunk size that the proxies on the way accept. */
export class ChunkSizes {
  readonly #isChosenByApp: boolean;
  #bytes: number;

  constructor(chosen: number | undefined) {
    this.#isChosenByApp = chosen !== undefined;
    this.#bytes = chosen ?? USUAL_BYTES;
  }

  /** For a new try. */
  get first(): number {
    return this.#bytes;
  }

  /** The size to try after a 413, if a smaller one makes sense. */
  below(refusedBytes: number): number | undefined {
    if (refusedBytes <= MIN_BYTES) return undefined;
    // The next lower power of two, since limits are round numbers.
    return Math.min(CAUTIOUS_BYTES, 2 ** (Math.ceil(Math.log2(refusedBytes)) - 1));
  }

  /**
   * A 413 looks like a cut if it lacks CORS headers, or if the proxy hangs up while the body is on its way. And
   * a proxy that buffers requests drops all of a chunk that really is cut, so small ones suit that link too.
   */
  cut(): void {
    if (!this.#isChosenByApp) this.#bytes = Math.min(this.#bytes, CAUTIOUS_BYTES);
  }

  finished(bytes: number): void {
    this.#bytes = Math.min(this.#bytes, bytes);
  }
}
