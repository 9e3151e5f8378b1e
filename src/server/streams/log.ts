/** The log of every stream. It is the truth: pushes and notifications only save a client from asking. */
import type { Cursor } from '../../protocol/wire.ts';
import { chunk, getOrCreate } from '../collections.ts';
import { randomTag } from '../random.ts';
import { type Connection, type Sql, selectForPairs, type Table, type TableRow } from '../sql/database.ts';
import { LOG, type LogRow, MAX_ROW_LENGTH, toTableRow, trimRow } from './log-row.ts';
import { markJoins } from './members.ts';
import { streamOfKey } from './names.ts';
import { applySubjects, type Revision } from './revisions.ts';
import type { NumberedSubject } from './subjects.ts';

const MAX_ROW_UPDATES = 250;
const MAX_SLICE_UPDATES = 2000;
const MAX_SLICE_LENGTH = 1024 * 1024;
/** What one stream may add to a shared query: this many updates, of this average length. */
const MAX_SHARED_UPDATES = 50;
const MAX_SHARED_LENGTH = 4096;
const PRUNE_ROWS = 250;

const STREAMS: Table = {
  name: 'tabpost_streams',
  columns: { stream: 'text', pts: 'bigint', tag: 'text', leaves: 'bigint' },
  onConflict:
    'ON CONFLICT (stream) DO UPDATE SET pts = excluded.pts, tag = excluded.tag, leaves = excluded.leaves',
};

export interface Head extends Cursor {
  /** How many times a member has left the channel. A change means its readers must be checked before a push. */
  leaves: number;
}

/** An update that waits for its pts. */
export interface Draft {
  key: string;
  /** Its wire fields from `data` on, as JSON without braces. */
  fields: string;
  /** Its line of `LogRow.owners`. */
  owner: string;
  subject?: NumberedSubject;
  /** It gets no owner, though a send caused it. */
  isForeign?: boolean;
  /** The membership that this update begins or ends. */
  membership?: { account: string; key: string; isMember: boolean };
  /** Set by `append`. */
  pts: number;
}

export type Change = Draft | Revision;

export function isDraft(change: Change): change is Draft {
  return 'fields' in change;
}

interface Span {
  key: string;
  from: Cursor;
  to: Cursor;
}

export interface Appended {
  key: string;
  rows: LogRow[];
  head: Head;
}

export class Log {
  readonly #start: Head;

  private constructor(originTag: string) {
    this.#start = { pts: 0, tag: originTag, leaves: 0 };
  }

  /** Must run in the migration's transaction, which keeps two processes from both choosing the origin. */
  static async open(sql: Sql): Promise<Log> {
    const [origin] = await sql.all<{ tag: string }>('SELECT tag FROM tabpost_origin');
    const tag = origin?.tag ?? randomTag();
    if (!origin) await sql.run('INSERT INTO tabpost_origin (tag) VALUES (?)', [tag]);
    return new Log(tag);
  }

  async readHeads(sql: Sql, keys: Iterable<string>): Promise<(key: string) => Head> {
    const list = [...keys];
    const select = 'SELECT stream, pts, tag, leaves FROM tabpost_streams WHERE stream = ANY(?)';
    const rows = list.length > 0 ? await sql.all<Head & { stream: string }>(select, [list]) : [];
    const heads = new Map(rows.map((row) => [row.stream, row]));
    return (key) => heads.get(key) ?? this.#start;
  }

  /** Assigns each draft its pts under its stream's lock, so pts order is commit order. */
  async append(connection: Connection, changes: Change[]): Promise<Appended[]> {
    const streams = new Map<string, { drafts: Draft[]; leaves: number }>();
    const changesOf = (key: string) => getOrCreate(streams, key, () => ({ drafts: [], leaves: 0 }));
    const memberships: (NonNullable<Draft['membership']> & { draftsBefore: number })[] = [];
    for (const change of changes) {
      const { drafts } = changesOf(change.key);
      if (!isDraft(change)) continue;
      drafts.push(change);
      if (!change.membership) continue;
      const channel = changesOf(change.membership.key);
      memberships.push({ ...change.membership, draftsBefore: channel.drafts.length });
      if (!change.membership.isMember) channel.leaves += 1;
    }
    await connection.lock(Array.from(streams.keys(), (key) => `stream ${key}`));
    const headOf = await this.readHeads(connection, streams.keys());

    const now = Date.now();
    const appended: Appended[] = [];
    const logRows: TableRow[] = [];
    for (const [key, { drafts, leaves }] of streams) {
      if (drafts.length === 0 && leaves === 0) continue;
      const before = headOf(key);
      const rows = toRows(key, before, drafts);
      const { pts, tag } = rows.at(-1) ?? before;
      appended.push({ key, rows, head: { pts, tag, leaves: before.leaves + leaves } });
      for (const row of rows) logRows.push(toTableRow(key, now, row));
    }
    await connection.insertSoon(LOG, logRows);
    await applySubjects(connection, changes, now);
    await markJoins(
      connection,
      memberships.map((each) => ({ ...each, since: headOf(each.key).pts + each.draftsBefore })),
    );
    await connection.insertSoon(
      STREAMS,
      appended.map(({ key, head }) => [key, head.pts, head.tag, head.leaves]),
    );
    return appended;
  }

  /** One slice of what follows the cursor. Empty if that is pruned, or the cursor is from another history. */
  async readAfter(sql: Sql, key: string, cursor: Cursor): Promise<LogRow[]> {
    const rows = await sql.all<LogRow>(
      `SELECT pts, count, previous, tag, owners, updates FROM tabpost_log
       WHERE stream = ? AND pts > ? AND pts <= ? ORDER BY pts`,
      [key, cursor.pts, await findSliceEnd(sql, key, cursor.pts)],
    );
    const [first] = rows;
    if (first && first.pts - first.count < cursor.pts) rows[0] = trimRow(first, cursor.pts);
    return unbroken(rows, cursor);
  }

  /** `readAfter` for many streams. */
  async readEachAfter(sql: Sql, spans: Span[]): Promise<LogRow[][]> {
    const shared = await this.readShortAfter(sql, spans, Infinity);
    const slices: LogRow[][] = [];
    for (const { key, from } of spans)
      slices.push(shared(key, from) ?? (await this.readAfter(sql, key, from)));
    return slices;
  }

  /** Reads the streams that moved a little, as most do, in shared queries. The result gives nothing for the others. */
  async readShortAfter(
    sql: Sql,
    spans: Span[],
    maxUpdates: number,
  ): Promise<(key: string, from: Cursor) => LogRow[] | undefined> {
    let room = maxUpdates;
    const short = spans.filter(({ from, to }) => {
      const count = to.pts - from.pts;
      if (count <= MAX_SHARED_UPDATES) room -= count;
      return count <= MAX_SHARED_UPDATES && room >= 0;
    });
    const found = await selectForPairs<LogRow & { stream: string }>(
      sql,
      `SELECT stream, pts, count, previous, tag, owners, updates FROM wanted CROSS JOIN tabpost_log
       WHERE stream = wanted.a AND pts > CAST(wanted.b AS BIGINT) AND size <= count * ${MAX_SHARED_LENGTH} ORDER BY pts`,
      short.map(({ key, from }) => [key, String(from.pts)]),
    );
    const byKey = new Map<string, LogRow[]>();
    for (const row of found) getOrCreate(byKey, row.stream, () => []).push(row);
    return (key, from) => {
      const rows = unbroken(byKey.get(key) ?? [], from);
      return rows.length > 0 ? rows : undefined;
    };
  }

  /** Deletes a bounded number of rows from `time` or earlier. Returns how many were the log's, or nothing at the end. */
  async prune(sql: Sql, time: number): Promise<number | undefined> {
    const deleteOldest = (table: string, key: string) =>
      sql.run(
        `DELETE FROM ${table} WHERE (${key}) IN
         (SELECT ${key} FROM ${table} WHERE created_at <= ? ORDER BY created_at LIMIT ${PRUNE_ROWS})`,
        [time],
      );
    const rows = await deleteOldest('tabpost_log', 'stream, pts');
    // Subjects go last, so that an update can be revised for as long as it is kept.
    if (rows > 0) return rows;
    return (await deleteOldest('tabpost_subjects', 'stream, name, serial, count')) > 0 ? 0 : undefined;
  }
}

export function follows(row: LogRow, cursor: Cursor): boolean {
  return row.pts - row.count === cursor.pts && row.previous === cursor.tag;
}

export function isAt(cursor: Cursor | undefined, head: Cursor): boolean {
  return cursor?.pts === head.pts && cursor.tag === head.tag;
}

/** The rows that continue from the cursor without a hole. */
function unbroken(rows: LogRow[], cursor: Cursor): LogRow[] {
  const broken = rows.findIndex((row, index) => !follows(row, rows[index - 1] ?? cursor));
  return broken === -1 ? rows : rows.slice(0, broken);
}

function toRows(key: string, head: Cursor, drafts: Draft[]): LogRow[] {
  const stream = JSON.stringify(streamOfKey(key));
  const sizeOf = ({ fields, owner }: Draft) => fields.length + owner.length;
  let { pts, tag } = head;
  return chunk(drafts, MAX_ROW_UPDATES, MAX_ROW_LENGTH, sizeOf).map((run) => {
    const previous = tag;
    tag = randomTag();
    const start = `{"stream":${stream},"tag":"${tag}","pts":`;
    const lines = run.map((draft) => {
      draft.pts = ++pts;
      return `${start}${pts},${draft.fields}}`;
    });
    const owners = run.map((draft) => draft.owner).join('\n');
    return { pts, count: run.length, previous, tag, updates: lines.join('\n'), owners };
  });
}

/** The pts at which a slice from `pts` must end to stay within its bounds. It always includes one row. */
async function findSliceEnd(sql: Sql, key: string, pts: number): Promise<number> {
  for (let span = MAX_SLICE_UPDATES; ; ) {
    const [range] = await sql.all<{ size: number; first: number | null }>(
      `SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT) AS size, MIN(pts) AS first FROM tabpost_log
       WHERE stream = ? AND pts > ? AND pts <= ?`,
      [key, pts, pts + span],
    );
    if (!range?.first || range.size <= MAX_SLICE_LENGTH) return pts + span;
    span = Math.floor(span * Math.min(0.75, MAX_SLICE_LENGTH / range.size));
    if (pts + span <= range.first) return range.first;
  }
}
