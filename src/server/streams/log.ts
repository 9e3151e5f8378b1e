/** The log of every stream. It is the truth: pushes and notifications only save a client from asking. */
import type { Cursor } from '../../protocol/wire.ts';
import { chunk, getOrCreate } from '../collections.ts';
import { randomTag } from '../random.ts';
import { type Connection, type Sql, selectForPairs, type Table, type TableRow } from '../sql/database.ts';
import { type LogRow, trimRow } from './log-row.ts';
import { streamOfKey } from './names.ts';

const MAX_ROW_UPDATES = 250;
const MAX_ROW_LENGTH = 64 * 1024;
const MAX_SLICE_UPDATES = 2000;
const MAX_SLICE_LENGTH = 1024 * 1024;
/** What one stream may add to a shared query: this many updates, of this average length. */
const MAX_SHARED_UPDATES = 50;
const MAX_SHARED_LENGTH = 4096;
const PRUNE_ROWS = 1000;

const LOG: Table = {
  name: 'tabpost_log',
  columns: {
    stream: 'text',
    pts: 'bigint',
    count: 'bigint',
    size: 'bigint',
    created_at: 'bigint',
    previous: 'text',
    tag: 'text',
    owners: 'text',
    updates: 'text',
  },
};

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
  /** The key of the channel that this update leaves. */
  leave?: string;
  /** Set by `append`. */
  pts: number;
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
  async append(connection: Connection, drafts: Draft[]): Promise<Appended[]> {
    const streams = new Map<string, { drafts: Draft[]; leaves: number }>();
    const changesOf = (key: string) => getOrCreate(streams, key, () => ({ drafts: [], leaves: 0 }));
    for (const draft of drafts) {
      changesOf(draft.key).drafts.push(draft);
      if (draft.leave) changesOf(draft.leave).leaves += 1;
    }
    await connection.lock(Array.from(streams.keys(), (key) => `stream ${key}`));
    const headOf = await this.readHeads(connection, streams.keys());

    const now = Date.now();
    const appended: Appended[] = [];
    const logRows: TableRow[] = [];
    for (const [key, changes] of streams) {
      const before = headOf(key);
      const rows = toRows(key, before, changes.drafts);
      const { pts, tag } = rows.at(-1) ?? before;
      appended.push({ key, rows, head: { pts, tag, leaves: before.leaves + changes.leaves } });
      for (const { pts, count, previous, tag, owners, updates } of rows) {
        logRows.push([key, pts, count, updates.length + owners.length, now, previous, tag, owners, updates]);
      }
    }
    await connection.insert(LOG, logRows);
    await connection.insert(
      STREAMS,
      appended.map(({ key, head }) => [key, head.pts, head.tag, head.leaves]),
    );
    return appended;
  }

  /** One slice of what follows the cursor. Empty if that is pruned, or the cursor is from another history. */
  async readAfter(sql: Sql, key: string, cursor: Cursor, scale = 1): Promise<LogRow[]> {
    const rows = await sql.all<LogRow>(
      `SELECT pts, count, previous, tag, owners, updates FROM tabpost_log
       WHERE stream = ? AND pts > ? AND pts <= ? ORDER BY pts`,
      [key, cursor.pts, await findSliceEnd(sql, key, cursor.pts, scale)],
    );
    const [first] = rows;
    if (first && first.pts - first.count < cursor.pts) rows[0] = trimRow(first, cursor.pts);
    return unbroken(rows, cursor);
  }

  /** `readAfter` for many streams. Those that moved a little, as most do, share their queries. */
  async readEachAfter(sql: Sql, spans: { key: string; from: Cursor; to: Cursor }[]): Promise<LogRow[][]> {
    const short = spans.filter(({ from, to }) => to.pts - from.pts <= MAX_SHARED_UPDATES);
    const found = await selectForPairs<LogRow & { stream: string }>(
      sql,
      `SELECT stream, pts, count, previous, tag, owners, updates FROM wanted CROSS JOIN tabpost_log
       WHERE stream = wanted.a AND pts > CAST(wanted.b AS BIGINT) AND size <= count * ${MAX_SHARED_LENGTH} ORDER BY pts`,
      short.map(({ key, from }) => [key, String(from.pts)]),
    );
    const byKey = new Map<string, LogRow[]>();
    for (const row of found) getOrCreate(byKey, row.stream, () => []).push(row);
    const slices: LogRow[][] = [];
    for (const { key, from } of spans) {
      const rows = unbroken(byKey.get(key) ?? [], from);
      slices.push(rows.length > 0 ? rows : await this.readAfter(sql, key, from));
    }
    return slices;
  }

  /** Deletes a bounded number of rows from `time` or earlier, and returns how many. */
  prune(sql: Sql, time: number): Promise<number> {
    return sql.run(
      `DELETE FROM tabpost_log WHERE (stream, pts) IN
       (SELECT stream, pts FROM tabpost_log WHERE created_at <= ? ORDER BY created_at LIMIT ${PRUNE_ROWS})`,
      [time],
    );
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
  let { pts, tag } = head;
  return chunk(drafts, MAX_ROW_UPDATES, MAX_ROW_LENGTH, (draft) => draft.fields.length).map((run) => {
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
async function findSliceEnd(sql: Sql, key: string, pts: number, scale: number): Promise<number> {
  const maxLength = MAX_SLICE_LENGTH * scale;
  for (let span = MAX_SLICE_UPDATES * scale; ; ) {
    const [range] = await sql.all<{ size: number; first: number | null }>(
      `SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT) AS size, MIN(pts) AS first FROM tabpost_log
       WHERE stream = ? AND pts > ? AND pts <= ?`,
      [key, pts, pts + span],
    );
    if (!range?.first || range.size <= maxLength) return pts + span;
    span = Math.floor(span * Math.min(0.75, maxLength / range.size));
    if (pts + span <= range.first) return range.first;
  }
}
