/** Reads chats: pages of history, and the snapshots made of them. */
import type { ChatListUpdate, ChatPage } from '../../chat/protocol.ts';
import { CHANNEL, isChannel } from '../../protocol/channels.ts';
import type { SnapshotContext, Sql } from '../api.ts';
import { isDirect } from './ids.ts';
import { listChats } from './list.ts';
import { isChatMember } from './membership.ts';
import { MESSAGES_WITH_REACTIONS, type MessageRow, toMessage } from './rows.ts';

const PAGE_MESSAGES = 100;
const BRIEF_MESSAGES = 3;
const MAX_PAGE_MESSAGES = 1000;
const MAX_PAGE_LENGTH = 1024 * 1024;
/** A page names the reader and this many members who have read furthest. */
const MAX_READS = 100;
const MAX_SNAPSHOT_CHATS = 100;
const MAX_SNAPSHOT_LENGTH = 4 * 1024 * 1024;

export interface PageRequest {
  /** The reader, whose own messages carry their `randomId`. */
  account?: string;
  before?: number;
  limit?: number;
}

export async function readPage(sql: Sql, chat: string, request: PageRequest = {}): Promise<ChatPage> {
  const { account = '', before } = request;
  const limit = Math.min(request.limit ?? PAGE_MESSAGES, MAX_PAGE_MESSAGES);
  // Sizes first, so that a page of large messages is cut before they are loaded.
  const sizes = await sql.all<{ position: number; size: number }>(
    `SELECT position, posted.size + COALESCE(reacted.size, 0) AS size FROM ${MESSAGES_WITH_REACTIONS}
     WHERE chat = ? AND position < ? AND posted.size > 0 ORDER BY position DESC LIMIT ?`,
    [chat, before ?? Number.MAX_SAFE_INTEGER, limit + 1],
  );
  let length = 0;
  const fitting = sizes.slice(0, limit).filter(({ size }, index) => {
    length += size;
    return index === 0 || length <= MAX_PAGE_LENGTH;
  });
  const rows = await sql.all<MessageRow & { author: string; random_id: string }>(
    `SELECT author, random_id, message, reactions FROM ${MESSAGES_WITH_REACTIONS}
     WHERE chat = ? AND position BETWEEN ? AND ? AND posted.size > 0 ORDER BY position`,
    [chat, fitting.at(-1)?.position ?? 0, fitting[0]?.position ?? 0],
  );
  const messages = rows.map((row) => {
    const message = toMessage(row);
    if (row.author === account && row.random_id) message.randomId = row.random_id;
    return message;
  });
  const stream = isDirect(chat) ? 'account' : `channel:${chat}`;
  const page: ChatPage = { type: 'chat.page', chat, stream, messages, more: sizes.length > fitting.length };
  return before === undefined ? { ...page, reads: await readMarks(sql, chat, account) } : { ...page, before };
}

async function readMarks(sql: Sql, chat: string, account: string): Promise<[string, number][]> {
  const rows = await sql.all<{ account: string; read_position: number }>(
    `SELECT account, read_position FROM tabpost_chat_members WHERE chat = ? AND read_position > 0
     ORDER BY account = ? DESC, read_position DESC, account LIMIT ${MAX_READS + 1}`,
    [chat, account],
  );
  return rows.map((row) => [row.account, row.read_position]);
}

export async function readSnapshot({
  sql,
  account,
  stream,
  brief,
  confirm,
}: SnapshotContext): Promise<unknown[]> {
  if (stream === 'seq')
    return [{ type: 'chats.list', chats: await listChats(sql, account) } satisfies ChatListUpdate];
  const pages: ChatPage[] = [];
  let length = 0;
  for (const chat of await chatsOfStream(sql, account, stream)) {
    const page = await readPage(sql, chat, { account, limit: brief ? BRIEF_MESSAGES : undefined });
    pages.push(page);
    for (const { randomId, id } of page.messages) if (randomId) confirm({ randomId, result: { id } });
    if (stream === 'account') length += JSON.stringify(page).length;
    if (length > MAX_SNAPSHOT_LENGTH) break;
  }
  return pages;
}

async function chatsOfStream(sql: Sql, account: string, stream: string): Promise<string[]> {
  const channel = stream.slice(CHANNEL.length);
  // The app may have channels of its own that are not chats.
  if (isChannel(stream)) return (await isChatMember(sql, channel, account)) ? [channel] : [];
  const rows = await sql.all<{ chat: string }>(
    `SELECT chat FROM tabpost_chat_members AS member WHERE account = ? AND substr(chat, 1, 7) = 'direct:'
     ORDER BY COALESCE((SELECT sent_at FROM tabpost_messages WHERE chat = member.chat ORDER BY position DESC LIMIT 1), 0)
     DESC LIMIT ${MAX_SNAPSHOT_CHATS}`,
    [account],
  );
  return rows.map((row) => row.chat);
}
