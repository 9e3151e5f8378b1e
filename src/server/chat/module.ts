import type { ChatPage, ChatSummary, StoredMessage } from '../../chat/protocol.ts';
import { isCount, isName, isObject, type Json } from '../../protocol/json.ts';
import {
  type Handler,
  type Module,
  type ReadContext,
  RejectError,
  type SignalContext,
  type Sql,
  type Transaction,
} from '../api.ts';
import { chatLock, checkName, directMembers, mediaKey, targetsOf } from './ids.ts';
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
import { addMessage, type NewMessage } from './messages.ts';
import { chatMigrations } from './migrations.ts';
import { chatOperations } from './operations.ts';
import { type PageRequest, readPage, readSnapshot } from './pages.ts';
import type { ChatOptions } from './types.ts';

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
  history(sql: Sql, id: string, request?: PageRequest): Promise<ChatPage>;
  listChats(sql: Sql, account: string, request?: ListRequest): Promise<ChatSummary[]>;
  listMembers(sql: Sql, id: string): Promise<string[]>;
  /** Whether the account is in a chat where a message that is not deleted has this file. */
  canReadMedia(sql: Sql, account: string, media: Json): Promise<boolean>;
}

export function createChatModule(options: ChatOptions = {}): ChatModule {
  return {
    name: 'tabpost-chat',
    migrations: chatMigrations,
    operations: chatOperations(options),
    queries: {
      'chat.history': historyQuery,
      'chats.list': listQuery,
    },
    signals: { 'chat.typing': typingSignal },
    snapshot: readSnapshot,
    onLeave: followLeave,
    createChannel,
    renameChannel,
    join,
    leave,
    openDirect,
    post,
    history: readPage,
    listChats,
    listMembers,
    canReadMedia,
  };
}

const historyQuery: Handler<ReadContext, { chat: string; before?: number; limit?: number }> = {
  allow({ sql, account }, params) {
    const isValid =
      isObject(params) &&
      isName(params.chat) &&
      [params.before, params.limit].every((n) => n === undefined || isCount(n));
    if (!isValid)
      throw new RejectError('invalid-params', 'chat.history takes a chat, and before and limit as numbers.');
    // A direct chat that has not begun is empty, not forbidden.
    return directMembers(params.chat).includes(account) || isChatMember(sql, params.chat, account);
  },
  run: ({ sql, account }, { chat, before, limit }) => readPage(sql, chat, { account, before, limit }),
};

const listQuery: Handler<ReadContext> = {
  allow: () => true,
  run({ sql, account }, params) {
    const { offset, limit } = isObject(params) ? params : {};
    if ((offset !== undefined && !isCount(offset)) || (limit !== undefined && !isCount(limit)))
      throw new RejectError('invalid-params', 'chats.list takes offset and limit as numbers.');
    return listChats(sql, account, { offset, limit });
  },
};

const typingSignal: Handler<SignalContext, { chat: string }> = {
  allow: ({ sql, account }, { chat }) => isName(chat) && isChatMember(sql, chat, account),
  run({ account, signal }, { chat }) {
    for (const target of targetsOf(chat)) {
      signal(target, { type: 'chat.typing', chat, user: account }, { except: account });
    }
  },
};

async function post(tx: Transaction, id: string, message: NewMessage): Promise<StoredMessage> {
  checkName(message.from, 'from');
  await tx.lock(chatLock(checkName(id, "A chat's id")));
  const found = await tx.sql.all('SELECT 1 FROM tabpost_chats WHERE id = ?', [id]);
  if (found.length === 0) throw new RejectError('not-found', `There is no chat "${id}".`);
  return addMessage(tx, id, message);
}

async function canReadMedia(sql: Sql, account: string, media: Json): Promise<boolean> {
  const rows = await sql.all(
    `SELECT 1 FROM tabpost_chat_media AS posted JOIN tabpost_chat_members AS member ON member.chat = posted.chat
     WHERE posted.media = ? AND member.account = ? LIMIT 1`,
    [mediaKey(media), account],
  );
  return rows.length > 0;
}
