export type { ChatState } from '../bindings/chat.ts';
export type { ViewState } from '../bindings/view.ts';
export * from './hooks.ts';
export { useClient } from './use-client.ts';
