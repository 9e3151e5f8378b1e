import pLimit from 'p-limit';
import { nextLoop, sleep } from '../timers.ts';
import type { EventReply } from './reply.ts';

const SHORT_BODY_BYTES = 64 * 1024;
/** Each round of the event loop reads a chunk of this many long bodies. */
const CHUNKS_PER_ROUND = 2;
/** Refused ones share one chunk in this time. */
const REFUSED_CHUNK_MS = 2;

/** Makes one server's long request bodies take turns. A short one never waits. */
export class BodyTurns {
  readonly #long = pLimit(CHUNKS_PER_ROUND);
  readonly #refused = pLimit(1);

  /** A framework reads ahead as soon as a body is asked for, so one that may be long waits before that. */
  async begin(contentLength: unknown): Promise<void> {
    const isShort = Number(contentLength) <= SHORT_BODY_BYTES;
    if (!isShort) await this.#long(nextLoop);
  }

  /** `bytes` is how much of the body has come. */
  async next(bytes: number, reply: EventReply): Promise<void> {
    if (bytes <= SHORT_BODY_BYTES) return;
    await reply.resumed;
    await (reply.isOpen ? this.#long(nextLoop) : this.#refused(sleep, REFUSED_CHUNK_MS));
  }
}
