import { isChannel } from '../../protocol/channels.ts';
import type { Confirmation, Cursor, Difference, Heads } from '../../protocol/wire.ts';
import type { Handlers } from '../handlers.ts';
import { MAX_ANSWER_LENGTH } from '../sizes.ts';
import type { Sql } from '../sql/database.ts';
import { isAt, type Log } from './log.ts';
import { renderRows } from './log-row.ts';
import { keepReadable, memberSince, readChannels } from './members.ts';
import { isSeq, keyOfStream, streamOfKey } from './names.ts';

export interface DifferenceRequest {
  account: string;
  stream: string;
  cursor?: Cursor;
  /** Of a slice, against its usual size. */
  scale?: number;
}

/** Answers as JSON text, because the log holds updates in that form. `sql` must see one committed state. */
export async function readDifference(
  sql: Sql,
  log: Log,
  sources: Handlers[],
  { account, stream, cursor, scale }: DifferenceRequest,
): Promise<{ type: Difference['type']; json: string }> {
  const key = keyOfStream(stream, account);
  const since = key && isChannel(key) ? await memberSince(sql, account, key) : 0;
  if (!key || since === undefined) return { type: 'gone', json: '{"type":"gone"}' };
  const head = (await log.readHeads(sql, [key]))(key);
  if (isAt(cursor, head)) return { type: 'empty', json: '{"type":"empty"}' };

  const canContinue = cursor && cursor.pts >= since && cursor.pts < head.pts;
  const rows = canContinue ? await log.readAfter(sql, key, cursor, scale) : [];
  const updates = renderRows(rows, account);
  if (rows.length > 0 && updates.length < MAX_ANSWER_LENGTH) {
    return rows.at(-1)?.pts === head.pts
      ? { type: 'difference', json: `{"type":"difference","updates":${updates}}` }
      : { type: 'slice', json: `{"type":"slice","head":${head.pts},"updates":${updates}}` };
  }

  const confirmed: Confirmation[] = [];
  const context = {
    account,
    stream,
    sql,
    confirm: (confirmation: Confirmation) => void confirmed.push(confirmation),
  };
  let snapshot: unknown[] = [];
  for (const source of sources) snapshot = snapshot.concat((await source.snapshot?.(context)) ?? []);
  const json = JSON.stringify({
    type: 'tooLong',
    cursor: { pts: head.pts, tag: head.tag },
    snapshot,
    confirmed,
    channels: isSeq(key) ? (await readChannels(sql, [account])).get(account) : undefined,
  });
  return { type: 'tooLong', json };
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
