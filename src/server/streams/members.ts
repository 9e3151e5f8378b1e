/** Who may read which channel. An account's own two streams need no row. */
import type { Sql } from '../sql/database.ts';
import { scoped } from './names.ts';

export async function addMember(sql: Sql, account: string, key: string): Promise<boolean> {
  const insert = 'INSERT INTO tabpost_members (id, account, stream) VALUES (?, ?, ?) ON CONFLICT DO NOTHING';
  return (await sql.run(insert, [scoped(account, key), account, key])) > 0;
}

export async function removeMember(sql: Sql, account: string, key: string): Promise<boolean> {
  return (await sql.run('DELETE FROM tabpost_members WHERE id = ?', [scoped(account, key)])) > 0;
}

export async function isMember(sql: Sql, account: string, key: string): Promise<boolean> {
  return (await sql.all('SELECT 1 FROM tabpost_members WHERE id = ?', [scoped(account, key)])).length > 0;
}

/** Those of the `scoped(account, key)` ids that are memberships. */
export async function findMemberships(sql: Sql, ids: Iterable<string>): Promise<Set<string>> {
  const list = [...ids];
  if (list.length === 0) return new Set();
  const rows = await sql.all<{ id: string }>('SELECT id FROM tabpost_members WHERE id = ANY(?)', [list]);
  return new Set(rows.map((row) => row.id));
}

export async function readChannels(sql: Sql, accounts: string[]): Promise<Map<string, string[]>> {
  const channels = new Map<string, string[]>(accounts.map((account) => [account, []]));
  if (accounts.length === 0) return channels;
  const rows = await sql.all<{ account: string; stream: string }>(
    'SELECT account, stream FROM tabpost_members WHERE account = ANY(?)',
    [accounts],
  );
  for (const { account, stream } of rows) channels.get(account)?.push(stream);
  return channels;
}
