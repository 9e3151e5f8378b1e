import { type ListenMode, PONG_MS } from '../../protocol/route.ts';
import type { Heads, ServerFrame } from '../../protocol/wire.ts';
import { abridge, trulyBehind } from '../frames/greeting.ts';
import { grownMs } from '../http/deadline.ts';
import type { LinkHost } from '../transport.ts';
import { ANSWER_MS, type Ending, post, type Route } from './post.ts';

/** A stream that has not begun by now may be held back by a proxy, until its end. */
const STREAM_START_MS = 4000;
/** A response that is still open this long after its welcome was not held back. */
const STREAMED_MS = 1000;
const MIN_INTERVAL_MS = 500;
/** A stream that has been heard this recently needs no checking. */
const FRESH_MS = 3000;

interface ListenerEvents {
  welcome(behind: Heads): void;
  frame(frame: ServerFrame): void;
  lost(ending: Ending): void;
}

/**
 * Keeps a request open for pushes. The end of one is no outage: the next one's welcome names what was missed.
 *
 *     stream --does not begin--> once --> poll --proves to arrive as it is written--> stream
 *                                  ^--fails--+
 */
export class Listener {
  readonly #route: Route;
  readonly #host: LinkHost;
  readonly #events: ListenerEvents;
  /** Present from a request's welcome to its end. */
  #current: { heardAt: number; controller: AbortController } | undefined;

  constructor(route: Route, host: LinkHost, events: ListenerEvents) {
    this.#route = route;
    this.#host = host;
    this.#events = events;
    void this.#run();
  }

  /** Starts a new request, unless the present one shows signs of life. */
  check(): void {
    const current = this.#current;
    if (current && performance.now() - current.heardAt > FRESH_MS) current.controller.abort();
  }

  async #run(): Promise<void> {
    const route = this.#route;
    const { signal } = this.#host;
    let mode: ListenMode = route.isBuffered ? 'once' : 'stream';
    while (!signal.aborted) {
      const startedAt = performance.now();
      const { ending, welcomedAt } = await this.#listen(mode);
      if (signal.aborted) return;
      const mayBeHeldBack = mode === 'poll' || (mode === 'stream' && isSilence(ending));
      if (ending.by === 'server' || (welcomedAt === undefined && !mayBeHeldBack))
        return this.#events.lost(ending);
      const waitMs = mode === 'once' ? 0 : startedAt + MIN_INTERVAL_MS - performance.now();
      if (welcomedAt === undefined) {
        mode = 'once';
      } else {
        route.isBuffered = mode !== 'stream' && performance.now() - welcomedAt < STREAMED_MS;
        mode = route.isBuffered ? 'poll' : 'stream';
      }
      if (waitMs > 0) await new Promise((resolve) => setTimeout(resolve, waitMs));
    }
  }

  async #listen(mode: ListenMode): Promise<{ ending: Ending; welcomedAt?: number }> {
    const host = this.#host;
    const cursors = host.cursors();
    const current = { heardAt: 0, controller: new AbortController() };
    const abort = () => current.controller.abort();
    const answerMs = grownMs(ANSWER_MS, this.#route.misses);
    let welcomedAt: number | undefined;
    host.signal.addEventListener('abort', abort);
    const ending = await post(this.#route, host, {
      listen: { mode, place: abridge(cursors) },
      signal: current.controller.signal,
      firstMs: { stream: STREAM_START_MS, poll: PONG_MS + answerMs, once: answerMs }[mode],
      silenceMs: PONG_MS + answerMs,
      receive: (frame) => {
        current.heardAt = performance.now();
        if (frame.t === 'welcome') {
          welcomedAt = current.heardAt;
          this.#current = current;
          this.#events.welcome(trulyBehind(frame, cursors));
        } else if (welcomedAt !== undefined) {
          this.#events.frame(frame);
        } else if (frame.t === 'updates' || frame.t === 'pong') {
          // The welcome was garbled, so the cursors are unchecked.
          abort();
        }
      },
    });
    host.signal.removeEventListener('abort', abort);
    this.#current = undefined;
    return { ending, welcomedAt };
  }
}

/** A gateway that waits for the whole response gives up with 504. */
function isSilence({ by, status }: Ending): boolean {
  return by === 'timeout' || status === 504;
}
