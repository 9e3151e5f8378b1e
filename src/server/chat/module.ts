import type { ChatPage, ChatSummary, MessageId, StoredMessage } from '../../chat/protocol.ts';
import { TabpostError } from '../../protocol/errors.ts';
import { isName, type Json } from '../../protocol/json.ts';
import {
  type Handler,
  type Module,
  RejectError,
  type SignalContext,
  type Sql,
  type Transaction,
} from '../api.ts';
import { chatLock, checkName, mediaKey, targetsOf } from './ids.ts';
import { type ListRequest, listChats } from './list.ts';
import {
  createChannel,
  followLeave,
  isChatMember,
  join,
  leave,
  listMembers,
  openDirect,
  renameChannel,
} from './membership.ts';
import {
  addMessage,
  editMessage,
  findMessage,
  messageNotFound,
  type NewMessage,
  removeMessage,
} from './messages.ts';
import { chatMigrations } from './migrations.ts';
import { chatOperations } from './operations.ts';
import { type PageRequest, readPage, readSnapshot } from './pages.ts';
import { chatQueries } from './queries.ts';
import { type NewStreamedMessage, StreamedMessages } from './streaming.ts';
import type { ChatOptions } from './types.ts';
import type { Generate } from './writer.ts';

/** The server's half of `client.chat()`. Its methods act with the app's authority, and check nobody's rights. */
export interface ChatModule extends Module {
  /** False if it exists already. */
  createChannel(tx: Transaction, id: string, options?: { name?: string }): Promise<boolean>;
  renameChannel(tx: Transaction, id: string, name: string): Promise<void>;
  /** False if the account was a member already. */
  join(tx: Transaction, id: string, account: string): Promise<boolean>;
  /** False if the account was not a member. */
  leave(tx: Transaction, id: string, account: string): Promise<boolean>;
  /** Creates the two accounts' direct chat unless it exists, and returns its id. */
  openDirect(tx: Transaction, one: string, other: string): Promise<string>;
  /** Posts from the server, say for a bot. */
  post(tx: Transaction, id: string, message: NewMessage): Promise<StoredMessage>;
  /** Replaces the body of anyone's message. */
  edit(tx: Transaction, id: string, messageId: MessageId, body: Json): Promise<void>;
  /** Deletes anyone's message. False if it was deleted already. */
  delete(tx: Transaction, id: string, messageId: MessageId): Promise<boolean>;
  /**
   * Posts a message that grows by what `generate` yields. That runs once, after the commit. Its `signal` aborts when
   * the message is stopped, edited or deleted, and when the server closes.
   */
  stream(
    tx: Transaction,
    id: string,
    message: NewStreamedMessage,
    generate: Generate,
  ): Promise<StoredMessage>;
  /** Resolves once this process streams no message. A host that freezes it after a response must wait for this. */
  idle(): Promise<void>;
  history(sql: Sql, id: string, request?: PageRequest): Promise<ChatPage>;
  listChats(sql: Sql, account: string, request?: ListRequest): Promise<ChatSummary[]>;
  listMembers(sql: Sql, id: string): Promise<string[]>;
  /** Whether the account is in a chat where a message that is not deleted has this file. */
  canReadMedia(sql: Sql, account: string, media: Json): Promise<boolean>;
}

export function createChatModule(options: ChatOptions = {}): ChatModule {
  const streamed = new StreamedMessages();
  return {
    name: 'tabpost-chat',
    migrations: chatMigrations,
    operations: chatOperations(options),
    queries: chatQueries(streamed),
    signals: { 'chat.typing': typingSignal },
    snapshot: readSnapshot,
    start: (host) => streamed.watch(host),
    onLeave: followLeave,
    createChannel,
    renameChannel,
    join,
    leave,
    openDirect,
    post,
    edit,
    delete: remove,
    async stream(tx, id, message, generate) {
      checkName(message.from, 'from');
      await lockChat(tx, id);
      return streamed.begin(tx, id, message, generate);
    },
    idle: () => streamed.idle(),
    history: readPage,
    listChats,
    listMembers,
    canReadMedia,
  };
}

const typingSignal: Handler<SignalContext, { chat: string }> = {
  allow: ({ sql, account }, { chat }) => isName(chat) && isChatMember(sql, chat, account),
  run({ account, signal }, { chat }) {
    for (const target of targetsOf(chat)) {
      signal(target, { type: 'chat.typing', chat, user: account }, { except: account });
    }
  },
};

async function lockChat(tx: Transaction, id: string): Promise<void> {
  await tx.lock(chatLock(checkName(id, "A chat's id")));
  const found = await tx.sql.all('SELECT 1 FROM tabpost_chats WHERE id = ?', [id]);
  if (found.length === 0) throw new RejectError('not-found', `There is no chat "${id}".`);
}

async function post(tx: Transaction, id: string, message: NewMessage): Promise<StoredMessage> {
  checkName(message.from, 'from');
  await lockChat(tx, id);
  return addMessage(tx, id, message);
}

async function edit(tx: Transaction, id: string, messageId: MessageId, body: Json): Promise<void> {
  if (body === undefined) throw new TabpostError('invalid-payload', 'An edit needs a body.');
  await lockChat(tx, id);
  const message = await findMessage(tx.sql, id, messageId);
  if (!message) throw messageNotFound();
  await editMessage(tx, id, message, body);
}

async function remove(tx: Transaction, id: string, messageId: MessageId): Promise<boolean> {
  await lockChat(tx, id);
  const message = await findMessage(tx.sql, id, messageId);
  if (message) await removeMessage(tx, id, message);
  return message !== undefined;
}

async function canReadMedia(sql: Sql, account: string, media: Json): Promise<boolean> {
  const rows = await sql.all(
    `SELECT 1 FROM tabpost_chat_media AS posted JOIN tabpost_chat_members AS member ON member.chat = posted.chat
     WHERE posted.media = ? AND member.account = ? LIMIT 1`,
    [mediaKey(media), account],
  );
  return rows.length > 0;
}
