import type { Json } from '../../protocol/json.ts';
import { splitFrame } from '../../protocol/parts.ts';
import type { Attempt, ClientFrame, Cursor, Outcome } from '../../protocol/wire.ts';
import type { Engine } from '../engine.ts';
import {
  INTERNAL,
  isDeliberate,
  RATE_LIMITED,
  RejectError,
  RetryError,
  SHUTTING_DOWN,
  UNAVAILABLE,
} from '../errors.ts';
import type { Push, Subscriber } from '../streams/hub.ts';
import { isAt } from '../streams/log.ts';
import { scoped } from '../streams/names.ts';
import { background, type Timer, withDeadline } from '../timers.ts';
import type { Identity, UpgradeRequest } from '../types.ts';
import { toJson } from '../write/step.ts';
import type { DeviceHolder } from './devices.ts';
import { Link, type LinkListener, type ServerSocket } from './link.ts';

type Hello = Extract<ClientFrame, { t: 'hello' }>;

const HELLO_TIMEOUT_MS = 30_000;
const MAX_TIMER_MS = 2 ** 31 - 1;
/** What a frame weighs against the link's limit besides its length. A read's answer can be far larger than it. */
const FRAME_WEIGHT = 1024;
const READ_WEIGHT = 128 * 1024;

const UNAUTHORIZED = {
  code: 'unauthorized',
  message: 'The credentials are missing, wrong or expired. Sign in again.',
};
const MISMATCH = {
  code: 'account-mismatch',
  message: 'The credentials belong to another account. Sign in again.',
};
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
  readonly #onEnded: (session: Session) => void;
  #state: 'new' | 'greeting' | 'open' | 'closing' = 'new';
  /** These two are dropped once used, to keep an idle socket small. */
  #request: UpgradeRequest | undefined;
  #cursors: Record<string, Cursor> | undefined;
  #device: DeviceHolder | undefined;
  #expiresAt = Number.POSITIVE_INFINITY;
  #deadline: Timer;
  #results: Outcome[] = [];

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
    else {
      const isRead = frame.t !== 'send' && frame.t !== 'ping';
      this.link.track(this.#serve(frame), size + (isRead ? READ_WEIGHT : FRAME_WEIGHT));
    }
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
    const { hub, devices, rates, monitor } = this.#engine;
    this.#state = 'greeting';
    let identity: Identity | undefined;
    try {
      identity = await this.#authenticate(hello.token);
    } catch (error) {
      if (!isDeliberate(error)) monitor.error('authenticate failed.', redact(error, hello.token));
      if (error instanceof RejectError) return this.revoke();
      return this.link.fail(UNAVAILABLE, error instanceof RetryError ? error.waitMs : undefined);
    }
    if (!this.link.isOpen) return;
    this.#expiresAt = identity?.expiresAt ?? Number.POSITIVE_INFINITY;
    if (!identity || !(Date.now() < this.#expiresAt)) return this.revoke();
    if (identity.account !== hello.account) return this.link.fail(MISMATCH);
    const { granted, waitMs } = rates.requests.take(hello.account);
    if (!granted) return this.link.fail(RATE_LIMITED, waitMs);

    this.account = hello.account;
    this.#cursors = hello.cursors;
    this.#device = this.#holdDevice(scoped(hello.account, hello.device), hello.epoch);
    devices.claim(this.#device);
    if (this.link.isOpen) hub.subscribe(this);
  }

  #holdDevice(device: string, epoch: number): DeviceHolder {
    return { device, epoch, at: Date.now(), supersede: () => this.link.fail(SUPERSEDED) };
  }

  async #authenticate(token: string | undefined): Promise<Identity | undefined> {
    const { options, limits } = this.#engine;
    const request = this.#request as UpgradeRequest;
    this.#request = undefined;
    const found = await withDeadline(
      options.authenticate({ token, request }),
      limits.handlerTimeoutMs,
      'authenticate',
    );
    if (!found) return undefined;
    return typeof found === 'string' ? { account: found } : found;
  }

  #watchExpiry(): void {
    clearTimeout(this.#deadline);
    const leftMs = this.#expiresAt - Date.now();
    if (leftMs <= 0) this.revoke();
    else if (this.link.isOpen && Number.isFinite(leftMs)) {
      this.#deadline = background(() => this.#watchExpiry(), Math.min(leftMs, MAX_TIMER_MS));
    }
  }

  #serve(frame: Exclude<ClientFrame, Hello>): Promise<void> {
    const engine = this.#engine;
    const { account } = this;
    switch (frame.t) {
      case 'send':
        return this.#submit(frame.sends);
      case 'difference':
        return this.#answer(frame.id, () =>
          engine.difference({ account, stream: frame.stream, cursor: frame.cursor }),
        );
      case 'query':
        return this.#answer(frame.id, async () => {
          const value = await engine.read((sql) =>
            engine.router.query({ account, sql }, frame.name, frame.params),
          );
          return toJson(value ?? null);
        });
      case 'signal':
        return this.#relay(frame.data);
      case 'ping':
        return this.link
          .answered()
          .then(() => this.link.send({ t: 'pong', id: frame.id, heads: engine.hub.takeMoved(this) }));
    }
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
          committer.submit(router.toJob(this.account, attempt, settle));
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

  async #answer(id: number, readJson: () => Promise<string>): Promise<void> {
    const { rates, monitor } = this.#engine;
    if (!rates.requests.take(this.account).granted)
      return this.link.send({ t: 'answer', id, error: RATE_LIMITED });
    try {
      this.link.sendText(`{"t":"answer","id":${id},"value":${await readJson()}}`);
    } catch (error) {
      if (!isDeliberate(error)) monitor.error('A read failed.', error, this.account);
      const { code, message } = isDeliberate(error) ? error : INTERNAL;
      this.link.send({ t: 'answer', id, error: { code, message } });
    }
  }

  async #relay(data: Json): Promise<void> {
    const engine = this.#engine;
    const { account } = this;
    if (!engine.rates.signals.take(account).granted) return;
    try {
      await engine.read((sql) =>
        engine.router.signal({ account, sql, signal: engine.signal.bind(engine) }, data),
      );
    } catch (error) {
      if (!isDeliberate(error)) engine.monitor.error('A signal handler failed.', error, account);
    }
  }
}

/** A token library's error may quote the token, and the log must not. */
function redact(error: unknown, token: string | undefined): string {
  const text = error instanceof Error ? (error.stack ?? error.message) : String(error);
  return token ? text.replaceAll(token, '[token]') : text;
}
