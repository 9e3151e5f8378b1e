import type { Chat, Client, Declared, Schema } from '../client/index.ts';
import { fieldsOf, NONE, type Source } from './source.ts';

type Shown<Body> = Pick<Chat<Body>, 'messages' | 'status' | 'loaded' | 'hasOlder' | 'reads'>;

/** What a chat shows. Render these rather than the fields of `chat`, which is there to act on. */
export interface ChatState<Body> extends Shown<Body> {
  /** Absent only while the client or the id is. */
  readonly chat: Chat<Body> | undefined;
}

export function chatSource<S extends Schema>(
  client: Client<S> | undefined,
  id: string | undefined,
): Source<ChatState<Declared<S, 'body'>>> {
  const chat = id === undefined ? undefined : client?.chat(id, { lazy: true });
  const blank: Shown<Declared<S, 'body'>> = {
    messages: NONE,
    status: 'opening',
    loaded: false,
    hasOlder: true,
    reads: new Map(),
  };
  return fieldsOf(chat, blank, { chat });
}
