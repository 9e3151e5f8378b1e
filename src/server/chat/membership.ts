/** Chats and their members. Each change to an account's chat list is an update on its `seq` stream. */

import type { ChatListUpdate } from '../../chat/protocol.ts';
import { directChatId } from '../../chat/protocol.ts';
import { TabpostError } from '../../protocol/errors.ts';
import { RejectError, type Sql, type Transaction } from '../api.ts';
import { chatLock, checkName, directMembers, isChatId, isDirect, toChatInfo } from './ids.ts';
import { setMember } from './state.ts';

const ADD_CHAT = 'INSERT INTO tabpost_chats (id, name) VALUES (?, ?) ON CONFLICT DO NOTHING';

/** False if it exists already. */
export async function createChannel(tx: Transaction, id: string, { name = id } = {}): Promise<boolean> {
  checkChannelId(id);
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
  return setMember(tx, id, account, true);
}

/** False if the account was not a member. */
export async function leave(tx: Transaction, id: string, account: string): Promise<boolean> {
  await lockChannel(tx, id);
  const hasLeft = await setMember(tx, id, checkName(account, 'An account'), false);
  await tx.leave(account, id, { type: 'chats.left', id } satisfies ChatListUpdate);
  return hasLeft;
}

/** Whoever takes an account off a chat's stream takes it out of the chat. */
export async function followLeave(tx: Transaction, account: string, id: string): Promise<void> {
  if (isDirect(id)) return;
  await tx.lock(chatLock(id));
  if (await setMember(tx, id, account, false))
    tx.publish({ seq: account }, { type: 'chats.left', id } satisfies ChatListUpdate);
}

/** Creates the two accounts' direct chat unless it exists, and returns its id. */
export async function openDirect(tx: Transaction, one: string, other: string): Promise<string> {
  const id = directChatId(checkName(one, 'An account'), checkName(other, 'An account'));
  checkName(id, "A direct chat's id");
  await tx.lock(chatLock(id));
  if ((await tx.sql.run(ADD_CHAT, [id, ''])) === 0) return id;
  for (const account of directMembers(id)) {
    await setMember(tx, id, account, true);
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

function checkChannelId(id: string): void {
  if (!isChatId(id))
    throw new TabpostError('invalid-name', "A channel's id must be text of 1 to 248 characters.");
}

/** Returns the channel's name. */
async function lockChannel(tx: Transaction, id: string): Promise<string> {
  checkChannelId(id);
  await tx.lock(chatLock(id));
  const [channel] = await tx.sql.all<{ name: string }>('SELECT name FROM tabpost_chats WHERE id = ?', [id]);
  if (!channel || isDirect(id)) throw new RejectError('not-found', `There is no channel "${id}".`);
  return channel.name;
}
