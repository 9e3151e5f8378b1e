/** The operations and updates that `client.chat()` and the server's chat module agree on. */
import { CHANNEL } from '../protocol/channels.ts';
import { isObject, type Json } from '../protocol/json.ts';
import type { SentFile } from '../protocol/wire.ts';

export type MessageId = string | number;

/** Of a message whose text the server generates. It is `broken` if that ended by a fault. */
export type Progress = 'streaming' | 'finished' | 'stopped' | 'broken';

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
  progress?: Progress;
  /** In a page, on the reader's own messages. A live update carries it on the update instead. */
  randomId?: string;
}

export interface Reaction {
  emoji: string;
  users: string[];
}

/** From a backend that has no positions, a message comes without one. Messages are then in the order they came in. */
export type IncomingMessage<Body = Json> = Omit<StoredMessage<Body>, 'position'> & { position?: number };

/** `id` and `replyTo` are filled in by the worker when they name a message that was still unconfirmed. */
export type ChatOperation<Body = Json> = { chat: string } & (
  | { type: 'chat.send'; body: Body; replyTo?: MessageId }
  | { type: 'chat.edit'; id?: MessageId; body: Body }
  | { type: 'chat.delete'; id?: MessageId }
  | { type: 'chat.stop'; id?: MessageId }
  | { type: 'chat.react'; id?: MessageId; emoji: string; on: boolean }
  | { type: 'chat.read'; position: number; id?: MessageId }
);

/** A run of consecutive messages, oldest first: the answer to `chat.history`, and an item of a snapshot. */
export interface ChatPage<Body = Json, Message = StoredMessage<Body>> {
  type: 'chat.page';
  chat: string;
  /** The stream that carries this chat's updates to the reader. */
  stream?: string;
  /** What was asked for. Absent on the newest page. */
  before?: number | string;
  /** From a backend that pages by token: the `before` of the page that precedes this one. */
  older?: string;
  messages: Message[];
  /** Whether older messages exist. */
  more: boolean;
  /** How far each user has read, as `[user, position]`. */
  reads?: [string, number][];
}

/** Applying a run of these again, in order, gives the same state. Pages rely on that. */
export type ChatUpdate<Body = Json> =
  | ChatPage<Body, IncomingMessage<Body>>
  | ({ chat: string } & (
      | { type: 'chat.message'; message: IncomingMessage<Body> }
      | { type: 'chat.edit'; id: MessageId; body: Body; editedAt?: number; progress?: Progress }
      | { type: 'chat.delete'; id: MessageId; position?: number }
      | { type: 'chat.react'; id: MessageId; user: string; emoji: string; on: boolean }
      | { type: 'chat.read'; user: string; position?: number; id?: MessageId }
    ));

/** The declaration for a transport that carries chat to a backend other than `tabpost/server`. */
export interface ChatSchema<Body = Json> {
  body: Body;
  operation: ChatOperation<Body>;
  update: ChatUpdate<Body>;
  queries: {
    'chat.history': {
      params: { chat: string; before?: number | string; limit: number };
      result: Pick<ChatPage<Body, IncomingMessage<Body>>, 'messages' | 'more' | 'older' | 'reads'>;
    };
  };
}

export type ChatInfo =
  { id: string; kind: 'channel'; name: string } | { id: string; kind: 'direct'; members: string[] };

export type ChatSummary = ChatInfo & {
  /** Absent if there is none, or it is over 16 kB. */
  lastMessage?: StoredMessage;
  readPosition: number;
  /** Other people's messages after `readPosition`, among the newest 100. */
  unread: number;
};

/** The data of updates on `seq`. `chats.list` is its snapshot. */
export type ChatListUpdate =
  | { type: 'chats.list'; chats: ChatSummary[] }
  | { type: 'chats.joined'; chat: ChatInfo }
  | { type: 'chats.renamed'; chat: ChatInfo }
  | { type: 'chats.left'; id: string };

/** Stands in the log for an update whose text is gone. A later update says what became of the message. */
export type Retracted = { type: 'chats.retracted'; chat: string; id: MessageId };

/** What the chat list and a quote show of a message. One whose body is over 16 kB has only the first four fields. */
export type Preview<Body = Json> = Pick<
  StoredMessage<Body>,
  'id' | 'position' | 'from' | 'sentAt' | 'files' | 'editedAt' | 'progress'
> & { body?: Body };

/** One chat in the answer to `chats.page`: all that a client needs to follow it from updates alone. */
export interface ChatRow {
  chat: ChatInfo;
  /** The highest position so far, even if its message is deleted. */
  head: number;
  /** The last two messages, oldest first. */
  recent: Preview[];
  readPosition: number;
  /** The positions of the newest 100 messages after `readPosition`, rising. The reader's own are negated. */
  later: number[];
}

/** A place in an account's chats, which are ordered by the time of their last message, and then by id. */
export type ListPlace = [sentAt: number, id: string];

export interface ChatRows {
  rows: ChatRow[];
  /** The `after` of the next page. Absent on the last. */
  next?: ListPlace;
}

/** A streamed message's text from the offset `at` on: a signal, and the answer to the query of the same name. */
export interface TextPiece {
  type: 'chat.text';
  chat: string;
  id: MessageId;
  at: number;
  text: string;
}

const TYPES = new Set<unknown>(
  ['message', 'page', 'send', 'edit', 'delete', 'react', 'read', 'stop'].map((kind) => `chat.${kind}`),
);

/** The chat that an operation or an update's data belongs to, if it is one of the kinds above. */
export function chatOf(data: unknown): string | undefined {
  return isObject(data) && TYPES.has(data.type) && typeof data.chat === 'string' ? data.chat : undefined;
}

/** The stream that carries a chat on `tabpost/server`. */
export function streamOfChat(chat: string): string {
  return chat.startsWith('direct:') ? 'account' : CHANNEL + chat;
}

/** The id of two accounts' direct chat. It is the same for both of them. */
export function directChatId(one: string, other: string): string {
  const names = [one, other].sort().map((account) => account.replace(/[%:]/g, encodeURIComponent));
  return `direct:${names.join(':')}`;
}

/** Empty unless `chat` is exactly what `directChatId` makes. A chat with oneself has one member. */
export function directMembers(chat: string): string[] {
  const [, one, other] = chat.split(':').map((name) => name.replace(/%25|%3A/g, decodeURIComponent));
  return one && other && directChatId(one, other) === chat ? [...new Set([one, other])] : [];
}
