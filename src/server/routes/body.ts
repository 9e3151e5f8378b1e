/** Feeds a request's body to a session. */
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { TabpostError } from '../../protocol/errors.ts';
import { MAX_FRAME_BYTES, MAX_FRAMES_PER_HELLO } from '../../protocol/limits.ts';
import type { SocketHandle } from '../socket/socket.ts';
import type { BodyTurns } from './body-turns.ts';
import type { EventReply } from './reply.ts';

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

const LINE_FEED = 10;
const gunzipAsync = promisify(gunzip);

const tooLarge = () =>
  new TabpostError('frame-too-large', `A request is over the limit of ${MAX_FRAME_BYTES} bytes.`);

export const bodyIsGone = () =>
  new TabpostError(
    'body-consumed',
    "The app has read the request's body already. Mount the route before that.",
  );

/** Resolves at the body's end. The function that it gives resolves when every frame has had its answer. */
export async function receiveBody(
  chunks: Chunks,
  isPacked: boolean,
  handle: SocketHandle,
  reply: EventReply,
  turns: BodyTurns,
): Promise<() => Promise<void>> {
  const held: Uint8Array[] = [];
  let bytes = 0;
  let isGreeted = false;
  // A session that was closed counts against no limit, and its client may never end the body.
  reply.body.on('close', () => held.splice(0));
  const greet = () => {
    isGreeted = true;
    handle.receive(Buffer.concat(held.splice(0)).toString());
  };

  for await (const chunk of chunks) {
    bytes += chunk.length;
    if (bytes > MAX_FRAME_BYTES) throw tooLarge();
    await turns.next(bytes, reply);
    // A refused request is still read to its end, or the browser might never look at the refusal.
    if (!reply.isOpen) continue;
    const end = isPacked && !isGreeted ? chunk.indexOf(LINE_FEED) : -1;
    held.push(end < 0 ? chunk : chunk.subarray(0, end));
    if (end >= 0) {
      greet();
      held.push(chunk.subarray(end + 1));
    }
    handle.arriving(bytes);
  }
  if (!isGreeted) greet();

  const receiveHeld = async () => {
    if (reply.resumed || !reply.isOpen) return;
    for (const frame of await unpack(Buffer.concat(held.splice(0)))) handle.receive(frame);
  };

  return async () => {
    await handle.answered();
    // Only now, so that nobody who lacks credentials, or has sent too much already, can have anything inflated.
    while (held.length > 0 && reply.isOpen) {
      await reply.resumed;
      await handle.inTurn(receiveHeld);
    }
    await handle.answered();
  };
}

async function unpack(packed: Buffer): Promise<string[]> {
  const text = await gunzipAsync(packed, { maxOutputLength: MAX_FRAME_BYTES }).catch((error) => {
    throw error instanceof RangeError
      ? tooLarge()
      : new TabpostError('invalid-frame', 'What follows the hello must be gzip.');
  });
  const frames = text.toString().split('\n', MAX_FRAMES_PER_HELLO + 1);
  if (frames.length <= MAX_FRAMES_PER_HELLO) return frames;
  throw new TabpostError('invalid-frame', `A request may have ${MAX_FRAMES_PER_HELLO} frames at most.`);
}
