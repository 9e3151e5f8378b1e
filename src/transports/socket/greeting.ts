/** How a hello says where the streams stand, and what its welcome means. */
import { isChannel } from '../../protocol/channels.ts';
import { digestOf } from '../../protocol/digest.ts';
import type { Cursor, Heads } from '../../protocol/wire.ts';

/** From this many channels on, a digest stands for their cursors. */
const MIN_DIGESTED = 64;
const STREAMS_PER_BUCKET = 16;

type Cursors = Record<string, Cursor>;

export function abridge(cursors: Cursors): { cursors: Cursors; digest?: number[] } {
  const all = Object.entries(cursors);
  const channels = all.filter(([stream]) => isChannel(stream));
  if (channels.length < MIN_DIGESTED) return { cursors };
  return {
    cursors: Object.fromEntries(all.filter(([stream]) => !isChannel(stream))),
    digest: digestOf(channels, Math.ceil(channels.length / STREAMS_PER_BUCKET)),
  };
}

/** Leaves out the streams that were named only because they share a bucket with one that has moved. */
export function trulyBehind(behind: Heads, tags: Record<string, string>, cursors: Cursors): Heads {
  const differs = ([stream, pts]: [string, number]) =>
    cursors[stream]?.pts !== pts || cursors[stream].tag !== tags[stream];
  return Object.fromEntries(Object.entries(behind).filter(differs));
}
