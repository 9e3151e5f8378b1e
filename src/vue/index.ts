export type { ChatState } from '../bindings/chat.ts';
export type { ViewState } from '../bindings/view.ts';
export * from './hooks.ts';
export { useClient } from './use-client.ts';
export type { Refs } from './use-source.ts';

declare module 'vue' {
  /** Vue leaves a client as it is inside `ref()` or a store. This says so to its types. */
  interface RefUnwrapBailTypes {
    tabpost: { readonly [Symbol.toStringTag]: 'Tabpost' };
  }
}
