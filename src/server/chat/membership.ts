/** Chats and their members. Each change to an account's chat list is an update on its `seq` stream. */

import { directChatId } from '../../chat/protocol.ts';
import { TabpostError } from '../../protocol/errors.ts';
import { RejectError } from '../errors.ts';
import type { Sql } from '../sql/database.ts';
import { checkName, keyOfTarget } from '../streams/names.ts';
import type { Transaction } from '../types.ts';
import { chatLock, directMembers, isDirect, toChatInfo } from './ids.ts';
import { noteMember } from './state.ts';
import type { ChatListUpdate } from './types.ts';

const ADD_CHAT = 'INSERT INTO tabpost_chats (id, name) VALUES (?, ?) ON CONFLICT DO NOTHING';
const ADD_MEMBER = 'INSERT INTO tabpost_chat_members (chat, account) VALUES (?, ?) ON CONFLICT DO NOTHING';

/** False if it exists already. */
export async function createChannel(tx: Transaction, id: string, { name = id } = {}): Promise<boolean> {
  keyOfTarget({ channel: id });
  if (isDirect(id)) throw new TabpostError('invalid-name', 'A channel\'s id must not start with "direct:".');
  return (await tx.sql.run(ADD_CHAT, [id, checkName(name, "A channel's name")])) > 0;
}

export async function renameChannel(tx: Transaction, id: string, name: string): Promise<void> {
  await lockChannel(tx, id);
  await tx.sql.run('UPDATE tabpost_chats SET name = ? WHERE id = ?', [
    checkName(name, "A channel's name"),
    id,
  ]);
  const update: ChatListUpdate = { type: 'chats.renamed', chat: toChatInfo(id, name) };
  for (const account of await listMembers(tx.sql, id)) tx.publish({ seq: account }, update);
}

/** False if the account was a member already. */
export async function join(tx: Transaction, id: string, account: string): Promise<boolean> {
  const update: ChatListUpdate = { type: 'chats.joined', chat: toChatInfo(id, await lockChannel(tx, id)) };
  await tx.join(account, id, update);
  noteMember(tx, id, account, true);
  return (await tx.sql.run(ADD_MEMBER, [id, account])) > 0;
}

/** False if the account was not a member. */
export async function leave(tx: Transaction, id: string, account: string): Promise<boolean> {
  await lockChannel(tx, id);
  await tx.leave(account, id, { type: 'chats.left', id } satisfies ChatListUpdate);
  noteMember(tx, id, account, false);
  return (
    (await tx.sql.run('DELETE FROM tabpost_chat_members WHERE chat = ? AND account = ?', [id, account])) > 0
  );
}

/** Creates the two accounts' direct chat unless it exists, and returns its id. */
export async function openDirect(tx: Transaction, one: string, other: string): Promise<string> {
  const id = directChatId(checkName(one, 'An account'), checkName(other, 'An account'));
  checkName(id, "A direct chat's id");
  await tx.lock(chatLock(id));
  if ((await tx.sql.run(ADD_CHAT, [id, ''])) === 0) return id;
  for (const account of directMembers(id)) {
    await tx.sql.run(ADD_MEMBER, [id, account]);
    noteMember(tx, id, account, true);
    tx.publish({ seq: account }, { type: 'chats.joined', chat: toChatInfo(id, '') } satisfies ChatListUpdate);
  }
  return id;
}

export async function listMembers(sql: Sql, id: string): Promise<string[]> {
  const select = 'SELECT account FROM tabpost_chat_members WHERE chat = ? ORDER BY account';
  return (await sql.all<{ account: string }>(select, [id])).map((row) => row.account);
}

export async function isChatMember(sql: Sql, id: string, account: string): Promise<boolean> {
  return (
    (await sql.all('SELECT 1 FROM tabpost_chat_members WHERE chat = ? AND account = ?', [id, account]))
      .length > 0
  );
}

/** Returns the channel's name. */
async function lockChannel(tx: Transaction, id: string): Promise<string> {
  keyOfTarget({ channel: id });
  await tx.lock(chatLock(id));
  const [channel] = await tx.sql.all<{ name: string }>('SELECT name FROM tabpost_chats WHERE id = ?', [id]);
  if (!channel || isDirect(id)) throw new RejectError('not-found', `There is no channel "${id}".`);
  return channel.name;
}
