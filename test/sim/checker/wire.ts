/** Promises 3, 5 and 7, as far as they show on the sockets. */
import type { WebSocket } from '../network.ts';
import type { World } from '../world.ts';
import { placeOf } from './history.ts';

export class Wire {
  /** The places at which the server has offered each snapshot. A reset doesn't tell a subscriber its pts. */
  readonly snapshotPlaces = new Map<string, string[]>();
  readonly #world: World;
  /** The socket that the server last welcomed, for each device id. */
  readonly #welcomed = new Map<string, WebSocket>();

  constructor(world: World) {
    this.#world = world;
  }

  watch(socket: WebSocket) {
    const world = this.#world;
    const waitUntil = new Map<string, number>();
    let hello;
    let isWelcomed = false;

    const sent = frames((frame) => {
      if (frame.t === 'hello') {
        hello = frame;
        socket.account = frame.account;
      }
      for (const { randomId, payload, after, cancel } of frame.sends ?? []) {
        const mark = payload?.emoji ?? (payload?.body ?? payload)?.mark;
        if (mark && !mark.startsWith(`${hello.account}-`))
          world.fail('accounts mixed', `${mark} went out on a socket of ${hello.account}`);
        if (world.now < waitUntil.get(randomId) && !world.clocksJump)
          world.fail('wait ignored', `${randomId} was sent again before the server's wait was over`);
        if (after) world.count('state: send pipelined');
        if (cancel) world.count('state: cancel asked of the server');
      }
    });

    const answered = frames(({ t, value, error, results }) => {
      if (t === 'welcome') {
        isWelcomed = true;
        const older = this.#welcomed.get(hello.device);
        if (older?.serverOpen) world.fail('two sockets', `the server serves device ${hello.device} twice`);
        this.#welcomed.set(hello.device, socket);
      }
      if (t === 'error') world.count(`state: socket closed with ${error.code}`);
      // A hello that never arrives is refused as invalid too.
      if (isWelcomed && /^(invalid|frame)-/.test(error?.code)) world.fail('invalid frame', error.message);
      for (const result of results ?? []) {
        const reason = result.repeat ? 'repeat' : result.error?.code;
        if (result.status !== 'sent' || reason)
          world.count(`state: server answered ${result.status}${reason ? ` (${reason})` : ''}`);
      }
      if (value?.type) world.count(`state: answer ${value.type}`);
      if (value?.type === 'tooLong') {
        const key = JSON.stringify(value.snapshot);
        this.snapshotPlaces.set(key, [...(this.snapshotPlaces.get(key) ?? []), placeOf(value.cursor)]);
      }
    });

    const received = (text: string) => {
      // A tampered frame may be one that the client rightly ignores.
      if (!text.startsWith('{"t":"results"') || !text.includes('waitMs') || socket.context.device.tampering)
        return;
      for (const { randomId, waitMs } of JSON.parse(text).results)
        if (waitMs) waitUntil.set(randomId, world.now + waitMs - 2);
    };
    return { sent, answered, received };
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
