import type { Chat, Client, Declared, Schema } from '../client/index.ts';
import { useStore } from './use-store.ts';

/** What a chat shows, as of this render. Read these rather than the fields of `chat`, which is there to act on. */
export interface ChatState<Body> extends Pick<Chat<Body>, 'messages' | 'loaded' | 'hasOlder' | 'reads'> {
  chat: Chat<Body> | undefined;
}

const NO_MESSAGES: readonly never[] = [];
const NO_READS: ReadonlyMap<string, number> = new Map();

/** Follows one chat. `chat` is absent only while `client` is. */
export function useChat<S extends Schema>(
  client: Client<S>,
  id: string,
): ChatState<Declared<S, 'body'>> & { chat: Chat<Declared<S, 'body'>> };
export function useChat<S extends Schema>(
  client: Client<S> | undefined,
  id: string,
): ChatState<Declared<S, 'body'>>;
export function useChat(client: Client | undefined, id: string): ChatState<unknown> {
  const chat = client?.chat(id);
  return {
    chat,
    messages: useStore(chat?.subscribe, () => chat?.messages, NO_MESSAGES),
    loaded: useStore(chat?.subscribe, () => chat?.loaded, false),
    hasOlder: useStore(chat?.subscribe, () => chat?.hasOlder, true),
    reads: useStore(chat?.subscribe, () => chat?.reads, NO_READS),
  };
}
