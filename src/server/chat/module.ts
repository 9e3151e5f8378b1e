import type { ChatPage, StoredMessage } from '../../chat/protocol.ts';
import { isCount, isName, isObject, type Json } from '../../protocol/json.ts';
import { RejectError } from '../errors.ts';
import type { Sql } from '../sql/database.ts';
import { checkName } from '../streams/names.ts';
import type { Handler, Module, ReadContext, SignalContext, Transaction } from '../types.ts';
import type { Step } from '../write/step.ts';
import { chatLock, directMembers, mediaKey, targetsOf } from './ids.ts';
import {
  createChannel,
  isChatMember,
  join,
  leave,
  listMembers,
  openDirect,
  renameChannel,
} from './membership.ts';
import { addMessage, type NewMessage } from './messages.ts';
import { chatOperations } from './operations.ts';
import { listChats, type PageRequest, readPage, readSnapshot } from './pages.ts';
import { chatMigrations } from './schema.ts';
import { loadChat } from './state.ts';
import type { ChatOptions, ChatSummary } from './types.ts';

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
  listChats(sql: Sql, account: string): Promise<ChatSummary[]>;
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
      'chats.list': { allow: () => true, run: ({ sql, account }) => listChats(sql, account) },
    },
    signals: { 'chat.typing': typingSignal },
    snapshot: readSnapshot,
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

const typingSignal: Handler<SignalContext, { chat: string }> = {
  allow: ({ sql, account }, { chat }) => isName(chat) && isChatMember(sql, chat, account),
  run({ account, signal }, { chat }) {
    for (const target of targetsOf(chat)) {
      signal(target, { type: 'chat.typing', chat, user: account }, { except: account });
    }
  },
};

async function post(tx: Transaction, id: string, message: NewMessage): Promise<StoredMessage> {
  const step = tx as Step;
  checkName(message.from, 'from');
  await step.lock(chatLock(checkName(id, "A chat's id")));
  const found = await step.sql.all('SELECT 1 FROM tabpost_chats WHERE id = ?', [id]);
  if (found.length === 0) throw new RejectError('not-found', `There is no chat "${id}".`);
  return addMessage(step, await loadChat(step, id, message.from), message);
}

async function canReadMedia(sql: Sql, account: string, media: Json): Promise<boolean> {
  const rows = await sql.all(
    `SELECT 1 FROM tabpost_chat_media AS posted JOIN tabpost_chat_members AS member ON member.chat = posted.chat
     WHERE posted.media = ? AND member.account = ? LIMIT 1`,
    [mediaKey(media), account],
  );
  return rows.length > 0;
}
