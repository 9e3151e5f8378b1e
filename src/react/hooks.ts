import { type ChatState, chatSource } from '../bindings/chat.ts';
import { type Entries, outboxSource, statusSource } from '../bindings/client.ts';
import { type ViewState, viewSource } from '../bindings/view.ts';
import type {
  Chat,
  Client,
  Declared,
  Schema,
  Status,
  ViewDefinition,
  ViewKey,
  ViewTypes,
} from '../client/index.ts';
import { useSource } from './use-source.ts';

/** Keeps one key of a view open while the component is mounted. */
export function useView<S extends Schema, T extends ViewTypes>(
  client: Client<S> | undefined,
  definition: ViewDefinition<T>,
  key: ViewKey | undefined,
): ViewState<T> {
  return useSource(viewSource<S, T>, client, definition, key);
}

/** Keeps one chat open while the component is mounted. */
export function useChat<S extends Schema>(
  client: Client<S>,
  id: string,
): ChatState<Declared<S, 'body'>> & { chat: Chat<Declared<S, 'body'>> };
export function useChat<S extends Schema>(
  client: Client<S> | undefined,
  id: string | undefined,
): ChatState<Declared<S, 'body'>>;
export function useChat(client: Client | undefined, id: string | undefined): ChatState<unknown> {
  return useSource(chatSource, client, id);
}

export function useStatus<S extends Schema>(client: Client<S> | undefined): Status {
  return useSource(statusSource<S>, client);
}

/** The entries of all tabs, in sending order. For their number alone, the status's `waiting` costs less. */
export function useOutbox<S extends Schema>(client: Client<S> | undefined): Entries<S> {
  return useSource(outboxSource<S>, client);
}
