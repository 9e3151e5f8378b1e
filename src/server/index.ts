export type { ChatOperation, ChatPage, ChatUpdate, MessageId, StoredMessage } from '../chat/protocol.ts';
export { directChatId } from '../chat/protocol.ts';
export { TabpostError } from '../protocol/errors.ts';
export type { Json } from '../protocol/json.ts';
export type { Cursor, Difference, Outcome, SentFile, Update } from '../protocol/wire.ts';
export { type ChatModule, createChatModule } from './chat/module.ts';
export type { ChatInfo, ChatListUpdate, ChatOptions, ChatSummary } from './chat/types.ts';
export { RejectError, RetryError } from './errors.ts';
export type {
  HandlerResponse,
  IdempotentHandler,
  IdempotentRequest,
  IdempotentResponse,
} from './idempotent.ts';
export type { ServerSocket } from './socket/link.ts';
export type { SocketHandle } from './socket/upgrade.ts';
export type { Sql } from './sql/database.ts';
export { createSyncServer, type SyncServer } from './sync-server.ts';
export type * from './types.ts';
