/** Fills a record of a view that has no `load`, from the snapshots of its streams. */
import type { Streams } from '../core/streams.ts';
import { keysOf } from '../core/view.ts';
import type { AnyLoaded } from '../core/view-pages.ts';
import type { ViewRecord } from '../core/view-record.ts';
import { TabpostError } from '../protocol/errors.ts';
import type { Cursor, Difference } from '../protocol/wire.ts';

/** The streams that a record's updates may come from, as far as is known. Nothing if any may. */
export function streamsOf({ view, key, streams }: ViewRecord): string[] | undefined {
  const known = new Set([view.streamOf?.(key), ...streams].flatMap((stream) => stream || []));
  return known.size > 0 ? [...known] : undefined;
}

/** Whether the device has had the first snapshot of each stream that the record may follow. */
export function hasSnapshots(record: ViewRecord, { all }: Pick<Streams, 'all'>): boolean {
  const cursors = (streamsOf(record) ?? [...all.keys()]).map((stream) => all.get(stream)?.cursor);
  return all.size > 0 && cursors.every((cursor) => cursor && !cursor.withheld);
}

/** Asks as a new device would. The streams themselves stay where they are, so nobody else sees a reset. */
export async function readSnapshots(
  { view, key }: ViewRecord,
  streams: string[],
  fetchDifference: (stream: string, cursor: Cursor | undefined) => Promise<Difference>,
): Promise<AnyLoaded> {
  const updates: unknown[] = [];
  const at: Record<string, number> = {};
  const keep = (data: unknown) => keysOf(view, data, () => undefined).includes(key) && updates.push(data);
  for (const stream of streams) {
    let cursor: Cursor | undefined;
    let difference: Difference;
    do {
      difference = await fetchDifference(stream, cursor);
      if (difference.type === 'tooLong') {
        cursor = difference.cursor;
        difference.snapshot.forEach(keep);
      }
      for (const { pts, tag = '', data } of 'updates' in difference ? difference.updates : []) {
        cursor = { pts, tag };
        keep(data);
      }
    } while (difference.type === 'slice' && difference.updates.length > 0);
    if (difference.type !== 'gone') at[stream] = cursor?.pts ?? 0;
  }
  if (Object.keys(at).length === 0) throw new TabpostError('forbidden', 'The account may not read this.');
  return { updates, at };
}
