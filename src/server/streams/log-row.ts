/**
 * A row of the log holds a run of one stream's updates from one commit, already in wire form, one to a line.
 * Serving it is concatenation. JSON has no raw line feeds or tabs, so those can separate.
 */
import type { Update } from '../../protocol/wire.ts';
import type { Table, TableRow } from '../sql/database.ts';

export const MAX_ROW_LENGTH = 64 * 1024;

export const LOG: Table = {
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

export interface LogRow {
  /** Of the last update. */
  pts: number;
  count: number;
  /** The tag of the row before, so a cursor can be checked after its own row is pruned. */
  previous: string;
  tag: string;
  updates: string;
  /** For each update, an empty line, or the account whose send caused it, a tab, and the fields only it may see. */
  owners: string;
}

export function toTableRow(key: string, createdAt: number, row: LogRow): TableRow {
  const { pts, count, previous, tag, owners, updates } = row;
  return [key, pts, count, updates.length + owners.length, createdAt, previous, tag, owners, updates];
}

export function ownerLine(account: string, randomId: string, resultJson: string | undefined): string {
  const result = resultJson === undefined ? '' : `,"result":${resultJson}`;
  return `${JSON.stringify(account)}\t"randomId":${JSON.stringify(randomId)}${result}`;
}

export function ownersOf(rows: LogRow[]): Set<string> {
  const quoted = new Set<string>();
  for (const row of rows) {
    for (const line of row.owners.split('\n')) if (line) quoted.add(line.slice(0, line.indexOf('\t')));
  }
  return new Set(Array.from(quoted, (account) => JSON.parse(account)));
}

/** The rows' updates as a JSON list, as `account` sees them, or as anyone who caused none of them does. */
export function renderRows(rows: LogRow[], account?: string): string {
  const prefix = account === undefined ? undefined : `${JSON.stringify(account)}\t`;
  // Joined with `+`, the pieces are not copied until they are written to the socket.
  let json = '';
  for (const { updates, owners, count } of rows) {
    if (json) json += ',';
    if (prefix !== undefined && owners.includes(prefix)) json += renderOwn(updates, owners, prefix);
    else json += count === 1 ? updates : updates.replaceAll('\n', ',');
  }
  return `[${json}]`;
}

function renderOwn(updates: string, owners: string, prefix: string): string {
  const ownerLines = owners.split('\n');
  let json = '';
  updates.split('\n').forEach((line, index) => {
    const owner = ownerLines[index];
    if (json) json += ',';
    json += owner?.startsWith(prefix) ? `{${owner.slice(prefix.length)},${line.slice(1)}` : line;
  });
  return json;
}

/** The part of a row that follows `pts`. */
export function trimRow(row: LogRow, pts: number): LogRow {
  const count = row.pts - pts;
  const tail = (lines: string) => lines.split('\n').slice(-count).join('\n');
  return { ...row, count, previous: row.tag, updates: tail(row.updates), owners: tail(row.owners) };
}

/** The channels that these rows of a `seq` stream join or leave. */
export function channelsChangedBy(rows: LogRow[]): string[] {
  const updates: Update[] = JSON.parse(renderRows(rows));
  return updates.flatMap((update) => update.join ?? update.leave ?? []);
}
