/** Promises 3, 5 and 7, as far as they show on the network, and the attempts and answers that promise 8 is about. */
import type { Context } from '../browser/device.ts';
import type { Exchange, Reply } from '../network/fetch.ts';
import type { Connection } from '../servers/backend.ts';
import type { World } from '../world.ts';
import { placeOf } from './history.ts';
import type { Try } from './outcomes.ts';

export class Wire {
  /** The places at which the server has offered each snapshot. A reset doesn't tell a subscriber its pts. */
  readonly snapshotPlaces = new Map<string, string[]>();
  readonly #world: World;
  /** The socket or stream that the server last welcomed, for each device id. */
  readonly #welcomed = new Map<string, { isServed(): boolean; isSocket: boolean }>();
  /** By owner and randomId, the end of a wait that an HTTP reply asked for. An owner may fail before storing it. */
  readonly #waitUntil = new Map<string, number>();

  constructor(world: World) {
    this.#world = world;
  }

  offerSnapshot(snapshot: unknown[], cursor): void {
    const key = JSON.stringify(snapshot);
    this.snapshotPlaces.set(key, [...(this.snapshotPlaces.get(key) ?? []), placeOf(cursor)]);
  }

  /** `heard` takes the reply, if the worker gets one. */
  watchRequest(worker: Context, { headers, json }) {
    if (!json) return { heard() {} };
    const world = this.#world;
    const send = world.sends.byMark.get(json.note.mark);
    const term = worker.device.locks.changedHandsAt(`tabpost:${send.tab.account}`);
    const waiter = `${worker.name} ${term} ${send.key}`;
    this.#checkAttempt(send.mark, headers.get('tabpost-account'), this.#waitUntil.get(waiter));
    const attempt = world.outcomes.tried(send, Number(headers.get('tabpost-generation')));
    const heard = ({ proves, headers: replied }: Reply) => {
      if (proves) attempt.state = 'refused';
      if (proves === 'no effect of the key') world.outcomes.rejected(send, attempt);
      if (replied?.['retry-after'])
        this.#waitUntil.set(waiter, world.now + 1000 * replied['retry-after'] - 2);
    };
    return { heard };
  }

  watchRoute(exchange: Exchange) {
    const { headers, json } = exchange.request;
    const watcher = this.watch(exchange, { isSocket: false, listens: headers.has('tabpost-listen') });
    watcher.sent(JSON.stringify(json));
    return watcher;
  }

  /** The caller sets `isServed`. */
  watch(socket: Connection, { isSocket = true, listens = true } = {}) {
    const world = this.#world;
    const waitUntil = new Map<string, number>();
    const tries = new Map<string, Try>();
    let hello;
    let isAdmitted = false;
    let isWelcomed = false;
    /** The server's refusal may cross the hello. */
    let isRefused = false;

    const sent = frames((frame) => {
      if (frame.t === 'hello') {
        hello = frame;
        if (listens) socket.account = frame.account;
      }
      for (const { randomId, payload, generation = 0, after, cancel } of [
        frame,
        ...(frame.frames ?? []),
      ].flatMap(({ sends = [] }) => sends)) {
        const mark = payload?.emoji ?? (payload?.body ?? payload)?.mark;
        this.#checkAttempt(mark, hello.account, waitUntil.get(randomId));
        const send = world.sends.byKey.get(randomId);
        if (send) tries.set(randomId, world.outcomes.tried(send, generation));
        if (send && (isRefused || (frame.t === 'hello' && world.isPlain)))
          tries.get(randomId).state = 'harmless';
        if (frame.t === 'hello') world.count(`state: send rode in ${isSocket ? 'the hello' : 'a request'}`);
        if (after) world.count('state: send pipelined');
        if (cancel) world.count('state: cancel asked of the server');
      }
    });

    const answered = frames(({ t, value, found = [{ value }], error, results }) => {
      isWelcomed ||= t === 'welcome';
      if (t === 'welcome' && listens) {
        const older = this.#welcomed.get(hello.device);
        if (older?.isServed()) world.fail('two sockets', `the server serves device ${hello.device} twice`);
        if (older?.isSocket === !isSocket)
          world.count(`state: switched to ${isSocket ? 'a socket' : 'the route'}`);
        this.#welcomed.set(hello.device, watcher);
      }
      if (t === 'admitted') isAdmitted = true;
      isRefused ||= t === 'error' && !isAdmitted && !isWelcomed;
      if (isRefused) for (const attempt of tries.values()) attempt.state = 'harmless';
      if (t === 'error') world.count(`state: socket closed with ${error.code}`);
      // A hello that never arrives is refused as invalid too.
      if (isWelcomed && /^(invalid|frame)-/.test(error?.code)) world.fail('invalid frame', error.message);
      for (const result of results ?? []) {
        const attempt = tries.get(result.randomId);
        if (attempt && result.unsent) attempt.state = 'harmless';
        if (attempt && result.status === 'rejected') {
          const send = world.sends.byKey.get(result.randomId);
          send.rejectedAs = result.error.code;
          world.outcomes.rejected(send, attempt);
        }
        const reason = result.repeat ? 'repeat' : result.error?.code;
        if (result.status !== 'sent' || reason)
          world.count(`state: server answered ${result.status}${reason ? ` (${reason})` : ''}`);
      }
      for (const { value, more } of found) {
        if (value?.type) world.count(`state: answer ${value.type}${more ? ', with more to come' : ''}`);
        if (value?.type === 'tooLong') this.offerSnapshot(value.snapshot, value.cursor);
      }
    });

    const received = (text: string) => {
      // A tampered frame may be one that the client rightly ignores.
      if (!text.startsWith('{"t":"results"') || !text.includes('waitMs') || socket.context.device.tampering)
        return;
      for (const { randomId, waitMs } of JSON.parse(text).results)
        if (waitMs) waitUntil.set(randomId, world.now + waitMs - 2);
    };
    const heard = ({ proves }: Reply) => {
      if (proves) for (const attempt of tries.values()) attempt.state = 'refused';
    };
    const watcher = { sent, answered, received, heard, isSocket, isServed: () => false };
    return watcher;
  }

  #checkAttempt(mark: string | undefined, account: string, waitUntil = 0): void {
    const world = this.#world;
    if (mark && !mark.startsWith(`${account}-`))
      world.fail('accounts mixed', `${mark} went out as ${account}`);
    if (world.now < waitUntil && !world.clocksJump)
      world.fail('wait ignored', `${mark} was sent again before the server's wait was over`);
  }
}

/** Joins the parts of frames, as docs/protocol.md describes them. */
function frames(take: (frame) => void): (message: string) => void {
  let joined = '';
  return (message) => {
    if (message[0] === '{') return message.startsWith('{"t":"updates"') || take(JSON.parse(message));
    joined += message.slice(1);
    if (message[0] !== '.') return;
    take(JSON.parse(joined));
    joined = '';
  };
}
