import type { ComputedRef } from 'vue';
import { type ChatState, chatSource } from '../bindings/chat.ts';
import { type Entries, outboxSource, statusSource } from '../bindings/client.ts';
import { type ViewState, viewSource } from '../bindings/view.ts';
import type {
  Client,
  Declared,
  Schema,
  Status,
  ViewDefinition,
  ViewKey,
  ViewTypes,
} from '../client/index.ts';
import { type Input, type Refs, toFieldRefs, useSource } from './use-source.ts';

/** Keeps one key of a view open until the component or the effect scope ends. */
export function useView<S extends Schema, T extends ViewTypes>(
  client: Input<Client<S> | undefined>,
  definition: ViewDefinition<T>,
  key: Input<ViewKey | undefined>,
): Refs<ViewState<T>> {
  return toFieldRefs(useSource(viewSource<S, T>, client, definition, key));
}

/** Keeps one chat open until the component or the effect scope ends. */
export function useChat<S extends Schema>(
  client: Input<Client<S> | undefined>,
  id: Input<string | undefined>,
): Refs<ChatState<Declared<S, 'body'>>> {
  return toFieldRefs(useSource(chatSource<S>, client, id));
}

export function useStatus<S extends Schema>(client: Input<Client<S> | undefined>): ComputedRef<Status> {
  return useSource(statusSource<S>, client);
}

/** The entries of all tabs, in sending order. For their number alone, the status's `waiting` costs less. */
export function useOutbox<S extends Schema>(client: Input<Client<S> | undefined>): ComputedRef<Entries<S>> {
  return useSource(outboxSource<S>, client);
}
