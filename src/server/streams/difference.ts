import { isChannel } from '../../protocol/channels.ts';
import type { Confirmation, Cursor, Difference, Heads, WantedDifference } from '../../protocol/wire.ts';
import type { Handlers } from '../handlers.ts';
import { MAX_ANSWER_LENGTH } from '../sizes.ts';
import type { Sql } from '../sql/database.ts';
import { isAt, type Log } from './log.ts';
import { renderRows } from './log-row.ts';
import { keepReadable, readChannels, readJoins } from './members.ts';
import { isSeq, keyOfStream, streamOfKey } from './names.ts';

/** What one read answers at most, so that it never holds the event loop or much memory. */
const MAX_STREAMS = 200;
const MAX_SNAPSHOTS = 20;
const MAX_LENGTH = 256 * 1024;
const MAX_SHARED_UPDATES = 1000;

export interface Found {
  type: Difference['type'];
  /** As text, because the log holds updates in that form. */
  json: string;
  /** How many updates follow the cursor, this difference's included. Infinite for a snapshot. */
  backlog: number;
  /** Where a slice ends. */
  next?: Cursor;
}

/** Answers the first of `wanted`, and as many more as are cheap. `sql` must see one committed state. */
export async function readDifferences(
  sql: Sql,
  log: Log,
  sources: Handlers[],
  account: string,
  wanted: WantedDifference[],
): Promise<Found[]> {
  const asked = wanted
    .slice(0, MAX_STREAMS)
    .map((each) => ({ ...each, key: keyOfStream(each.stream, account) ?? '' }));
  const joins = await readJoins(sql, account, asked.map(({ key }) => key).filter(isChannel));
  const sinceOf = (key: string) => (isChannel(key) || !key ? joins.get(key) : 0);
  const readable = asked.filter(({ key }) => sinceOf(key) !== undefined);
  const headOf = await log.readHeads(
    sql,
    readable.map(({ key }) => key),
  );
  const canContinue = (key: string, { pts }: Cursor) =>
    pts >= (sinceOf(key) ?? Infinity) && pts < headOf(key).pts;
  const spans = readable.flatMap(({ key, cursor }) =>
    cursor && canContinue(key, cursor) ? { key, from: cursor, to: headOf(key) } : [],
  );
  const shared = spans.length > 1 ? await log.readShortAfter(sql, spans, MAX_SHARED_UPDATES) : undefined;

  const read = async ({ stream, key, cursor, brief }: (typeof asked)[number]): Promise<Found> => {
    if (sinceOf(key) === undefined) return { type: 'gone', json: '{"type":"gone"}', backlog: 0 };
    const head = headOf(key);
    if (isAt(cursor, head)) return { type: 'empty', json: '{"type":"empty"}', backlog: 0 };
    const rows =
      cursor && canContinue(key, cursor)
        ? (shared?.(key, cursor) ?? (await log.readAfter(sql, key, cursor)))
        : [];
    const updates = renderRows(rows, account);
    const last = rows.at(-1);
    if (!last || updates.length >= MAX_ANSWER_LENGTH) {
      const fields = await readSnapshot(sql, sources, { account, stream, brief: brief === true });
      const channels = isSeq(key) ? (await readChannels(sql, [account])).get(account) : undefined;
      const json = JSON.stringify({
        type: 'tooLong',
        cursor: { pts: head.pts, tag: head.tag },
        ...fields,
        channels,
      });
      return { type: 'tooLong', json, backlog: Infinity };
    }
    const backlog = head.pts - (cursor?.pts ?? 0);
    if (last.pts === head.pts)
      return { type: 'difference', json: `{"type":"difference","updates":${updates}}`, backlog };
    const next = { pts: last.pts, tag: last.tag };
    return { type: 'slice', json: `{"type":"slice","head":${head.pts},"updates":${updates}}`, backlog, next };
  };

  const found: Found[] = [];
  let length = 0;
  let snapshots = 0;
  for (const each of asked) {
    const difference = await read(each);
    found.push(difference);
    length += difference.json.length;
    if (difference.type === 'tooLong') snapshots += 1;
    if (length >= MAX_LENGTH || snapshots >= MAX_SNAPSHOTS) break;
  }
  return found;
}

async function readSnapshot(
  sql: Sql,
  sources: Handlers[],
  request: { account: string; stream: string; brief: boolean },
) {
  const confirmed: Confirmation[] = [];
  const context = {
    ...request,
    sql,
    confirm: (confirmation: Confirmation) => void confirmed.push(confirmation),
  };
  let snapshot: unknown[] = [];
  for (const source of sources) snapshot = snapshot.concat((await source.snapshot?.(context)) ?? []);
  return { snapshot, confirmed, brief: request.brief || undefined };
}

/** The newest pts of each of these streams that the account may read. */
export async function readReadableHeads(
  sql: Sql,
  log: Log,
  account: string,
  streams: string[],
): Promise<Heads> {
  const asked = new Set(streams.flatMap((stream) => keyOfStream(stream, account) ?? []));
  const keys = [...((await keepReadable(sql, new Map([[account, asked]]))).get(account) ?? [])];
  const headOf = await log.readHeads(sql, keys);
  return Object.fromEntries(keys.map((key) => [streamOfKey(key), headOf(key).pts]));
}
