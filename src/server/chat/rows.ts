import type { StoredMessage } from '../../chat/protocol.ts';

export const MESSAGES_WITH_REACTIONS =
  'tabpost_messages AS posted LEFT JOIN tabpost_reactions AS reacted USING (chat, position)';

export interface MessageRow {
  message: string;
  reactions: string | null;
}

export function toMessage(row: MessageRow): StoredMessage {
  const message: StoredMessage = JSON.parse(row.message);
  if (row.reactions !== null && row.reactions !== '[]') message.reactions = JSON.parse(row.reactions);
  return message;
}
