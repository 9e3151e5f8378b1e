/** Who may read which channel. An account's own two streams need no row. */

import { isChannel } from '../../protocol/channels.ts';
import type { Connection, Sql, Table, TableRow } from '../sql/database.ts';
import { ownKeys, scoped } from './names.ts';

interface Member {
  account: string;
  stream: string;
}

const JOINS: Table = {
  name: 'tabpost_members',
  columns: { id: 'text', account: 'text', stream: 'text', since: 'bigint' },
  onConflict: 'ON CONFLICT (id) DO UPDATE SET since = excluded.since',
};

export async function addMember(sql: Sql, account: string, key: string): Promise<boolean> {
  const insert = 'INSERT INTO tabpost_members (id, account, stream) VALUES (?, ?, ?) ON CONFLICT DO NOTHING';
  return (await sql.run(insert, [scoped(account, key), account, key])) > 0;
}

export async function removeMember(sql: Sql, account: string, key: string): Promise<boolean> {
  return (await sql.run('DELETE FROM tabpost_members WHERE id = ?', [scoped(account, key)])) > 0;
}

/** Records where in its channel each of a commit's joins fell, unless a later change of the commit has ended it. */
export function markJoins(
  connection: Connection,
  changes: { account: string; key: string; isMember: boolean; since: number }[],
): Promise<void> {
  const rows = new Map<string, TableRow>();
  for (const { account, key, isMember, since } of changes) {
    const id = scoped(account, key);
    if (isMember) rows.set(id, [id, account, key, since]);
    else rows.delete(id);
  }
  return connection.insertSoon(JOINS, [...rows.values()]);
}

/** Of the channels that the account is a member of, the pts when it joined. */
export async function readJoins(sql: Sql, account: string, keys: string[]): Promise<Map<string, number>> {
  const select = 'SELECT stream, since FROM tabpost_members WHERE id = ANY(?)';
  const ids = keys.map((key) => scoped(account, key));
  const rows = ids.length > 0 ? await sql.all<{ stream: string; since: number }>(select, [ids]) : [];
  return new Map(rows.map(({ stream, since }) => [stream, since]));
}

/** Narrows each account's stream keys to those that it may read. */
export async function keepReadable(
  sql: Sql,
  asked: Map<string, Set<string>>,
): Promise<Map<string, Set<string>>> {
  const readable = new Map<string, Set<string>>();
  const ids: string[] = [];
  for (const [account, keys] of asked) {
    readable.set(account, new Set(ownKeys(account).filter((key) => keys.has(key))));
    for (const key of keys) if (isChannel(key)) ids.push(scoped(account, key));
  }
  const select = 'SELECT account, stream FROM tabpost_members WHERE id = ANY(?)';
  const rows = ids.length > 0 ? await sql.all<Member>(select, [ids]) : [];
  for (const { account, stream } of rows) readable.get(account)?.add(stream);
  return readable;
}

export async function readChannels(sql: Sql, accounts: string[]): Promise<Map<string, string[]>> {
  const channels = new Map<string, string[]>(accounts.map((account) => [account, []]));
  if (accounts.length === 0) return channels;
  const rows = await sql.all<Member>('SELECT account, stream FROM tabpost_members WHERE account = ANY(?)', [
    accounts,
  ]);
  for (const { account, stream } of rows) channels.get(account)?.push(stream);
  return channels;
}
