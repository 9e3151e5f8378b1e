import { useCallback } from 'react';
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
import type { ChatDraft, ChatList, TextSource } from '../chat/index.ts';
import type { Client, Declared, Schema } from '../client/index.ts';
import { useLatest } from './use-latest.ts';
import { useSource } from './use-source.ts';

/** The worker needs `chatListView`. */
export function useChatList<S extends Schema>(
  client: Client<S>,
): ChatListState<Declared<S, 'body'>> & { list: ChatList<Declared<S, 'body'>> };
export function useChatList<S extends Schema>(
  client: Client<S> | undefined,
): ChatListState<Declared<S, 'body'>>;
export function useChatList(client: Client | undefined): ChatListState<unknown> {
  return useSource(chatListSource, client);
}

export function useDraft<S extends Schema>(
  client: Client<S>,
  chat: string,
): DraftState<Declared<S, 'body'>> & { draft: ChatDraft<Declared<S, 'body'>> };
export function useDraft<S extends Schema>(
  client: Client<S> | undefined,
  chat: string | undefined,
): DraftState<Declared<S, 'body'>>;
export function useDraft(client: Client | undefined, chat: string | undefined): DraftState<unknown> {
  return useSource(draftSource, client, chat);
}

/** The drafts that are not empty, by chat. */
export function useDrafts<S extends Schema>(client: Client<S> | undefined): Drafts {
  return useSource(draftsSource<S>, client);
}

/** The text of any message or preview. It grows while the message streams. */
export function useStreamedText<S extends Schema>(
  client: Client<S> | undefined,
  chat: string,
  message: TextSource | undefined,
): string {
  return useSource(streamedTextSource<S>, client, chat, message);
}

/** What a message or a draft replies to. The worker needs `quotesView`. */
export function useQuote<S extends Schema>(
  client: Client<S> | undefined,
  chat: string,
  reply: Reply | undefined,
): QuoteState<Declared<S, 'body'>> {
  return useSource(quoteSource<S>, client, chat, reply?.replyTo, reply?.replyToKey);
}

/** Hears of other people's messages, each in one tab of the browser. The worker needs the plugin `announcer`. */
export function useIncoming<S extends Schema>(
  client: Client<S> | undefined,
  listener: IncomingListener<S>,
): void {
  const latest = useLatest(listener);
  useSource(
    incomingSource<S>,
    client,
    useCallback<IncomingListener<S>>((incoming) => latest.current(incoming), [latest]),
  );
}

/** Says that this tab shows the chat. Give no id while it is out of sight. */
export function useWatchChat<S extends Schema>(
  client: Client<S> | undefined,
  chat: string | undefined,
): void {
  useSource(watchSource<S>, client, chat);
}
