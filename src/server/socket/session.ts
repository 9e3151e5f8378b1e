import { splitFrame } from '../../protocol/parts.ts';
import type { Attempt, ClientFrame, Cursor, Outcome } from '../../protocol/wire.ts';
import type { Engine } from '../engine.ts';
import { RATE_LIMITED, SHUTTING_DOWN, UNAUTHORIZED, UNAVAILABLE } from '../errors.ts';
import type { Push, Subscriber } from '../streams/feed.ts';
import { isAt } from '../streams/log.ts';
import { scoped } from '../streams/names.ts';
import { background, type Timer } from '../timers.ts';
import type { UpgradeRequest } from '../types.ts';
import { admit, type Hello } from './admit.ts';
import type { DeviceHolder } from './devices.ts';
import { Link, type LinkListener, type ServerSocket } from './link.ts';
import { Reads } from './reads.ts';

const HELLO_TIMEOUT_MS = 30_000;
const MAX_TIMER_MS = 2 ** 31 - 1;
/** What a frame weighs against the link's limit besides its length. A read's answer can be far larger than it. */
const FRAME_WEIGHT = 1024;
const READ_WEIGHT = 128 * 1024;

const SUPERSEDED = { code: 'superseded', message: 'A newer socket of this device is connected.' };
const NO_HELLO = {
  code: 'invalid-frame',
  message: 'Send one hello first, and nothing else until the welcome.',
};

/** One client's conversation with the server, as docs/protocol.md describes it. */
export class Session implements LinkListener, Subscriber {
  readonly link: Link;
  /** Empty until the credentials have been checked. */
  account = '';
  readonly #engine: Engine;
  readonly #reads: Reads;
  readonly #onEnded: (session: Session) => void;
  #state: 'new' | 'greeting' | 'open' | 'closing' = 'new';
  /** These two are dropped once used, to keep an idle socket small. */
  #request: UpgradeRequest | undefined;
  #cursors: Record<string, Cursor> | undefined;
  #device: DeviceHolder | undefined;
  #expiresAt = Number.POSITIVE_INFINITY;
  #deadline: Timer;
  #results: Outcome[] = [];
  readonly #outOfTurn = new Set<string>();

  constructor(
    engine: Engine,
    socket: ServerSocket,
    request: UpgradeRequest,
    onEnded: (session: Session) => void,
  ) {
    this.#engine = engine;
    this.#request = request;
    this.#onEnded = onEnded;
    this.link = new Link(socket, this, engine.limits.maxBufferedBytes);
    this.#reads = new Reads(engine, this.link);
    this.#deadline = background(
      () => this.link.fail(this.#state === 'new' ? NO_HELLO : UNAVAILABLE),
      HELLO_TIMEOUT_MS,
    );
  }

  /** Answers what it has begun, and ignores the rest: the client repeats that elsewhere. */
  async shutDown(): Promise<void> {
    this.#state = 'closing';
    await this.link.answered();
    this.link.fail(SHUTTING_DOWN);
  }

  revoke(): void {
    this.link.fail(UNAUTHORIZED);
  }

  frame(frame: ClientFrame, size: number): void {
    if (this.#state === 'closing') return;
    if (frame.t === 'hello' && this.#state === 'new') this.link.track(this.#greet(frame), FRAME_WEIGHT);
    else if (frame.t === 'hello' || this.#state !== 'open') this.link.fail(NO_HELLO);
    else if (Date.now() >= this.#expiresAt) this.revoke();
    else if (frame.t === 'send') this.link.track(this.#submit(frame.sends), size + FRAME_WEIGHT);
    else if (frame.t === 'ping') this.link.track(this.#pong(frame.id), size + FRAME_WEIGHT);
    else this.link.track(this.#reads.serve(this.account, frame), size + READ_WEIGHT);
  }

  ended(code: string): void {
    const { hub, devices, monitor } = this.#engine;
    clearTimeout(this.#deadline);
    hub.unsubscribe(this);
    if (this.#device) devices.release(this.#device);
    this.#onEnded(this);
    monitor.metric({ name: 'close', account: this.account || undefined, code });
  }

  start(heads: Map<string, Cursor>): void {
    if (this.#state === 'closing') return;
    const cursors = new Map(Object.entries(this.#cursors ?? {}));
    const behind = new Map<string, number>();
    for (const stream of cursors.keys()) if (!heads.has(stream)) behind.set(stream, 0);
    for (const [stream, head] of heads) if (!isAt(cursors.get(stream), head)) behind.set(stream, head.pts);
    this.#cursors = undefined;
    this.#state = 'open';
    this.link.send({ t: 'welcome', behind: Object.fromEntries(behind) });
    this.#engine.monitor.metric({ name: 'open', account: this.account });
    this.#watchExpiry();
  }

  updates(push: Push): void {
    push.parts ??= splitFrame(`{"t":"updates","updates":${push.json}}`);
    if (this.#state === 'open') this.link.sendParts(push.parts);
  }

  signal(push: Push): void {
    push.parts ??= splitFrame(`{"t":"signal","data":${push.json}}`);
    if (this.#state === 'open') this.link.sendParts(push.parts);
  }

  lost(): void {
    this.link.fail(UNAVAILABLE);
  }

  async #greet(hello: Hello): Promise<void> {
    const { hub, devices } = this.#engine;
    const request = this.#request as UpgradeRequest;
    const order = devices.nextOrder();
    this.#state = 'greeting';
    this.#request = undefined;
    const verdict = await admit(this.#engine, hello, request);
    if ('refusal' in verdict) return this.link.fail(verdict.refusal, verdict.waitMs);
    if (!this.link.isOpen) return;

    this.account = hello.account;
    this.#expiresAt = verdict.expiresAt;
    this.#cursors = hello.cursors;
    this.link.prefersBinary = hello.binary === true;
    this.#device = this.#holdDevice(scoped(hello.account, hello.device), hello.epoch, order);
    devices.claim(this.#device);
    if (this.link.isOpen) hub.subscribe(this);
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

  async #submit(sends: Attempt[]): Promise<void> {
    const { rates, router, committer } = this.#engine;
    const { granted, waitMs } = rates.sends.take(this.account, sends.length);
    let unanswered = granted;
    if (granted > 0) {
      await new Promise<void>((resolve) => {
        for (const attempt of sends.slice(0, granted)) {
          const settle = (outcome: Outcome) => {
            this.#report(attempt, outcome);
            if (--unanswered === 0) resolve();
          };
          const job = router.toJob(this.account, attempt, settle);
          job.outOfTurn = this.#outOfTurn;
          committer.submit(job);
        }
      });
    }
    for (const attempt of sends.slice(granted)) {
      this.#report(attempt, { randomId: attempt.randomId, status: 'retry', error: RATE_LIMITED, waitMs });
    }
    this.#flushResults();
  }

  /** The results of one commit leave in one frame. */
  #report({ lane, payload }: Attempt, outcome: Outcome): void {
    if (this.#results.push(outcome) === 1) queueMicrotask(() => this.#flushResults());
    this.#engine.monitor.outcome({ account: this.account, lane, payload, outcome });
  }

  #flushResults(): void {
    if (this.#results.length > 0) this.link.send({ t: 'results', results: this.#results.splice(0) });
  }
}
