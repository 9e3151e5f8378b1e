/** Reads chats: pages of history, an account's chat list, and the snapshots made of them. */
import type { ChatPage, StoredMessage } from '../../chat/protocol.ts';
import type { Sql } from '../sql/database.ts';
import { channelOf } from '../streams/names.ts';
import type { SnapshotContext } from '../types.ts';
import { isDirect, toChatInfo } from './ids.ts';
import { isChatMember } from './membership.ts';
import type { ChatListUpdate, ChatSummary } from './types.ts';

const PAGE_MESSAGES = 100;
const MAX_PAGE_MESSAGES = 1000;
const MAX_PAGE_LENGTH = 1024 * 1024;
/** A page names the reader and this many members who have read furthest. */
const MAX_READS = 100;
const MAX_UNREAD = 100;
/** Keeps the list of 1,000 chats within a frame, whatever was last said in them. */
const MAX_PREVIEW_LENGTH = 16 * 1024;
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
    `SELECT position, size FROM tabpost_messages WHERE chat = ? AND position < ? AND size > 0
     ORDER BY position DESC LIMIT ?`,
    [chat, before ?? Number.MAX_SAFE_INTEGER, limit + 1],
  );
  let length = 0;
  const fitting = sizes.slice(0, limit).filter(({ size }, index) => {
    length += size;
    return index === 0 || length <= MAX_PAGE_LENGTH;
  });
  const rows = await sql.all<{ author: string; random_id: string; message: string }>(
    `SELECT author, random_id, message FROM tabpost_messages
     WHERE chat = ? AND position BETWEEN ? AND ? AND size > 0 ORDER BY position`,
    [chat, fitting.at(-1)?.position ?? 0, fitting[0]?.position ?? 0],
  );
  const messages = rows.map((row) => {
    const message: StoredMessage = JSON.parse(row.message);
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

/** The account's chats, the most recently active first. */
export async function listChats(sql: Sql, account: string): Promise<ChatSummary[]> {
  const rows = await sql.all<{
    id: string;
    name: string;
    read_position: number;
    last: string | null;
    unread: number;
  }>(
    `SELECT chats.id, chats.name, member.read_position,
       CASE WHEN newest.size <= ${MAX_PREVIEW_LENGTH} THEN newest.message END AS last,
       (SELECT COUNT(*) FROM (
          SELECT author FROM tabpost_messages WHERE chat = chats.id AND position > member.read_position AND size > 0
          ORDER BY position DESC LIMIT ${MAX_UNREAD}) AS later WHERE author <> member.account) AS unread
     FROM tabpost_chat_members AS member
     JOIN tabpost_chats AS chats ON chats.id = member.chat
     LEFT JOIN tabpost_messages AS newest ON newest.chat = chats.id AND newest.position =
       (SELECT position FROM tabpost_messages WHERE chat = chats.id AND size > 0 ORDER BY position DESC LIMIT 1)
     WHERE member.account = ? ORDER BY COALESCE(newest.sent_at, 0) DESC, chats.id`,
    [account],
  );
  return rows.map((row) => ({
    ...toChatInfo(row.id, row.name),
    lastMessage: row.last === null ? undefined : JSON.parse(row.last),
    readPosition: row.read_position,
    unread: row.unread,
  }));
}

export async function readSnapshot({ sql, account, stream, confirm }: SnapshotContext): Promise<unknown[]> {
  if (stream === 'seq')
    return [{ type: 'chats.list', chats: await listChats(sql, account) } satisfies ChatListUpdate];
  const pages: ChatPage[] = [];
  let length = 0;
  for (const chat of await chatsOfStream(sql, account, stream)) {
    const page = await readPage(sql, chat, { account });
    pages.push(page);
    for (const { randomId, id } of page.messages) if (randomId) confirm({ randomId, result: { id } });
    if (stream === 'account') length += JSON.stringify(page).length;
    if (length > MAX_SNAPSHOT_LENGTH) break;
  }
  return pages;
}

async function chatsOfStream(sql: Sql, account: string, stream: string): Promise<string[]> {
  const channel = channelOf(stream);
  // The app may have channels of its own that are not chats.
  if (channel !== undefined) return (await isChatMember(sql, channel, account)) ? [channel] : [];
  const rows = await sql.all<{ chat: string }>(
    `SELECT chat FROM tabpost_chat_members AS member WHERE account = ? AND substr(chat, 1, 7) = 'direct:'
     ORDER BY COALESCE((SELECT sent_at FROM tabpost_messages WHERE chat = member.chat ORDER BY position DESC LIMIT 1), 0)
     DESC LIMIT ${MAX_SNAPSHOT_CHATS}`,
    [account],
  );
  return rows.map((row) => row.chat);
}
