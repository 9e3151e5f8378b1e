export type { ChatState } from '../bindings/chat.ts';
export type { ChatListState, DraftState, QuoteState } from '../bindings/chat-features.ts';
export type { ViewState } from '../bindings/view.ts';
export * from './chat-hooks.ts';
export * from './hooks.ts';
export { useClient } from './use-client.ts';
export type { Current } from './use-source.ts';
