export type { Chat, ChatSendOptions } from '../chat/chat.ts';
export { type Client, type ConnectOptions, connect } from '../chat/client.ts';
export type { Message } from '../chat/messages.ts';
export {
  type ChatOperation,
  type ChatPage,
  type ChatSchema,
  type ChatUpdate,
  directChatId,
  type MessageId,
  type Reaction,
} from '../chat/protocol.ts';
export { defineList, type ListOptions, type ListTypes } from '../core/define-list.ts';
export { defineView } from '../core/define-view.ts';
export type { EntryFile } from '../core/entry.ts';
export type { LocalValue } from '../core/local-value.ts';
export type { OutboxEntry, SendState } from '../core/outbox-entry.ts';
export type { Parent } from '../core/parents.ts';
export type {
  EntryOf,
  LoadContext,
  Loaded,
  OperationOf,
  Origin,
  ValueOf,
  ViewDefinition,
  ViewKey,
  ViewOptions,
  ViewTypes,
} from '../core/view.ts';
export { type Failure, TabpostError } from '../protocol/errors.ts';
export type { Json } from '../protocol/json.ts';
export type { Declared, Schema } from '../protocol/schema.ts';
export type { Update } from '../protocol/wire.ts';
export type { Status } from '../worker/api.ts';
export type { Cancellation, SendHandle, Settled } from './handle.ts';
export type { Local } from './local.ts';
export type { Outbox, SendOptions } from './outbox.ts';
export type { ViewStatus } from './replica.ts';
export type { UpdateEvent } from './subscriptions.ts';
export type { OpenOptions, View } from './view.ts';
