/** How a hello says where the streams stand, and what its welcome means. */
import { isChannel } from '../../protocol/channels.ts';
import { digestOf } from '../../protocol/digest.ts';
import {
  type ClientFrame,
  type Cursor,
  type Heads,
  PROTOCOL_VERSION,
  type ServerFrame,
} from '../../protocol/wire.ts';
import type { LinkHost } from '../transport.ts';

/** From this many channels on, a digest stands for their cursors. */
const MIN_DIGESTED = 64;
const STREAMS_PER_BUCKET = 16;

type Cursors = Record<string, Cursor>;

type Hello = Extract<ClientFrame, { t: 'hello' }>;
export type Place = Pick<Hello, 'cursors' | 'digest'>;

/** `frames` are JSON already. */
export function helloText(
  { account, device, epoch }: LinkHost,
  fields: Place & Pick<Hello, 'token' | 'binary'>,
  frames: string[],
): string {
  const hello: Hello = { t: 'hello', version: PROTOCOL_VERSION, account, device, epoch, ...fields };
  return `${JSON.stringify(hello).slice(0, -1)},"frames":[${frames.join()}]}`;
}

export function abridge(cursors: Cursors): Place {
  const all = Object.entries(cursors);
  const channels = all.filter(([stream]) => isChannel(stream));
  if (channels.length < MIN_DIGESTED) return { cursors };
  return {
    cursors: Object.fromEntries(all.filter(([stream]) => !isChannel(stream))),
    digest: digestOf(channels, Math.ceil(channels.length / STREAMS_PER_BUCKET)),
  };
}

/** Leaves out the streams that were named only because they share a bucket with one that has moved. */
export function trulyBehind({ behind, tags }: ServerFrame & { t: 'welcome' }, cursors: Cursors): Heads {
  if (!tags) return behind;
  const differs = ([stream, pts]: [string, number]) =>
    cursors[stream]?.pts !== pts || cursors[stream].tag !== tags[stream];
  return Object.fromEntries(Object.entries(behind).filter(differs));
}
