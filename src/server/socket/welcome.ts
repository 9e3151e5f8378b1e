import { isChannel } from '../../protocol/channels.ts';
import { bucketOf, digestOf } from '../../protocol/digest.ts';
import type { Cursor, ServerFrame } from '../../protocol/wire.ts';
import { isAt } from '../streams/log.ts';
import type { Hello } from './admit.ts';

type Place = Pick<Hello, 'cursors' | 'digest'>;

/** Names the streams that the client may have to fetch. */
export function toWelcome(place: Place | undefined, heads: Map<string, Cursor>): ServerFrame {
  const { digest } = place ?? {};
  const cursors = new Map(Object.entries(place?.cursors ?? {}));
  const ours =
    digest &&
    digestOf(
      [...heads].filter(([stream]) => isChannel(stream)),
      digest.length,
    );
  const behind = new Map<string, number>();
  const tags = new Map<string, string>();
  for (const stream of cursors.keys()) if (!heads.has(stream)) behind.set(stream, 0);
  for (const [stream, head] of heads) {
    const bucket = ours && isChannel(stream) ? bucketOf(stream, ours.length) : undefined;
    if (bucket === undefined ? isAt(cursors.get(stream), head) : ours?.[bucket] === digest?.[bucket])
      continue;
    behind.set(stream, head.pts);
    if (bucket !== undefined) tags.set(stream, head.tag);
  }
  return { t: 'welcome', behind: Object.fromEntries(behind), tags: digest && Object.fromEntries(tags) };
}
