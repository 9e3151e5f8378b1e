import { type Failure, toFailure } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import { MAX_DIFFERENCES_PER_FRAME } from '../../protocol/limits.ts';
import { acknowledger } from '../../protocol/pacer.ts';
import { parseDifference, parseServerFrame } from '../../protocol/parse-server-frame.ts';
import { PART_LENGTH, splitFrame } from '../../protocol/parts.ts';
import type {
  Attempt,
  ClientFrame,
  Cursor,
  Difference,
  ServerFrame,
  WantedDifference,
} from '../../protocol/wire.ts';
import { Calls, NO_ANSWER, type Request } from '../frames/calls.ts';
import { Differences } from '../frames/differences.ts';
import { abridge, helloText, type Place, trulyBehind } from '../frames/greeting.ts';
import { SEND_FRAME_LENGTH, toSendFrames } from '../frames/send-frames.ts';
import { Heartbeat } from '../heartbeat.ts';
import type { Link, LinkHost, QueryPlace } from '../transport.ts';
import { Inflow } from './inflow.ts';
import { Outflow, type Outgoing } from './outflow.ts';

/** What a server without the additions takes at once. */
const MAX_PLAIN_FETCHES = 10;
/** How long a rush may take before the link counts as too slow for one. */
const RUSH_MS = 2000;
const TOO_SLOW: Failure = { code: 'timeout', message: 'The link is too slow for the catch-up under way.' };

/** Ends the connection as `invalid-frame`. */
const missing = (frame: string) => new Error(`The ${frame} is missing.`);

/** What earlier links have shown. */
export interface Habits {
  /** The server lacks the protocol's additions. */
  isPlain: boolean;
  mayRush: boolean;
}

/**
 *     opening --hello--> greeting --admitted--> admitted --welcome--> (ready)
 *                            +-------------welcome----------------^
 *
 * What is asked for while it opens rides in the hello. A plain server ignores that, and gets it after its welcome.
 */
export class SocketLink implements Link {
  readonly #url: string;
  readonly #host: LinkHost;
  readonly #habits: Habits;
  readonly #outflow: Outflow;
  readonly #calls: Calls;
  readonly #differences = new Differences((wanted, take) => this.#askDifferences(wanted, take));
  /** Frames are numbered as they leave. A pong proves that every earlier one was answered, or that its answer is lost. */
  #lastId = 0;
  /** Those that have no pong yet, oldest first. */
  readonly #pings: number[] = [];
  #inflow = this.#newInflow();
  #socket: WebSocket | undefined;
  #startedAt = 0;
  #hello: { cursors: Record<string, Cursor>; isAbridged: boolean; riders: Outgoing[] } | undefined;
  #isAdmitted = false;
  /** Present from the welcome on. Until then the worker's own deadline applies. */
  #heartbeat: Heartbeat | undefined;
  #rushEndsAt = Infinity;

  constructor(url: string, host: LinkHost, habits: Habits) {
    this.#url = url;
    this.#host = host;
    this.#habits = habits;
    this.#outflow = new Outflow((message) => this.#socket?.send(message), host.signal);
    this.#calls = new Calls(host, (request) => this.#post(request));
    host.signal.addEventListener('abort', () => this.#socket?.close());
    this.#connect();
  }

  send(attempts: Attempt[]): void {
    const firstLength = this.#hello ? SEND_FRAME_LENGTH : 2 * PART_LENGTH;
    this.#calls.mark(attempts, Infinity);
    for (const frame of toSendFrames(attempts, (lane) => this.#outflow.holds(lane), firstLength)) {
      this.#outflow.add({
        text: frame.text,
        lanes: [...new Set(frame.attempts.map(({ lane }) => lane))],
        written: () => this.#calls.mark(frame.attempts, ++this.#lastId),
      });
    }
    this.#heartbeat?.expectAnswer();
  }

  fetchLimit(): number {
    // A send's result can overtake a large push, and the gap that it shows would fetch that push a second time.
    if (this.#inflow.hasPartOfUpdates) return 0;
    return this.#isAdmitted ? MAX_DIFFERENCES_PER_FRAME - MAX_PLAIN_FETCHES : MAX_PLAIN_FETCHES;
  }

  async difference(stream: string, cursor: Cursor | undefined, brief?: boolean): Promise<Difference> {
    const askAlone = async () =>
      parseDifference((await this.#calls.ask({ t: 'difference', stream, cursor })).value);
    if (this.#isPlain) return askAlone();
    return this.#differences
      .fetch({ stream, cursor, brief: brief || undefined })
      .catch((error) => (this.#isPlain && !this.#host.signal.aborted ? askAlone() : Promise.reject(error)));
  }

  async query(name: string, params: Json, place?: QueryPlace): Promise<Json> {
    return place?.past !== undefined && this.#isPlain ? null : this.#calls.query(name, params, place);
  }

  signal(data: Json): void {
    if (this.#heartbeat) this.#write({ t: 'signal', data });
  }

  probe(): void {
    this.#heartbeat?.pingNow();
  }

  get #isPlain(): boolean {
    return this.#heartbeat !== undefined && !this.#isAdmitted;
  }

  #connect(): void {
    const host = this.#host;
    const connect = async () => {
      const token = await host.token();
      if (host.signal.aborted) return;
      const socket = new WebSocket(new URL(this.#url, location.href).href.replace(/^http/, 'ws'));
      socket.binaryType = 'arraybuffer';
      this.#socket = socket;
      this.#startedAt = performance.now();
      const cursors = host.cursors();
      const place = this.#habits.isPlain ? { cursors } : abridge(cursors);
      socket.onopen = async () => {
        if (!this.#habits.isPlain) await host.opening();
        if (!host.signal.aborted) this.#greet(token, cursors, place);
      };
      // A socket that the Content-Security-Policy blocks has an error and never closes.
      socket.onclose = socket.onerror = () =>
        this.#inflow.afterFrames(() => this.#lose({ code: 'network', message: 'The connection closed.' }));
      socket.onmessage = ({ data }) => {
        this.#heartbeat?.heard();
        if (!host.signal.aborted) this.#inflow.take(data);
      };
    };
    connect().catch((error) => this.#lose(toFailure(error, 'network')));
  }

  #greet(token: string | undefined, cursors: Record<string, Cursor>, place: Place): void {
    const riders = this.#outflow.riders();
    const frames = riders.map((each) => each.text);
    const text = helloText(this.#host, { token, binary: true, ...place }, frames);
    this.#hello = { cursors, isAbridged: place.digest !== undefined, riders };
    for (const part of splitFrame(text)) this.#socket?.send(part);
    for (const rider of riders) rider.written?.();
  }

  #newInflow(): Inflow {
    return new Inflow({
      part: acknowledger((parts) => {
        if (this.#isAdmitted && !this.#host.signal.aborted) this.#write({ t: 'ack', parts });
      }),
      frame: (text) => {
        const frame = !this.#host.signal.aborted && parseServerFrame(text);
        if (frame) this.#receive(frame);
      },
      broken: (error) => this.#lose(toFailure(error, 'invalid-frame')),
    });
  }

  #receive(frame: ServerFrame): void {
    if (frame.t === 'alive') return;
    if (frame.t === 'error') {
      this.#lose(frame.error, frame.waitMs, !this.#isAdmitted && !this.#heartbeat);
    } else if (frame.t === 'welcome') {
      if (!this.#heartbeat) this.#welcome(frame);
    } else if (!this.#heartbeat && !this.#isAdmitted) {
      // Without either, the cursors are unchecked and nothing else can be trusted.
      if (frame.t !== 'admitted') throw missing('welcome');
      this.#isAdmitted = true;
      this.#habits.isPlain = false;
      this.#outflow.open(true, (each) => this.#hello?.riders.includes(each) ?? false);
    } else if (frame.t === 'ack') {
      this.#outflow.acked(frame.parts);
    } else {
      if (frame.t === 'updates' && !this.#heartbeat) throw missing('welcome');
      if (frame.t === 'pong') this.#takePong(frame.id);
      this.#calls.receive(frame);
    }
  }

  #welcome(welcome: ServerFrame & { t: 'welcome' }): void {
    const host = this.#host;
    const { cursors = {}, isAbridged = false } = this.#hello ?? {};
    this.#habits.isPlain = !this.#isAdmitted;
    if (!this.#isAdmitted && isAbridged) {
      // It has not read the digest, and names every channel. A second hello costs less than asking for each.
      Object.assign(this.#socket as WebSocket, { onclose: null, onerror: null, onmessage: null }).close();
      this.#inflow = this.#newInflow();
      this.#connect();
      return;
    }
    this.#heartbeat = new Heartbeat(
      {
        ping: () => this.#ping(),
        dead: () => this.#lose({ code: 'timeout', message: 'The connection went silent.' }),
        isWaiting: () => this.#calls.sends.size + this.#calls.requests.size > 0,
      },
      performance.now() - this.#startedAt,
      host.signal,
    );
    if (!this.#isAdmitted) {
      for (const { take, settle } of this.#calls.requests.values()) if (take) settle({ error: NO_ANSWER });
      this.#outflow.open(false, ({ text }) => text.startsWith('{"t":"differences"'));
    }
    host.ready(trulyBehind(welcome, cursors));
  }

  async #askDifferences(wanted: WantedDifference[], take: Request['take']): Promise<void> {
    if (this.#isPlain) return;
    const habits = this.#habits;
    const rush = habits.mayRush || undefined;
    const endsAt = performance.now() + RUSH_MS;
    // Allowed again once this has ended in time, so a link that breaks meanwhile gets small parts from then on.
    habits.mayRush = false;
    if (rush) this.#rushEndsAt = endsAt;
    await this.#calls.ask({ t: 'differences', wanted, rush }, take).finally(() => {
      if (rush) this.#rushEndsAt = Infinity;
    });
    if (rush) habits.mayRush = performance.now() < endsAt;
  }

  #ping(): void {
    // A rush can't be called back, so a send that waits behind a slow one gets a new socket.
    const isHeldUp = [...this.#calls.sends.values()].some((sentAs) => sentAs < (this.#pings.at(-1) ?? 0));
    if (isHeldUp && performance.now() > this.#rushEndsAt) {
      this.#lose(TOO_SLOW);
      return;
    }
    const id = ++this.#lastId;
    this.#pings.push(id);
    this.#write({ t: 'ping', id });
  }

  #takePong(id: number): void {
    // Each pong names only the streams that moved since the last, so only a welcome can replace a lost one.
    if (id !== this.#pings.shift()) throw missing('pong');
    this.#heartbeat?.answered();
    this.#calls.retry((sentAs) => sentAs < id, NO_ANSWER);
    this.#calls.fail((sentAs) => sentAs < id, NO_ANSWER);
  }

  /** With `wasRefused`, the server has run nothing that rode in the hello. */
  #lose(error: Failure, waitMs?: number, wasRefused = false): void {
    this.#calls.retry((sentAs) => wasRefused || sentAs === Infinity, error, true);
    this.#host.lost(error, waitMs);
  }

  #post(request: Request): void {
    const written = () => {
      request.mark = ++this.#lastId;
    };
    this.#outflow.add({ text: JSON.stringify(request.frame), written });
    this.#heartbeat?.expectAnswer();
  }

  #write(frame: ClientFrame): void {
    this.#outflow.add({ text: JSON.stringify(frame) });
  }
}
