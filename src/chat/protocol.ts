/** The operations and updates that `client.chat()` and the server's chat module agree on. */
import { isObject, type Json } from '../protocol/json.ts';
import type { SentFile } from '../protocol/wire.ts';

export type MessageId = string | number;

export interface StoredMessage<Body = Json> {
  id: MessageId;
  /** Orders a chat's messages. It rises, and may skip. */
  position: number;
  from: string;
  /** The server's clock, in ms since 1970. */
  sentAt: number;
  body: Body;
  files?: SentFile[];
  replyTo?: MessageId;
  editedAt?: number;
  reactions?: Reaction[];
  /** In a page, on the reader's own messages. A live update carries it on the update instead. */
  randomId?: string;
}

export interface Reaction {
  emoji: string;
  users: string[];
}

/** `id` and `replyTo` are filled in by the worker when they name a message that was still unconfirmed. */
export type ChatOperation<Body = Json> = { chat: string } & (
  | { type: 'chat.send'; body: Body; replyTo?: MessageId }
  | { type: 'chat.edit'; id?: MessageId; body: Body }
  | { type: 'chat.delete'; id?: MessageId }
  | { type: 'chat.react'; id?: MessageId; emoji: string; on: boolean }
  | { type: 'chat.read'; position: number }
);

/** A run of consecutive messages, oldest first: the answer to `chat.history`, and an item of a snapshot. */
export interface ChatPage<Body = Json> {
  type: 'chat.page';
  chat: string;
  /** The stream that carries this chat's updates to the reader. */
  stream: string;
  /** The position that was asked for. Absent on the newest page. */
  before?: number;
  messages: StoredMessage<Body>[];
  /** Whether older messages exist. */
  more: boolean;
  /** How far each user has read, as `[user, position]`. */
  reads?: [string, number][];
}

/** Applying a run of these again, in order, gives the same state. Pages rely on that. */
export type ChatUpdate<Body = Json> =
  | ChatPage<Body>
  | ({ chat: string } & (
      | { type: 'chat.message'; message: StoredMessage<Body> }
      | { type: 'chat.edit'; id: MessageId; body: Body; editedAt: number }
      | { type: 'chat.delete'; id: MessageId }
      | { type: 'chat.react'; id: MessageId; user: string; emoji: string; on: boolean }
      | { type: 'chat.read'; user: string; position: number }
    ));

/** The chat that an operation or an update's data belongs to, if it is one of the kinds above. */
export function chatOf(data: unknown): string | undefined {
  const isChatData = isObject(data) && typeof data.type === 'string' && data.type.startsWith('chat.');
  return isChatData && typeof data.chat === 'string' ? data.chat : undefined;
}

/** The id of two accounts' direct chat. It is the same for both of them. */
export function directChatId(one: string, other: string): string {
  const names = [one, other].sort().map((account) => account.replace(/[%:]/g, encodeURIComponent));
  return `direct:${names.join(':')}`;
}
