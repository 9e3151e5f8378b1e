import { type ListenMode, PONG_MS } from '../../protocol/route.ts';
import type { SocketHandle } from '../socket/socket.ts';
import { background } from '../timers.ts';
import type { EventReply } from './reply.ts';

/** The client can't ping, and some hosts never say that it has gone. So it must come back this often. */
const STREAM_MS = 300_000;
/** News seldom comes alone. */
const LINGER_MS = 30;
const NEWS = /^\{"t":"(updates"|signal"|welcome","behind":\{")/;

/** Pings in the client's place, and ends the response when its mode says so. */
export function keepListening(reply: EventReply, handle: SocketHandle, mode: ListenMode): void {
  let pings = 0;
  let pinger: ReturnType<typeof background> | undefined;
  let ender: ReturnType<typeof background> | undefined;
  const ping = () => {
    pinger = background(ping, PONG_MS);
    handle.receive(`{"t":"ping","id":${++pings}}`);
  };
  const endIn = (delayMs: number) => {
    clearTimeout(ender);
    ender = background(() => reply.end(), delayMs);
  };

  reply.onFrame = (text) => {
    if (text.startsWith('{"t":"welcome"')) {
      if (mode === 'stream') pinger = background(ping, PONG_MS);
      // Spread out, so that clients that came together don't keep returning together.
      endIn(mode === 'stream' ? STREAM_MS * (1 - Math.random() / 4) : mode === 'poll' ? PONG_MS : 0);
    }
    if (mode === 'poll' && NEWS.test(text)) {
      reply.onFrame = undefined;
      endIn(LINGER_MS);
    }
  };
  reply.body.on('close', () => {
    clearTimeout(pinger);
    clearTimeout(ender);
  });
}
