import { type ComputedRef, toValue } from 'vue';
import {
  type ChatListState,
  chatListSource,
  type DraftState,
  type Drafts,
  draftSource,
  draftsSource,
  type IncomingListener,
  incomingSource,
  type QuoteState,
  quoteSource,
  type Reply,
  streamedTextSource,
  watchSource,
} from '../bindings/chat-features.ts';
import type { TextSource } from '../chat/index.ts';
import type { Client, Declared, Schema } from '../client/index.ts';
import { type Input, type Refs, toFieldRefs, useSource } from './use-source.ts';

/** The worker needs `chatListView`. */
export function useChatList<S extends Schema>(
  client: Input<Client<S> | undefined>,
): Refs<ChatListState<Declared<S, 'body'>>> {
  return toFieldRefs(useSource(chatListSource<S>, client));
}

export function useDraft<S extends Schema>(
  client: Input<Client<S> | undefined>,
  chat: Input<string | undefined>,
): Refs<DraftState<Declared<S, 'body'>>> {
  return toFieldRefs(useSource(draftSource<S>, client, chat));
}

/** The drafts that are not empty, by chat. */
export function useDrafts<S extends Schema>(client: Input<Client<S> | undefined>): ComputedRef<Drafts> {
  return useSource(draftsSource<S>, client);
}

/** The text of any message or preview. It grows while the message streams. */
export function useStreamedText<S extends Schema>(
  client: Input<Client<S> | undefined>,
  chat: Input<string>,
  message: Input<TextSource | undefined>,
): ComputedRef<string> {
  return useSource(streamedTextSource<S>, client, chat, message);
}

/** What a message or a draft replies to. The worker needs `quotesView`. */
export function useQuote<S extends Schema>(
  client: Input<Client<S> | undefined>,
  chat: Input<string>,
  reply: Input<Reply | undefined>,
): Refs<QuoteState<Declared<S, 'body'>>> {
  return toFieldRefs(
    useSource(
      quoteSource<S>,
      client,
      chat,
      () => toValue(reply)?.replyTo,
      () => toValue(reply)?.replyToKey,
    ),
  );
}

/** Hears of other people's messages, each in one tab of the browser. The worker needs the plugin `announcer`. */
export function useIncoming<S extends Schema>(
  client: Input<Client<S> | undefined>,
  listener: IncomingListener<S>,
): void {
  useSource(incomingSource<S>, client, () => listener);
}

/** Says that this tab shows the chat. Give no id while it is out of sight. */
export function useWatchChat<S extends Schema>(
  client: Input<Client<S> | undefined>,
  chat: Input<string | undefined>,
): void {
  useSource(watchSource<S>, client, chat);
}
