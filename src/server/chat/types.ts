import type { StoredMessage } from '../../chat/protocol.ts';
import type { Json } from '../../protocol/json.ts';
import type { SentFile } from '../../protocol/wire.ts';
import type { Awaitable, SendContext } from '../api.ts';

export type ChatContext = SendContext & { readonly chat: string };

export interface ChatOptions {
  /** Sees the body of each send and edit from a member. Throw `RejectError` or `RetryError` to refuse it. */
  checkBody?(body: Json, context: ChatContext): Awaitable<void>;
  /**
   * Whether this account uploaded the file, and it is still there. `false` has the client upload it again. Posting a
   * file lets the chat read it, so never accept another account's media. Without this hook, files are refused.
   */
  checkFile?(file: SentFile, context: ChatContext): Awaitable<boolean>;
  /**
   * Runs in the transaction that posts a member's message, under the chat's lock. What it throws undoes the message. It
   * may run again for the same send, so do anything outside the database in `afterCommit`.
   */
  onMessage?(message: StoredMessage, context: ChatContext): Awaitable<unknown>;
  /** Whether an account's first message may create its direct chat with `other`. No by default. */
  canStartDirect?(other: string, context: ChatContext): Awaitable<boolean>;
}
