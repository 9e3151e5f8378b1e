/** An account's chat list. It is read in short statements, since on SQLite each one holds the event loop. */

import { MAX_PREVIEW_LENGTH, MAX_UNREAD } from '../../chat/content.ts';
import type { ChatSummary } from '../../chat/protocol.ts';
import { type Sql, selectForPairs } from '../api.ts';
import { toChatInfo } from './ids.ts';
import { MESSAGES_WITH_REACTIONS, type MessageRow, toMessage } from './rows.ts';

const CHATS_PER_STATEMENT = 200;
const MAX_CHATS = 20_000;
/** Of all last messages in one answer. */
const MAX_PREVIEWS_LENGTH = 4 * 1024 * 1024;

export interface ListRequest {
  /** How many of the most recent chats to skip. */
  offset?: number;
  limit?: number;
}

interface ChatRow {
  id: string;
  name: string;
  read_position: number;
  unread: number;
  /** Of the last message. All 0 if there is none. */
  position: number;
  sent_at: number;
  size: number;
}

/** The account's chats, the most recently active first. */
export async function listChats(
  sql: Sql,
  account: string,
  request: ListRequest = {},
): Promise<ChatSummary[]> {
  const { offset = 0, limit = MAX_CHATS } = request;
  const all = (await readChats(sql, account)).sort((one, other) => other.sent_at - one.sent_at);
  const chats = all.slice(offset, offset + Math.min(limit, MAX_CHATS));
  const previews = await readPreviews(sql, chats);
  return chats.map(({ id, name, read_position, unread }) => {
    const preview = previews.get(id);
    return {
      ...toChatInfo(id, name),
      lastMessage: preview && toMessage(preview),
      readPosition: read_position,
      unread,
    };
  });
}

async function readChats(sql: Sql, account: string): Promise<ChatRow[]> {
  const chats: ChatRow[] = [];
  for (;;) {
    const rows = await sql.all<ChatRow>(
      `SELECT chats.id, chats.name, member.read_position, COALESCE(newest.position, 0) AS position,
         COALESCE(newest.sent_at, 0) AS sent_at, COALESCE(newest.size, 0) + COALESCE(reacted.size, 0) AS size,
         (SELECT COUNT(*) FROM (
            SELECT author FROM tabpost_messages WHERE chat = chats.id AND position > member.read_position AND size > 0
            ORDER BY position DESC LIMIT ${MAX_UNREAD}) AS later WHERE author <> member.account) AS unread
       FROM (SELECT * FROM tabpost_chat_members WHERE account = ? AND chat > ?
             ORDER BY chat LIMIT ${CHATS_PER_STATEMENT}) AS member
       JOIN tabpost_chats AS chats ON chats.id = member.chat
       LEFT JOIN tabpost_messages AS newest ON newest.chat = chats.id AND newest.position =
         (SELECT position FROM tabpost_messages WHERE chat = chats.id AND size > 0 ORDER BY position DESC LIMIT 1)
       LEFT JOIN tabpost_reactions AS reacted ON reacted.chat = newest.chat AND reacted.position = newest.position
       ORDER BY member.chat`,
      [account, chats.at(-1)?.id ?? ''],
    );
    chats.push(...rows);
    if (rows.length < CHATS_PER_STATEMENT) return chats;
  }
}

async function readPreviews(sql: Sql, chats: ChatRow[]): Promise<Map<string, MessageRow>> {
  let length = 0;
  const fitting = chats.filter(({ size }) => {
    if (size === 0 || size > MAX_PREVIEW_LENGTH) return false;
    length += size;
    return length <= MAX_PREVIEWS_LENGTH;
  });
  const rows = await selectForPairs<MessageRow & { chat: string }>(
    sql,
    `SELECT chat, message, reactions FROM wanted CROSS JOIN ${MESSAGES_WITH_REACTIONS}
     WHERE chat = wanted.a AND position = CAST(wanted.b AS BIGINT)`,
    fitting.map(({ id, position }) => [id, String(position)]),
  );
  return new Map(rows.map((row) => [row.chat, row]));
}
