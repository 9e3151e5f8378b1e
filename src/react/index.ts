export { type ChatState, useChat } from './use-chat.ts';
export { useClient } from './use-client.ts';
export { useOutbox } from './use-outbox.ts';
export { useStatus } from './use-status.ts';
export { useView, type ViewState } from './use-view.ts';
