/** Who may read which channel. An account's own two streams need no row. */

import { isChannel } from '../../protocol/channels.ts';
import type { Sql } from '../sql/database.ts';
import { ownKeys, scoped } from './names.ts';

interface Member {
  account: string;
  stream: string;
}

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
