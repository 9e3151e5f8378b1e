/** Stands in for many cursors in a hello. Streams fall into buckets, and the server names those of a bucket that differs. */
import type { Cursor } from './wire.ts';

/** FNV-1a over UTF-16 units. Tags are random, so a moved stream goes unseen once in 2^32 times, until it next moves. */
function hash(text: string): number {
  let sum = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) sum = Math.imul(sum ^ text.charCodeAt(index), 0x01000193);
  return sum >>> 0;
}

export function bucketOf(stream: string, buckets: number): number {
  return hash(stream) % buckets;
}

export function digestOf(cursors: Iterable<[string, Cursor]>, buckets: number): number[] {
  const sums = new Uint32Array(buckets);
  for (const [stream, { pts, tag }] of cursors) {
    const bucket = bucketOf(stream, buckets);
    sums[bucket] = (sums[bucket] as number) + hash(`${stream} ${pts} ${tag}`);
  }
  return [...sums];
}
