import { type Failure, isAuthFailure } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import { MAX_DIFFERENCES_PER_FRAME } from '../../protocol/limits.ts';
import type { Attempt, Cursor, Difference, Heads, Outcome } from '../../protocol/wire.ts';
import { Calls, type Request } from '../frames/calls.ts';
import { Differences } from '../frames/differences.ts';
import { SEND_FRAME_LENGTH, toSendFrames } from '../frames/send-frames.ts';
import { grownMs } from '../http/deadline.ts';
import type { Link, LinkHost, QueryPlace } from '../transport.ts';
import { Batcher } from './batcher.ts';
import { Listener } from './listener.ts';
import { ANSWER_MS, CUT, type Ending, post, type Route } from './post.ts';
import { SendQueue } from './send-queue.ts';

/** A catch-up of more streams than this is bulk work. */
const MAX_URGENT_STREAMS = 10;
/** The results of this many sends fit in one packet uncompressed. */
const MAX_PLAIN_RESULTS = 10;
/** How firewalls and size limits refuse a request for what is in it. */
const CONTENT_REFUSALS = [400, 403, 406, 413];
/** The mark of sends that will not leave. Each request has a mark above it. */
const WITHHELD = 0;

const TOO_LARGE: Failure = {
  code: 'request-too-large',
  message: 'It is larger than the host or a proxy lets a request be.',
};

type Read = { text: string; request?: Request };

/** The protocol's frames in HTTP requests. Each request stands alone, so any process may serve it. */
export class RouteLink implements Link {
  readonly #route: Route;
  readonly #host: LinkHost;
  readonly #calls: Calls;
  readonly #listener: Listener;
  readonly #sends = new SendQueue({
    deliver: (attempts) => this.#deliver(attempts),
    withhold: (attempts, error) => {
      this.#calls.mark(attempts, WITHHELD);
      this.#calls.retry((mark) => mark === WITHHELD, error, true);
    },
  });
  /** Each kind has requests of its own, so that none waits behind another. One at a time keeps signals in order. */
  readonly #reads = {
    queries: new Batcher<Read>(2, (reads) => this.#read(reads)),
    differences: new Batcher<Read>(2, (reads) => this.#read(reads)),
    bulk: new Batcher<Read>(1, (reads) => this.#read(reads)),
    signals: new Batcher<Read>(1, (reads) => this.#read(reads)),
  };
  readonly #differences = new Differences((wanted, take) =>
    this.#calls.ask({ t: 'differences', wanted }, take),
  );
  #lastMark = WITHHELD;
  #isWelcomed = false;

  constructor(route: Route, host: LinkHost) {
    this.#route = route;
    this.#host = host;
    const outcomes = (all: Outcome[]) => this.#report(all);
    this.#calls = new Calls({ ...host, outcomes }, (request) => this.#ask(request));
    this.#listener = new Listener(route, host, {
      welcome: (behind) => this.#welcome(behind),
      frame: (frame) => this.#calls.receive(frame),
      lost: (ending) => this.#lose(ending),
    });
    void this.#openEarly(route.isSuspect || navigator.onLine === false);
    route.isSuspect = true;
  }

  send(attempts: Attempt[]): void {
    this.#calls.mark(attempts, Infinity);
    this.#sends.add(attempts);
  }

  fetchLimit(): number {
    return MAX_DIFFERENCES_PER_FRAME;
  }

  difference(stream: string, cursor: Cursor | undefined, brief?: boolean): Promise<Difference> {
    return againIfCut(() => this.#differences.fetch({ stream, cursor, brief: brief || undefined }));
  }

  query(name: string, params: Json, place?: QueryPlace): Promise<Json> {
    return againIfCut(() => this.#calls.query(name, params, place));
  }

  signal(data: Json): void {
    const { signals } = this.#reads;
    if (!signals.isFull) signals.add({ text: JSON.stringify({ t: 'signal', data }) });
  }

  probe(): void {
    this.#listener.check();
  }

  /**
   * Lets work start ahead of the welcome, which is slow for many channels or behind a proxy that holds it back. A
   * request that fails leaves its sends in doubt, so where there may be an outage an empty one goes first.
   */
  async #openEarly(mayBeDown: boolean): Promise<void> {
    const { signal } = this.#host;
    const empty = { signal, firstMs: ANSWER_MS, silenceMs: ANSWER_MS, receive: () => undefined };
    const ending = await (mayBeDown ? post(this.#route, this.#host, empty) : undefined);
    if (!this.#isWelcomed && (!ending || ending.by === 'cut')) await this.#host.opening();
  }

  #welcome(behind: Heads): void {
    this.#isWelcomed = true;
    this.#route.isSuspect = false;
    this.#host.ready(behind);
  }

  #report(outcomes: Outcome[]): void {
    this.#sends.answered(outcomes);
    this.#host.outcomes(outcomes);
  }

  #ask(request: Request): void {
    const { frame } = request;
    const isBulk = frame.t === 'differences' && frame.wanted.length > MAX_URGENT_STREAMS;
    const kind = frame.t === 'query' ? 'queries' : isBulk ? 'bulk' : 'differences';
    this.#reads[kind].add({ text: JSON.stringify(frame), request });
  }

  async #read(reads: Read[]): Promise<void> {
    const mark = ++this.#lastMark;
    for (const { request } of reads) if (request) request.mark = mark;
    const ending = await this.#post(
      reads,
      reads.some(({ request }) => request),
    );
    this.#calls.fail((each) => each === mark, ending.error);
    if (endsLink(ending)) this.#lose(ending);
  }

  async #deliver(attempts: Attempt[]): Promise<void> {
    const calls = this.#calls;
    const mark = ++this.#lastMark;
    calls.mark(attempts, mark);
    const frames = toSendFrames(attempts, () => true, SEND_FRAME_LENGTH);
    const ending = await this.#post(frames, attempts.length > MAX_PLAIN_RESULTS);

    if (isContentRefusal(ending) && attempts.length > 1) {
      // Only the send that has caused it is to be held up.
      const half = Math.ceil(attempts.length / 2);
      calls.mark(attempts, Infinity);
      await this.#deliver(attempts.slice(0, half));
      const rest = this.#sends.unhalted(attempts.slice(half));
      if (rest.length > 0) await this.#deliver(rest);
    } else if (ending.status === 413) {
      for (const { randomId } of attempts) calls.sends.delete(randomId);
      this.#report(attempts.map(({ randomId }) => ({ status: 'rejected', randomId, error: TOO_LARGE })));
    } else {
      calls.retry((each) => each === mark, ending.error, ending.unsent);
      if (endsLink(ending)) this.#lose(ending);
    }
  }

  async #post(frames: { text: string }[], expectsMuch: boolean): Promise<Ending> {
    const route = this.#route;
    const answerMs = grownMs(ANSWER_MS, route.misses);
    const startedAt = performance.now();
    const ending = await post(route, this.#host, {
      frames: frames.map(({ text }) => text),
      expectsMuch,
      signal: this.#host.signal,
      firstMs: answerMs,
      silenceMs: answerMs,
      receive: (frame) => this.#calls.receive(frame),
    });
    if (ending.by === 'cut' && performance.now() - startedAt < ANSWER_MS / 2) route.misses = 0;
    return ending;
  }

  #lose({ by, error, waitMs }: Ending): void {
    if (this.#host.signal.aborted) return;
    this.#route.isSuspect = true;
    if (by === 'timeout') this.#route.misses += 1;
    this.#calls.retry((mark) => mark === Infinity, error, true);
    this.#host.lost(error, waitMs);
  }
}

function isContentRefusal({ status = 0, error, unsent }: Ending): boolean {
  return CONTENT_REFUSALS.includes(status) && unsent === true && !isAuthFailure(error);
}

/** Whether the next request would fare no better. */
function endsLink(ending: Ending): boolean {
  return ending.by !== 'cut' && !isContentRefusal(ending);
}

/** A host that limits a response's time has cut this one, and the read is none the worse for it. */
function againIfCut<Value>(read: () => Promise<Value>): Promise<Value> {
  return read().catch((error: Failure) => (error.code === CUT.code ? read() : Promise.reject(error)));
}
