import { type Failure, toFailure } from '../../protocol/errors.ts';
import { MAX_FRAME_BYTES } from '../../protocol/limits.ts';
import { acknowledger, Pacer } from '../../protocol/pacer.ts';
import { FrameJoiner, isPart, PART_LENGTH } from '../../protocol/parts.ts';
import type { ClientFrame, ServerFrame } from '../../protocol/wire.ts';
import type { Engine } from '../engine.ts';
import { RATE_LIMITED, TOO_MANY_SOCKETS } from '../errors.ts';
import type { Holder } from '../fairness/buffers.ts';
import type { Source } from '../fairness/intake.ts';
import type { Push } from '../streams/subscriber.ts';
import { background, type Timer } from '../timers.ts';
import { Inbox, type InboxListener, MESSAGE_WEIGHT } from './inbox.ts';
import { Outflow, type Outgoing } from './outflow.ts';
import type { ServerSocket } from './socket.ts';

const ALIVE_MS = 1500;
const SILENCE_MS = 90_000;
/** Roughly how much this process takes off its sockets in a millisecond. */
const RECEIVED_BYTES_PER_MS = 100_000;
/** How much of an answer it writes, with the collection of the copies that this leaves. */
const ANSWERED_BYTES_PER_MS = 150_000;
/** And how much it compresses. */
const COMPRESSED_BYTES_PER_MS = 40_000;
/** What a socket holds when it is cut off stays in memory until a full collection, so such waste is made slow. */
const DROPPED_BYTES_PER_MS = 20_000;
/** A socket with more than this of an unfinished frame is read only in its account's turn. */
const LONG_FRAME_BYTES = 128 * 1024;
/** A push that weighs more than this, over all its recipients, is bulk work. */
const BULK_WEIGHT = 512 * 1024;
/** All bulk work shares one turn. */
const BULK = {};
/** A closed socket that goes on sending a message this large is cut off. */
const MAX_CLOSING_BYTES = 1024 * 1024;
/** A frame of up to half this, such as the updates of a burst, leaves in one go until the link proves slow. */
const BURST_CREDIT = 1024 * 1024;
/** A link whose window has grown to this carries more than the server can compress. */
const FAST_WINDOW = 2 * 1024 * 1024;
const ACK = /^\{"t":"ack","parts":(\d{1,15})\}$/;
const SLOW_READER = {
  code: 'slow-reader',
  message: 'This socket fell too far behind. Reconnect to catch up.',
};
const SILENT = { code: 'unavailable', message: `Nothing arrived for ${SILENCE_MS / 1000} s. Reconnect.` };

export interface LinkListener extends InboxListener {
  ended(code: string): void;
}

type Environment = Pick<Engine, 'limits' | 'turns' | 'shares' | 'intake' | 'buffers' | 'deflater'>;

/** Frames over one socket: parts, signs of life and backpressure in both directions. */
export class Link implements Holder, Source {
  readonly #environment: Environment;
  readonly #socket: ServerSocket;
  readonly #listener: LinkListener;
  readonly #splitsFrames: boolean;
  readonly #inbox: Inbox;
  readonly #outflow: Outflow;
  #joiner = new FrameJoiner(MAX_FRAME_BYTES);
  /** Of a frame whose parts are arriving. */
  #joinedParts = 0;
  /** Of a message that is arriving. */
  #arrivingBytes = 0;
  readonly #acknowledge = acknowledger((parts) => this.send({ t: 'ack', parts }));
  #isThrottled = false;
  #heardAt = Date.now();
  #awaitsTurn = false;
  #isReading = true;
  #aliveTimer: Timer | undefined;
  #silenceTimer: Timer;
  #isOpen = true;

  constructor(environment: Environment, socket: ServerSocket, listener: LinkListener, splitsFrames: boolean) {
    this.#environment = environment;
    this.#socket = socket;
    this.#listener = listener;
    this.#splitsFrames = splitsFrames;
    this.#inbox = new Inbox(environment, listener);
    this.#outflow = new Outflow(socket, environment.turns, splitsFrames, () => this.end('closed'));
    this.#silenceTimer = background(() => this.#checkSilence(), SILENCE_MS);
  }

  get isOpen(): boolean {
    return this.#isOpen;
  }

  /** Charges the link to an account from now on, or says why that can take no more. */
  assign(account: string): Failure | undefined {
    const { intake, buffers } = this.#environment;
    if (this.#inbox.isHeavy ? intake.isFull(account) : intake.isOverrun(account)) return RATE_LIMITED;
    if (!intake.add(account, this)) return TOO_MANY_SOCKETS;
    buffers.forget('', this);
    this.#inbox.assign(account);
    return undefined;
  }

  /** Takes what the hello offers. */
  adopt({ binary, frames }: Extract<ClientFrame, { t: 'hello' }>): void {
    this.#outflow.prefersBinary = binary === true;
    if (frames && this.#splitsFrames) this.#outflow.pacer = new Pacer();
  }

  receive(message: string): void {
    if (!this.#isOpen) return;
    this.#heardAt = Date.now();
    const unpaidBytes = Math.max(0, message.length - this.#arrivingBytes) + MESSAGE_WEIGHT;
    this.#arrivingBytes = 0;
    // An ack that is due takes no turn, or a busy account's link would look slow.
    const ack = ACK.exec(message);
    if (ack && this.#outflow.acked(Number(ack[1]))) return;
    if (this.#outflow.pacer && isPart(message)) this.#acknowledge();
    let text: string | undefined;
    try {
      text = this.#joiner.push(message);
    } catch (error) {
      this.fail(toFailure(error, 'invalid-frame'));
      return;
    }
    const messages = isPart(message) ? this.#joinedParts + 1 : 1;
    if (isPart(message)) this.#joinedParts = text === undefined ? messages : 0;
    if (text !== undefined) this.#inbox.add(text, messages);
    this.#keepAlive();
    this.#checkHeld();
    this.#payFor(unpaidBytes);
  }

  arriving(bytes: number): void {
    this.#heardAt = Date.now();
    const newBytes = bytes - this.#arrivingBytes;
    this.#arrivingBytes = bytes;
    if (this.#isOpen) this.#checkHeld();
    else if (bytes > MAX_CLOSING_BYTES) this.#socket.terminate?.();
    this.#payFor(newBytes);
  }

  drained(): void {
    this.#outflow.drained();
  }

  /** Resolves after the answers to the frames that have had their turn. */
  async answered(): Promise<void> {
    await this.#inbox.answered;
  }

  /** Resolves after the answers to all frames so far have been handed to the socket. */
  async settled(): Promise<void> {
    await this.#inbox.settled();
    await this.emptied();
  }

  /** Resolves when nothing waits to be handed to the socket, or at once if no more than `length` does. */
  emptied(length = 0): Promise<void> | undefined {
    return this.#outflow.length > length ? this.#outflow.emptied() : undefined;
  }

  send(frame: ServerFrame): void {
    const text = JSON.stringify(frame);
    const { deflater } = this.#environment;
    const body =
      frame.t === 'welcome' && this.#compresses ? deflater.compressAtOnce(this.#account, text) : text;
    // These speak for the frames before them.
    const isUrgent = frame.t !== 'pong' && frame.t !== 'answer' && frame.t !== 'welcome';
    this.#send({ body, credit: creditOf(body), isUrgent });
  }

  /** Sends the answer to a query. */
  async sendAnswer(text: string): Promise<void> {
    this.#payForAnswer(text);
    const body = text.length > PART_LENGTH ? await this.#compress(text, false) : text;
    this.#send({ body, credit: creditOf(body), isUrgent: true });
  }

  /** Sends a piece of a catch-up. See `Pacer.room` for `credit`. */
  async sendBulk(text: string, credit: number): Promise<void> {
    this.#payForAnswer(text);
    this.#send({ body: await this.#compress(text, credit >= FAST_WINDOW), credit });
  }

  /** Sends a frame that other sockets get too. */
  push({ audience }: Push, text: string): void {
    const isBulk = audience * (text.length + MESSAGE_WEIGHT) > BULK_WEIGHT;
    this.#send({ body: text, audience, credit: creditOf(text) }, isBulk ? BULK : undefined);
  }

  throttle(isFull: boolean): void {
    this.#isThrottled = isFull;
    this.#keepAlive();
    this.#pauseOrResume();
  }

  heldBytes(): number {
    if (!this.#isOpen) return 0;
    // An account's own frames are weighed by the intake.
    const incoming = this.#joinedBytes + this.#arrivingBytes + (this.#account ? 0 : this.#inbox.weight);
    return incoming + this.#outflow.heldBytes + (this.#socket.bufferedAmount ?? 0);
  }

  shed(): void {
    this.#environment.shares.charge(this.#account, this.heldBytes() / DROPPED_BYTES_PER_MS);
    this.fail(SLOW_READER);
    this.#socket.terminate?.();
  }

  fail({ code, message }: Failure, waitMs?: number): void {
    if (!this.#isOpen) return;
    this.#outflow.finish(
      JSON.stringify({ t: 'error', error: { code, message }, waitMs } satisfies ServerFrame),
    );
    this.end(code);
    this.#pauseOrResume();
    this.#socket.close();
  }

  end(code: string): void {
    if (!this.#isOpen) return;
    const { intake, buffers } = this.#environment;
    this.#isOpen = false;
    clearTimeout(this.#aliveTimer);
    clearTimeout(this.#silenceTimer);
    this.#outflow.clear();
    this.#joiner = new FrameJoiner(0);
    this.#inbox.clear();
    buffers.forget(this.#account, this);
    intake.remove(this.#account, this);
    this.#listener.ended(code);
  }

  get #account(): string {
    return this.#inbox.account;
  }

  get #joinedBytes(): number {
    return this.#joiner.text.length + this.#joinedParts * MESSAGE_WEIGHT;
  }

  get #compresses(): boolean {
    return this.#outflow.pacer !== undefined && this.#socket.sendBytes !== undefined;
  }

  #compress(text: string, isTrusted: boolean): Promise<string | Buffer> | string {
    const { window = 0, isSlow = false } = this.#outflow.pacer ?? {};
    const isFast = (isTrusted && !isSlow) || window >= FAST_WINDOW;
    return this.#compresses && this.#isOpen
      ? this.#environment.deflater.compress(this.#account, text, isFast)
      : text;
  }

  #send(frame: Outgoing, party?: object): void {
    if (!this.#isOpen) return;
    if (this.#unsentBytes() > this.#environment.limits.maxBufferedBytes || this.#outflow.isCrowded) {
      this.fail(SLOW_READER);
      return;
    }
    if (this.#socket.compresses && this.#account)
      this.#environment.shares.charge(this.#account, frame.body.length / COMPRESSED_BYTES_PER_MS);
    this.#outflow.add(frame, party);
    this.#environment.buffers.note(this.#account, this);
  }

  #unsentBytes(): number {
    return this.#outflow.length + (this.#socket.bufferedAmount ?? 0);
  }

  #payForAnswer({ length }: string): void {
    this.#environment.shares.charge(this.#account, length / ANSWERED_BYTES_PER_MS);
  }

  /** Sockets without an account pay together, and only for long frames. */
  #payFor(bytes: number): void {
    const { shares } = this.#environment;
    const isLong = this.#joinedBytes + this.#arrivingBytes > LONG_FRAME_BYTES;
    if (this.#account || isLong) shares.charge(this.#account, bytes / RECEIVED_BYTES_PER_MS);
    if (isLong && this.#isOpen && !this.#awaitsTurn) this.#readInTurn();
  }

  #readInTurn(): void {
    this.#awaitsTurn = true;
    this.#environment.turns.run(this.#account, () => {
      this.#awaitsTurn = false;
      this.#pauseOrResume();
    });
    this.#pauseOrResume();
  }

  /** A closed socket is read, or the peer's half of the close would never arrive. */
  #pauseOrResume(): void {
    const mayRead = !this.#isOpen || !(this.#isThrottled || this.#awaitsTurn);
    if (mayRead === this.#isReading) return;
    this.#isReading = mayRead;
    if (mayRead) this.#socket.resume?.();
    else this.#socket.pause?.();
  }

  #checkHeld(): void {
    // Only endless empty parts or control frames get this far.
    if (this.#joinedBytes + this.#arrivingBytes > 4 * MAX_FRAME_BYTES) this.shed();
    else this.#environment.buffers.note(this.#account, this);
  }

  /** Whether the client may be waiting for the server. */
  #isBusy(): boolean {
    return this.#inbox.weight + this.#joinedParts > 0 || this.#isThrottled;
  }

  #keepAlive(): void {
    if (!this.#isOpen) return;
    this.#aliveTimer ??= background(() => {
      this.#aliveTimer = undefined;
      if (!this.#isBusy()) return;
      this.send({ t: 'alive' });
      this.#keepAlive();
    }, ALIVE_MS);
  }

  #checkSilence(): void {
    // Silence is not the client's doing while the server isn't reading.
    const silentMs = this.#isThrottled ? 0 : Math.max(0, Date.now() - this.#heardAt);
    if (silentMs >= SILENCE_MS) this.fail(SILENT);
    else this.#silenceTimer = background(() => this.#checkSilence(), SILENCE_MS - silentMs);
  }
}

function creditOf({ length }: Outgoing['body']): number {
  return length <= BURST_CREDIT / 2 ? BURST_CREDIT : 0;
}
