import { isChannel } from '../../protocol/channels.ts';
import type { Confirmation, Cursor, Difference } from '../../protocol/wire.ts';
import type { Sql } from '../sql/database.ts';
import type { Handlers } from '../types.ts';
import { isAt, type Log } from './log.ts';
import { renderRows } from './log-row.ts';
import { isMember, readChannels } from './members.ts';
import { isSeq, keyOfStream } from './names.ts';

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
  if (!key || (isChannel(key) && !(await isMember(sql, account, key))))
    return { type: 'gone', json: '{"type":"gone"}' };
  const head = (await log.readHeads(sql, [key]))(key);
  if (isAt(cursor, head)) return { type: 'empty', json: '{"type":"empty"}' };

  const rows = cursor && cursor.pts < head.pts ? await log.readAfter(sql, key, cursor, scale) : [];
  if (rows.length > 0) {
    const updates = renderRows(rows, account);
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
