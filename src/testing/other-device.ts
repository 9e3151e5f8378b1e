import { toError } from '../protocol/errors.ts';
import { copyPayload, type Json } from '../protocol/json.ts';
import { randomId } from '../protocol/names.ts';
import { FrameJoiner, splitFrame } from '../protocol/parts.ts';
import { type ClientFrame, PROTOCOL_VERSION, type ServerFrame } from '../protocol/wire.ts';
import type { SyncServer } from '../server/index.ts';
import { MemorySocket } from './socket.ts';

/** One send over a socket of its own. Resolves with the result, or rejects with the server's reason. */
export function sendFromElsewhere(
  server: SyncServer,
  account: string,
  lane: string,
  operation: unknown,
): Promise<Json | undefined> {
  const { payload } = copyPayload(operation);
  const socket = new MemorySocket(server, account);
  const joiner = new FrameJoiner(Infinity);
  const write = (frame: ClientFrame) => {
    for (const part of splitFrame(JSON.stringify(frame))) socket.send(part);
  };
  return new Promise<Json | undefined>((resolve, reject) => {
    socket.onopen = () =>
      write({ t: 'hello', version: PROTOCOL_VERSION, account, device: randomId(), epoch: 1, cursors: {} });
    socket.onmessage = ({ data }) => {
      const frame: ServerFrame | null = JSON.parse(joiner.push(data) ?? 'null');
      if (frame?.t === 'welcome') write({ t: 'send', sends: [{ randomId: randomId(), lane, payload }] });
      if (frame?.t === 'error') reject(toError(frame.error));
      for (const outcome of frame?.t === 'results' ? frame.results : []) {
        if ('error' in outcome) reject(toError(outcome.error));
        else resolve('result' in outcome ? outcome.result : undefined);
      }
    };
  }).finally(() => socket.close());
}
