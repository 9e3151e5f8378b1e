/** Replaces the data of updates that are already in the log. Their pts, tags and owners stay. */
import type { Json } from '../../protocol/json.ts';
import { chunk, getOrCreate } from '../collections.ts';
import type { MigrationContext } from '../handlers.ts';
import type { Connection } from '../sql/database.ts';
import { LOG, type LogRow, MAX_ROW_LENGTH, toTableRow } from './log-row.ts';
import { checkSubject, type NumberedSubject, Subjects } from './subjects.ts';

const ROWS_PER_REWRITE = 50;
const DATA = ',"data":';

export interface Revision {
  key: string;
  subject: NumberedSubject;
  /** The new data. */
  json: string;
}

/** An update that has its pts. */
interface Published {
  key: string;
  subject?: NumberedSubject;
  pts: number;
}

type StoredRow = LogRow & { stream: string; created_at: number };

/** Goes through a commit's changes in order, so each revision meets the latest update before it with its subject. */
export async function applySubjects(connection: Connection, changes: (Published | Revision)[], now: number) {
  const subjects = new Subjects(connection, now);
  const revised = new Map<string, Map<number, string>>();
  for (const change of changes) {
    const { key, subject } = change;
    if (subject === undefined) continue;
    if ('json' in change) {
      const pts = await subjects.find(key, subject);
      if (pts !== undefined) getOrCreate(revised, key, () => new Map()).set(pts, change.json);
    } else {
      subjects.add(key, subject, change.pts);
    }
  }
  await subjects.write();
  for (const [key, replacements] of revised) await reviseStream(connection, key, replacements);
}

/** See `MigrationContext`. */
export async function rewriteLog(
  connection: Connection,
  visit: Parameters<MigrationContext['rewriteLog']>[0],
) {
  const select = `SELECT * FROM tabpost_log WHERE (stream, pts) < (?, ?)
    ORDER BY stream DESC, pts DESC LIMIT ${ROWS_PER_REWRITE}`;
  const [last] = await connection.all<{ stream: string | null }>(
    'SELECT MAX(stream) AS stream FROM tabpost_log',
  );
  let before: [string, number] = [last?.stream ?? '', Number.MAX_SAFE_INTEGER];
  for (;;) {
    const rows = await connection.all<StoredRow>(select, before);
    if (rows.length === 0) return;
    for (const row of rows) {
      const replacements = new Map<number, string>();
      const subjects = new Subjects(connection, row.created_at);
      for (const line of row.updates.split('\n').reverse()) {
        const { pts, data } = JSON.parse(line) as { pts: number; data: Json };
        const change = await visit(data, row.stream);
        if (change?.data !== undefined) replacements.set(pts, JSON.stringify(change.data));
        if (change?.subject !== undefined) subjects.add(row.stream, checkSubject(change.subject), pts);
      }
      await subjects.write();
      if (replacements.size > 0) await reviseRow(connection, row, replacements);
      before = [row.stream, row.pts - row.count + 1];
    }
  }
}

async function reviseStream(connection: Connection, key: string, replacements: Map<number, string>) {
  let doneUpTo = 0;
  for (const pts of [...replacements.keys()].sort((one, other) => one - other)) {
    if (pts <= doneUpTo) continue;
    const select = 'SELECT * FROM tabpost_log WHERE stream = ? AND pts >= ? ORDER BY pts LIMIT 1';
    const [row] = await connection.all<StoredRow>(select, [key, pts]);
    // The update's own row may have been pruned.
    if (!row || row.pts - row.count >= pts) continue;
    await reviseRow(connection, row, replacements);
    doneUpTo = row.pts;
  }
}

/** A row that grows too long is split. Its parts share its tag, so every cursor into it still holds. */
async function reviseRow(connection: Connection, row: StoredRow, replacements: Map<number, string>) {
  const owners = row.owners.split('\n');
  const lines = row.updates.split('\n').map((line, index) => {
    const pts = row.pts - row.count + index + 1;
    const json = replacements.get(pts);
    const update = json === undefined ? line : `${line.slice(0, line.indexOf(DATA))}${DATA}${json}}`;
    return { pts, update, owner: owners[index] };
  });
  const parts = chunk(lines, row.count, MAX_ROW_LENGTH, ({ update }) => update.length).map((run, index) =>
    toTableRow(row.stream, row.created_at, {
      pts: run.at(-1)?.pts ?? row.pts,
      count: run.length,
      previous: index === 0 ? row.previous : row.tag,
      tag: row.tag,
      updates: run.map(({ update }) => update).join('\n'),
      owners: run.map(({ owner }) => owner).join('\n'),
    }),
  );
  await connection.run('DELETE FROM tabpost_log WHERE stream = ? AND pts = ?', [row.stream, row.pts]);
  await connection.insert(LOG, parts);
}
