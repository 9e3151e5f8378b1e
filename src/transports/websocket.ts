import { type Failure, toError, toFailure } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import { MAX_SENDS_PER_FRAME } from '../protocol/limits.ts';
import { parseDifference, parseServerFrame } from '../protocol/parse-server-frame.ts';
import { FrameJoiner, splitFrame } from '../protocol/parts.ts';
import type { Schema } from '../protocol/schema.ts';
import {
  type Attempt,
  type ClientFrame,
  type Cursor,
  type Difference,
  type Outcome,
  PROTOCOL_VERSION,
  type ServerFrame,
} from '../protocol/wire.ts';
import { Heartbeat } from './heartbeat.ts';
import type { Link, LinkHost, QueryPlace, Transport } from './transport.ts';

const MAX_SERVER_FRAME_LENGTH = 64 * 1024 * 1024;
/** A frame is cut once it is this long, so that the server can start on it while the next is on its way. */
const SEND_FRAME_LENGTH = 64 * 1024;
/** How long a slice takes from a server that is close by, and over a slow link. */
const NEAR_MS = 50;
const SLOW_MS = 1000;
const NO_ANSWER: Failure = { code: 'no-answer', message: 'The server did not answer.' };

/** Ends the connection as `invalid-frame`. */
const missing = (frame: string) => new Error(`The ${frame} is missing.`);

export interface WebSocketOptions {
  /** Absolute, or relative to the worker's script. */
  url: string;
}

/** Speaks docs/protocol.md to `tabpost/server`, or to any server that follows it. */
export function webSocketTransport<S extends Schema = Schema>(options: WebSocketOptions): Transport<S>;
export function webSocketTransport({ url }: WebSocketOptions): Transport {
  return {
    pipelined: true,
    cancels: true,
    echo: 'at',
    dedupWindowMs: () => Infinity,
    open: (host) => new SocketLink(url, host),
  };
}

/**
 * How large a slice to ask for next. Only a whole slice is progress, so a slow link keeps them small. Large ones
 * save round trips, and where those cost nothing, middling ones let server, worker and tabs work side by side.
 */
function scaleAfter(tookMs: number): number {
  if (tookMs >= SLOW_MS) return 1;
  return tookMs < NEAR_MS ? 2 : 4;
}

type Answer = Omit<ServerFrame & { t: 'answer' }, 't' | 'id'>;

interface Request {
  id: number;
  settle(answer: Answer): void;
}

class SocketLink implements Link {
  readonly #host: LinkHost;
  readonly #joiner = new FrameJoiner(MAX_SERVER_FRAME_LENGTH);
  readonly #decoder = new TextDecoder();
  /** Frames are numbered. A pong proves that every earlier frame was answered, or that its answer is lost. */
  #lastId = 0;
  readonly #sends = new Map<string, number>();
  readonly #requests = new Map<number, Request>();
  /** Those that have no pong yet, oldest first. */
  readonly #pings: number[] = [];
  #socket: WebSocket | undefined;
  #startedAt = 0;
  /** Present from the welcome on. Until then the worker's own deadline applies. */
  #heartbeat: Heartbeat | undefined;
  #sliceScale = 1;

  constructor(url: string, host: LinkHost) {
    this.#host = host;
    host.signal.addEventListener('abort', () => {
      this.#socket?.close();
      this.#giveUpBefore(Infinity);
    });
    this.#connect(url).catch((error) => host.lost(toFailure(error, 'network')));
  }

  send(attempts: Attempt[]): void {
    let batch: string[] = [];
    let length = 0;
    for (const [index, attempt] of attempts.entries()) {
      const json = JSON.stringify({ ...attempt, inDoubt: undefined });
      this.#sends.set(attempt.randomId, ++this.#lastId);
      batch.push(json);
      length += json.length;
      if (
        length >= SEND_FRAME_LENGTH ||
        batch.length === MAX_SENDS_PER_FRAME ||
        index === attempts.length - 1
      ) {
        this.#writeText(`{"t":"send","sends":[${batch.join()}]}`);
        batch = [];
        length = 0;
      }
    }
    this.#heartbeat?.expectAnswer();
  }

  async difference(stream: string, cursor: Cursor | undefined): Promise<Difference> {
    const askedAt = performance.now();
    // Several large answers at once would outrun the socket.
    const scale = this.#requests.size === 0 ? this.#sliceScale : 1;
    const answer = await this.#request({ t: 'difference', id: ++this.#lastId, stream, cursor, scale });
    const difference = parseDifference(answer.value);
    this.#sliceScale = difference.type === 'slice' ? scaleAfter(performance.now() - askedAt) : 1;
    return difference;
  }

  async query(name: string, params: Json, place?: QueryPlace): Promise<Json> {
    const answer = await this.#request({
      t: 'query',
      id: ++this.#lastId,
      name,
      params,
      streams: place?.streams,
    });
    if (place) place.at = answer.at;
    return answer.value as Json;
  }

  signal(data: Json): void {
    this.#write({ t: 'signal', data });
  }

  probe(): void {
    this.#heartbeat?.pingNow();
  }

  async #connect(url: string): Promise<void> {
    const host = this.#host;
    const token = await host.token();
    if (host.signal.aborted) return;
    const socket = new WebSocket(new URL(url, location.href).href.replace(/^http/, 'ws'));
    socket.binaryType = 'arraybuffer';
    this.#socket = socket;
    this.#startedAt = performance.now();
    socket.onopen = () => {
      const { account, device, epoch } = host;
      this.#write({
        t: 'hello',
        version: PROTOCOL_VERSION,
        account,
        device,
        epoch,
        token,
        binary: true,
        cursors: host.cursors(),
      });
    };
    // A socket that the Content-Security-Policy blocks has an error and never closes.
    socket.onclose = socket.onerror = () => host.lost({ code: 'network', message: 'The connection closed.' });
    socket.onmessage = ({ data }) => {
      if (host.signal.aborted) return;
      this.#heartbeat?.heard();
      try {
        const text = this.#joiner.push(typeof data === 'string' ? data : this.#decoder.decode(data));
        const frame = text && parseServerFrame(text);
        if (frame) this.#receive(frame);
      } catch (error) {
        host.lost(toFailure(error, 'invalid-frame'));
      }
    };
  }

  #receive(frame: ServerFrame): void {
    const host = this.#host;
    if (frame.t === 'error') {
      host.lost(frame.error, frame.waitMs);
    } else if (!this.#heartbeat) {
      if (frame.t === 'alive') return;
      // Without the welcome, the cursors are unchecked and nothing else can be trusted.
      if (frame.t !== 'welcome') throw missing('welcome');
      this.#heartbeat = new Heartbeat(
        {
          ping: () => this.#ping(),
          dead: () => host.lost({ code: 'timeout', message: 'The connection went silent.' }),
          isWaiting: () => this.#sends.size + this.#requests.size > 0,
        },
        performance.now() - this.#startedAt,
        host.signal,
      );
      host.ready(frame.behind);
    } else if (frame.t === 'updates') {
      host.updates(frame.updates);
    } else if (frame.t === 'results') {
      host.outcomes(
        frame.results
          .filter(({ randomId, status }) => this.#sends.delete(randomId) || status === 'sent')
          .map((outcome) => (outcome.status === 'rejected' ? { ...outcome, conclusive: true } : outcome)),
      );
    } else if (frame.t === 'answer') {
      this.#requests.get(frame.id)?.settle(frame);
    } else if (frame.t === 'signal') {
      host.signalled(frame.data);
    } else if (frame.t === 'pong') {
      // Each pong names only the streams that moved since the last, so only a welcome can replace a lost one.
      if (frame.id !== this.#pings.shift()) throw missing('pong');
      this.#heartbeat.answered();
      this.#giveUpBefore(frame.id);
      host.heads(frame.heads);
    }
  }

  #ping(): void {
    const id = ++this.#lastId;
    this.#pings.push(id);
    this.#write({ t: 'ping', id });
  }

  #giveUpBefore(id: number): void {
    const lost: Outcome[] = [];
    for (const [randomId, sentAs] of this.#sends) {
      if (sentAs < id && this.#sends.delete(randomId))
        lost.push({ status: 'retry', randomId, error: NO_ANSWER });
    }
    if (lost.length > 0) this.#host.outcomes(lost);
    for (const request of this.#requests.values()) if (request.id < id) request.settle({ error: NO_ANSWER });
  }

  #request(frame: ClientFrame & { id: number }): Promise<Answer> {
    const { id } = frame;
    return new Promise((resolve, reject) => {
      const settle: Request['settle'] = (answer) => {
        this.#requests.delete(id);
        if (answer.error) reject(toError(answer.error));
        else resolve(answer);
      };
      this.#requests.set(id, { id, settle });
      this.#write(frame);
      this.#heartbeat?.expectAnswer();
    });
  }

  #write(frame: ClientFrame): void {
    this.#writeText(JSON.stringify(frame));
  }

  #writeText(text: string): void {
    for (const part of splitFrame(text)) this.#socket?.send(part);
  }
}
