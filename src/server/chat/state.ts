/** What the sends of one batch share, so that they need no SQL of their own. It holds under the chat's lock. */
import { type Lookup, selectForPairs, type Transaction } from '../api.ts';

/** By chat. */
export const LAST_POSITION: Lookup<number> = {
  async load(sql, chats) {
    const rows = await selectForPairs<{ chat: string; last: number | null }>(
      sql,
      'SELECT a AS chat, (SELECT MAX(position) FROM tabpost_messages WHERE chat = wanted.a) AS last FROM wanted',
      chats.map((chat) => [chat, '']),
    );
    const positions = new Map(rows.map(({ chat, last }) => [chat, last]));
    return chats.map((chat) => positions.get(chat) ?? 0);
  },
};

/** By `memberKey`. */
export const IS_MEMBER: Lookup<boolean> = {
  async load(sql, keys) {
    const rows = await selectForPairs<{ chat: string; account: string }>(
      sql,
      `SELECT a AS chat, b AS account FROM wanted
       WHERE (SELECT 1 FROM tabpost_chat_members WHERE chat = wanted.a AND account = wanted.b) = 1`,
      keys.map((key) => key.split('\0') as [string, string]),
    );
    const found = new Set(rows.map(({ chat, account }) => memberKey(chat, account)));
    return keys.map((key) => found.has(key));
  },
};

/** Sends come in runs from one account to one chat, and a map is far quicker with a string that it has seen. */
let latest = { chat: '', account: '', key: '\0' };

/** No name has a NUL in it. */
export function memberKey(chat: string, account: string): string {
  if (latest.chat !== chat || latest.account !== account)
    latest = { chat, account, key: `${chat}\0${account}` };
  return latest.key;
}

/** Returns whether anything changed. */
export async function setMember(
  tx: Transaction,
  chat: string,
  account: string,
  isMember: boolean,
): Promise<boolean> {
  const statement = isMember
    ? 'INSERT INTO tabpost_chat_members (chat, account) VALUES (?, ?) ON CONFLICT DO NOTHING'
    : 'DELETE FROM tabpost_chat_members WHERE chat = ? AND account = ?';
  if ((await tx.sql.run(statement, [chat, account])) === 0) return false;
  await tx.lookUp(IS_MEMBER, memberKey(chat, account), () => isMember);
  return true;
}
