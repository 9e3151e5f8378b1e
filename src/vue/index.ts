import type { Chat, Message, Outbox, SendHandle, View, ViewTypes } from '../client/index.ts';

export type { ChatState } from '../bindings/chat.ts';
export type { ChatListState, DraftState, QuoteState } from '../bindings/chat-features.ts';
export type { ViewState } from '../bindings/view.ts';
export * from './chat-hooks.ts';
export * from './hooks.ts';
export { useClient } from './use-client.ts';
export type { Refs } from './use-source.ts';

declare module '@vue/reactivity' {
  /** These come out of `ref()` or a store with the types that they went in with. */
  interface RefUnwrapBailTypes {
    tabpost:
      | { readonly [Symbol.toStringTag]: 'Tabpost' }
      | Chat<unknown>
      | View<Required<ViewTypes>>
      | Outbox<unknown>
      | SendHandle<unknown>
      | Message<unknown>;
  }
}
