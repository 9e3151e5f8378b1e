import type { StoredMessage } from '../../chat/protocol.ts';
import type { Json } from '../../protocol/json.ts';
import type { SentFile } from '../../protocol/wire.ts';
import type { Awaitable, SendContext } from '../types.ts';

export type ChatContext = SendContext & { readonly chat: string };

export interface ChatOptions {
  /** Sees the body of each send and edit from a member. Throw `RejectError` or `RetryError` to refuse it. */
  checkBody?(body: Json, context: ChatContext): Awaitable<void>;
  /**
   * Whether this account uploaded the file, and it is still there. `false` has the client upload it again. Posting a
   * file lets the chat read it, so never accept another account's media. Without this hook, files are refused.
   */
  checkFile?(file: SentFile, context: ChatContext): Awaitable<boolean>;
  /** Whether an account's first message may create its direct chat with `other`. No by default. */
  canStartDirect?(other: string, context: ChatContext): Awaitable<boolean>;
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
