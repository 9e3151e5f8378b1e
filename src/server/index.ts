export type {
  ChatInfo,
  ChatListUpdate,
  ChatOperation,
  ChatPage,
  ChatSummary,
  ChatUpdate,
  MessageId,
  Progress,
  StoredMessage,
} from '../chat/protocol.ts';
export { directChatId, directMembers } from '../chat/protocol.ts';
export { TabpostError } from '../protocol/errors.ts';
export type { Json } from '../protocol/json.ts';
export type { Schema } from '../protocol/schema.ts';
export type { Cursor, Difference, Outcome, SentFile, Update } from '../protocol/wire.ts';
export { type ChatModule, createChatModule } from './chat/module.ts';
export type { ChatContext, ChatOptions } from './chat/types.ts';
export { RejectError, RetryError } from './errors.ts';
export type * from './handlers.ts';
export type { HandlerResponse, IdempotentResponse } from './idempotent/response.ts';
export type { IdempotentHandler, IdempotentRequest } from './idempotent/run.ts';
export type { AcceptOptions, ServerSocket, SocketHandle } from './socket/socket.ts';
export { type Sql, selectForPairs, type Table, type TableRow } from './sql/database.ts';
export { createSyncServer, type SyncServer } from './sync-server.ts';
export type * from './types.ts';
