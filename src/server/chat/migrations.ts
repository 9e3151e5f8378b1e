import type { ChatUpdate, StoredMessage } from '../../chat/protocol.ts';
import { isName, isObject } from '../../protocol/json.ts';
import { type Migration, type MigrationContext, RejectError } from '../api.ts';
import { subjectOf } from './ids.ts';
import { findMessage, retracted, saveMessage } from './messages.ts';
import { saveReactions } from './reactions.ts';
import { FIRST_TABLES, SECOND_TABLES, STREAMING_TABLES } from './schema.ts';

const MESSAGES_AT_ONCE = 50;

/** `tx.leave` used to take an account off a chat's stream, and leave it in the chat. */
const FINISH_LEAVES = `DELETE FROM tabpost_chat_members WHERE substr(chat, 1, 7) <> 'direct:' AND NOT EXISTS (
  SELECT 1 FROM tabpost_members
  WHERE account = tabpost_chat_members.account AND stream = 'channel:' || tabpost_chat_members.chat)`;

export const chatMigrations: Migration[] = [
  FIRST_TABLES,
  SECOND_TABLES,
  moveReactions,
  retractEarlierTexts,
  FINISH_LEAVES,
  STREAMING_TABLES,
];

async function moveReactions({ sql }: MigrationContext): Promise<void> {
  for (let after: [string, number] = ['', 0]; ; ) {
    const rows = await sql.all<{ chat: string; message: string }>(
      `SELECT chat, message FROM tabpost_messages WHERE (chat, position) > (?, ?) AND message LIKE '%"reactions":%'
       ORDER BY chat, position LIMIT ${MESSAGES_AT_ONCE}`,
      after,
    );
    if (rows.length === 0) return;
    for (const { chat, message: json } of rows) {
      const { reactions, ...message }: StoredMessage = JSON.parse(json);
      after = [chat, message.position];
      if (!reactions) continue;
      await saveReactions(sql, chat, message.id, reactions);
      await saveMessage(sql, chat, message);
    }
  }
}

/** Leaves the log as if each edit and delete in it had revised the updates before it. */
async function retractEarlierTexts({ sql, rewriteLog }: MigrationContext): Promise<void> {
  const latestEdits = new Set<string>();
  await rewriteLog(async (data, stream) => {
    if (!isObject(data) || !isName(data.chat)) return undefined;
    const update = data as ChatUpdate;
    if (update.type !== 'chat.message' && update.type !== 'chat.edit') return undefined;
    const { chat, type } = update;
    const id = type === 'chat.message' ? update.message?.id : update.id;
    let message: StoredMessage | undefined;
    try {
      message = await findMessage(sql, chat, id);
    } catch (error) {
      // An update of the app's own that only looks like a chat's.
      if (error instanceof RejectError) return undefined;
      throw error;
    }
    if (!message) return { data: retracted(chat, id) };
    const subject = subjectOf(chat, message.position, type);
    if (type === 'chat.message')
      return { subject, data: message.editedAt ? { type, chat, message } : undefined };
    const edited = `${stream} ${subject}`;
    if (latestEdits.has(edited)) return { data: retracted(chat, id) };
    latestEdits.add(edited);
    return { subject };
  });
}
