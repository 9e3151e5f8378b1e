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
import { type Current, type Input, read, toFields, useSource, watch } from './use-source.ts';

/** The worker needs `chatListView`. */
export function useChatList<S extends Schema>(
  client: Input<Client<S> | undefined>,
): ChatListState<Declared<S, 'body'>> {
  return toFields(useSource(chatListSource<S>, client));
}

export function useDraft<S extends Schema>(
  client: Input<Client<S> | undefined>,
  chat: Input<string | undefined>,
): DraftState<Declared<S, 'body'>> {
  return toFields(useSource(draftSource<S>, client, chat));
}

/** The drafts that are not empty, by chat. */
export function useDrafts<S extends Schema>(client: Input<Client<S> | undefined>): Current<Drafts> {
  return useSource(draftsSource<S>, client);
}

/** The text of any message or preview. It grows while the message streams. */
export function useStreamedText<S extends Schema>(
  client: Input<Client<S> | undefined>,
  chat: Input<string>,
  message: Input<TextSource | undefined>,
): Current<string> {
  return useSource(streamedTextSource<S>, client, chat, message);
}

/** What a message or a draft replies to. The worker needs `quotesView`. */
export function useQuote<S extends Schema>(
  client: Input<Client<S> | undefined>,
  chat: Input<string>,
  reply: Input<Reply | undefined>,
): QuoteState<Declared<S, 'body'>> {
  return toFields(
    useSource(
      quoteSource<S>,
      client,
      chat,
      () => read(reply)?.replyTo,
      () => read(reply)?.replyToKey,
    ),
  );
}

/** Hears of other people's messages, each in one tab of the browser. The worker needs the plugin `announcer`. */
export function useIncoming<S extends Schema>(
  client: Input<Client<S> | undefined>,
  listener: IncomingListener<S>,
): void {
  watch(useSource(incomingSource<S>, client, () => listener));
}

/** Says that this tab shows the chat. Give no id while it is out of sight. */
export function useWatchChat<S extends Schema>(
  client: Input<Client<S> | undefined>,
  chat: Input<string | undefined>,
): void {
  watch(useSource(watchSource<S>, client, chat));
}
