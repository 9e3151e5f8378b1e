import type { Failure } from '../../protocol/errors.ts';
import type { ClientFrame, Cursor, Outcome, WireAttempt } from '../../protocol/wire.ts';
import type { Revocable } from '../disconnects.ts';
import type { Engine } from '../engine.ts';
import { RATE_LIMITED, SHUTTING_DOWN, UNAUTHORIZED, UNAVAILABLE } from '../errors.ts';
import { scoped } from '../streams/names.ts';
import type { Push, Subscriber } from '../streams/subscriber.ts';
import { background, sleep, type Timer } from '../timers.ts';
import type { UpgradeRequest } from '../types.ts';
import { notRun } from '../write/job.ts';
import { admit, type Hello } from './admit.ts';
import type { DeviceHolder } from './devices.ts';
import { Link, type LinkListener } from './link.ts';
import { Reads } from './reads.ts';
import type { AcceptOptions, ServerSocket } from './socket.ts';
import { toWelcome } from './welcome.ts';

const HELLO_TIMEOUT_MS = 30_000;
const HEAD_START_MS = 50;
const MAX_TIMER_MS = 2 ** 31 - 1;
const ACCOUNT_FULL_WAIT_MS = 5000;
/** Roughly how many of an account's streams the hub reads and subscribes to in a millisecond. */
const STREAMS_PER_MS = 100;

const SUPERSEDED = { code: 'superseded', message: 'A newer socket of this device is connected.' };
const NO_HELLO = {
  code: 'invalid-frame',
  message: 'Send one hello first, and nothing else until the welcome.',
};

/** One client's conversation with the server, as docs/protocol.md describes it. */
export class Session implements LinkListener, Subscriber, Revocable {
  readonly link: Link;
  /** Empty until the credentials have been checked. */
  account = '';
  readonly #engine: Engine;
  readonly #reads: Reads;
  readonly #onEnded: (session: Session) => void;
  readonly #listens: boolean;
  /** The account that the hello names, whether or not it proves to be. */
  #claimed = '';
  #onStarted: (() => void) | undefined;
  #state: 'new' | 'greeting' | 'admitted' | 'open' = 'new';
  /** These two are dropped once used, to keep an idle socket small. */
  #request: UpgradeRequest | undefined;
  #hello: Hello | undefined;
  #device: DeviceHolder | undefined;
  #expiresAt = Number.POSITIVE_INFINITY;
  #deadline: Timer;
  #results: Outcome[] = [];
  readonly #outOfTurn = new Set<string>();

  constructor(
    engine: Engine,
    socket: ServerSocket,
    request: UpgradeRequest,
    { listens = true, splitsFrames = true }: AcceptOptions,
    onEnded: (session: Session) => void,
  ) {
    this.#engine = engine;
    this.#request = request;
    this.#onEnded = onEnded;
    this.link = new Link(engine, socket, this, splitsFrames);
    this.#listens = listens;
    this.#reads = new Reads(engine, this.link);
    this.#deadline = background(
      () => this.link.fail(this.#state === 'new' ? NO_HELLO : UNAVAILABLE),
      HELLO_TIMEOUT_MS,
    );
  }

  /** Answers what it has begun. */
  async shutDown(): Promise<void> {
    await this.link.answered();
    this.link.fail(SHUTTING_DOWN);
  }

  fail(failure: Failure): void {
    this.link.fail(failure);
  }

  revoke(): void {
    this.link.fail(UNAUTHORIZED);
  }

  frame(frame: ClientFrame): Promise<void> | void {
    // The client repeats it elsewhere.
    if (this.#engine.isClosing) return;
    if (frame.t === 'hello' && this.#state === 'new') return this.#greet(frame);
    if (frame.t === 'hello' || this.#state === 'new' || this.#state === 'greeting')
      return this.link.fail(NO_HELLO);
    if (Date.now() >= this.#expiresAt) return this.revoke();
    if (frame.t === 'send') return this.#submit(frame.sends);
    if (frame.t === 'ping') return this.#pong(frame.id);
    if (frame.t !== 'ack') return this.#reads.serve(this.account, frame);
  }

  ended(code: string): void {
    const { hub, devices, disconnects, committer, lobby, monitor } = this.#engine;
    clearTimeout(this.#deadline);
    this.#hello = undefined;
    lobby.leave(this.link);
    hub.unsubscribe(this);
    this.#onStarted?.();
    disconnects.unwatch(this.#claimed, this);
    committer.drop(this.account, (job) => job.attempt !== undefined && job.outOfTurn === this.#outOfTurn);
    if (this.#device) devices.release(this.#device);
    this.#onEnded(this);
    monitor.metric({ name: 'close', account: this.account || undefined, code });
  }

  start(heads: Map<string, Cursor>): void {
    this.#onStarted?.();
    this.#onStarted = undefined;
    const streams = heads.size + Object.keys(this.#hello?.cursors ?? {}).length;
    this.#engine.shares.charge(this.account, streams / STREAMS_PER_MS);
    this.#state = 'open';
    this.link.send(toWelcome(this.#listens ? this.#hello : undefined, heads));
    this.#hello = undefined;
    this.#engine.monitor.metric({ name: 'open', account: this.account });
    this.#watchExpiry();
  }

  updates(push: Push): void {
    push.frame ??= `{"t":"updates","updates":${push.json}}`;
    if (this.#state === 'open') this.link.push(push, push.frame);
  }

  signal(push: Push): void {
    push.frame ??= `{"t":"signal","data":${push.json}}`;
    if (this.#state === 'open') this.link.push(push, push.frame);
  }

  lost(): void {
    this.link.fail(UNAVAILABLE);
  }

  /** Only `#hello` holds the frame meanwhile, so a socket that closes frees it however long `authenticate` takes. */
  #greet(hello: Hello): Promise<void> {
    const { devices, disconnects, lobby } = this.#engine;
    const { account, token } = hello;
    const request = this.#request as UpgradeRequest;
    const order = devices.nextOrder();
    this.#state = 'greeting';
    this.#request = undefined;
    this.#hello = hello;
    lobby.greet(this.link);
    // From here on, since `authenticate` may have read the credentials just before they were revoked.
    this.#claimed = account;
    disconnects.watch(account, this);
    return admit(this.#engine, account, { token, request }).then((verdict) => {
      if ('refusal' in verdict) return this.link.fail(verdict.refusal, verdict.waitMs);
      return this.#hello && this.#enter(this.#hello, verdict.expiresAt, order);
    });
  }

  async #enter(hello: Hello, expiresAt: number, order: number): Promise<void> {
    const { devices, lobby, reader } = this.#engine;
    const { account } = hello;
    this.account = account;
    this.#expiresAt = expiresAt;
    lobby.leave(this.link);
    if (this.#listens) {
      this.#device = this.#holdDevice(scoped(account, hello.device), hello.epoch, order);
      devices.claim(this.#device);
    }
    if (!this.link.isOpen) return;
    const refusal = this.link.assign(account);
    if (refusal) return this.link.fail(refusal, ACCOUNT_FULL_WAIT_MS);
    this.link.adopt(hello);
    const served = hello.frames ? await this.#serveRiders(hello.frames) : [];
    if (this.#listens) await reader.inTurn(account, () => this.#subscribe());
    else this.start(new Map());
    await Promise.all(served);
  }

  /**
   * Sends and queries go first, then catch-ups, and then the welcome, which takes long for an account with many
   * channels. Returns the frames' promises, since none of them gets more than a head start.
   */
  async #serveRiders(frames: ClientFrame[]): Promise<unknown[]> {
    this.#state = 'admitted';
    this.link.send({ t: 'admitted' });
    const first = await this.#serveInTurns(frames.filter(({ t }) => t !== 'differences'));
    if (first.length > 0) await Promise.race([Promise.all(first), sleep(HEAD_START_MS)]);
    const bulk = await this.#serveInTurns(frames.filter(({ t }) => t === 'differences'));
    if (bulk.length > 0) await Promise.race([this.#reads.begun(), sleep(HEAD_START_MS)]);
    return [...first, ...bulk];
  }

  /** Resolves once each has begun, to their promises. */
  async #serveInTurns(frames: ClientFrame[]): Promise<unknown[]> {
    const { turns } = this.#engine;
    const served: unknown[] = [];
    for (const frame of frames)
      turns.run(this.account, () => served.push(this.link.isOpen && this.frame(frame)));
    if (served.length < frames.length) await new Promise<void>((resolve) => turns.run(this.account, resolve));
    return served;
  }

  /** Resolves after the welcome, or at the socket's end. */
  async #subscribe(): Promise<void> {
    if (!this.link.isOpen) return;
    await new Promise<void>((resolve) => {
      this.#onStarted = resolve;
      this.#engine.hub.subscribe(this);
    });
  }

  #holdDevice(device: string, epoch: number, order: number): DeviceHolder {
    return { device, epoch, order, at: Date.now(), supersede: () => this.link.fail(SUPERSEDED) };
  }

  #watchExpiry(): void {
    clearTimeout(this.#deadline);
    const leftMs = this.#expiresAt - Date.now();
    if (leftMs <= 0) this.revoke();
    else if (this.link.isOpen && Number.isFinite(leftMs)) {
      this.#deadline = background(() => this.#watchExpiry(), Math.min(leftMs, MAX_TIMER_MS));
    }
  }

  async #pong(id: number): Promise<void> {
    await this.link.answered();
    this.link.send({ t: 'pong', id, heads: this.#engine.hub.takeMoved(this) });
  }

  async #submit(sends: WireAttempt[]): Promise<void> {
    const { rates, router, committer } = this.#engine;
    const { granted, waitMs } = rates.sends.take(this.account, sends.length);
    let unanswered = granted;
    if (granted > 0) {
      await new Promise<void>((resolve) => {
        const toJob = (attempt: WireAttempt) => {
          const settle = (outcome: Outcome) => {
            this.#report(attempt, outcome);
            if (--unanswered === 0) resolve();
          };
          return router.toJob(this.account, attempt, { settle, outOfTurn: this.#outOfTurn });
        };
        committer.submit(...sends.slice(0, granted).map(toJob));
      });
    }
    for (const attempt of sends.slice(granted)) {
      this.#report(attempt, notRun(attempt, RATE_LIMITED, waitMs));
    }
    this.#flushResults();
  }

  /** The results of one commit leave in one frame. */
  #report({ lane, payload }: WireAttempt, outcome: Outcome): void {
    // It was dropped with its socket, and nobody is told.
    if (!this.link.isOpen && outcome.status === 'retry') return;
    if (this.#results.push(outcome) === 1) queueMicrotask(() => this.#flushResults());
    this.#engine.monitor.outcome({ account: this.account, lane, payload, outcome });
  }

  #flushResults(): void {
    if (this.#results.length > 0) this.link.send({ t: 'results', results: this.#results.splice(0) });
  }
}
