/** The sources of `tabpost/chat`. A bundle has only those whose hooks it imports. */
import { textOf } from '../chat/content.ts';
import {
  type ChatDraft,
  type ChatList,
  chatList,
  type DraftList,
  draftList,
  draftOf,
  type Incoming,
  onIncoming,
  type Quote,
  quoteOf,
  streamedText,
  type TextSource,
  watchChat,
} from '../chat/index.ts';
import type { Client, Declared, Message, Schema } from '../client/index.ts';
import { effect, fieldOf, fieldsOf, NONE, type Source } from './source.ts';

type Body<S extends Schema> = Declared<S, 'body'>;
type ShownList<Body> = Pick<ChatList<Body>, 'chats' | 'status' | 'hasMore'>;
type ShownDraft = Pick<ChatDraft, 'text' | 'files' | 'loaded' | 'isEmpty'> & Reply;

export type Drafts = DraftList['drafts'];
export type Reply = Pick<Message, 'replyTo' | 'replyToKey'>;
export type QuoteState<Body> = Pick<Quote<Body>, 'status' | 'message'>;
export type IncomingListener<S extends Schema> = (incoming: Incoming<Body<S>>) => void;

export interface ChatListState<Body> extends ShownList<Body> {
  /** For `loadMore()`. Absent only while the client is. */
  readonly list: ChatList<Body> | undefined;
}

export interface DraftState<Body> extends ShownDraft {
  /** To change it and to send it. Absent only while the client or the chat's id is. */
  readonly draft: ChatDraft<Body> | undefined;
}

export function chatListSource<S extends Schema>(
  client: Client<S> | undefined,
): Source<ChatListState<Body<S>>> {
  const list = client && chatList(client);
  const blank: ShownList<Body<S>> = { chats: NONE, status: 'opening', hasMore: false };
  return fieldsOf(list, blank, { list });
}

export function draftSource<S extends Schema>(
  client: Client<S> | undefined,
  chat: string | undefined,
): Source<DraftState<Body<S>>> {
  const draft = client && chat !== undefined ? draftOf(client, chat) : undefined;
  const blank: ShownDraft = {
    text: '',
    files: NONE,
    replyTo: undefined,
    replyToKey: undefined,
    loaded: false,
    isEmpty: true,
  };
  return fieldsOf(draft, blank, { draft });
}

export function draftsSource<S extends Schema>(client: Client<S> | undefined): Source<Drafts> {
  return fieldOf<'drafts', Drafts>(client && draftList(client), 'drafts', new Map());
}

export function streamedTextSource<S extends Schema>(
  client: Client<S> | undefined,
  chat: string,
  message: TextSource | undefined,
): Source<string> {
  return fieldOf(client && message && streamedText(client, chat, message), 'text', textOf(message?.body));
}

/** It takes a reply's two fields, because a draft stays the same object while they change. */
export function quoteSource<S extends Schema>(
  client: Client<S> | undefined,
  chat: string,
  replyTo: Reply['replyTo'],
  replyToKey: Reply['replyToKey'],
): Source<QuoteState<Body<S>>> {
  const status = (replyTo ?? replyToKey) === undefined ? 'none' : 'loading';
  const blank: QuoteState<Body<S>> = { status, message: undefined };
  return fieldsOf(client && quoteOf(client, chat, { replyTo, replyToKey }), blank, {});
}

export function incomingSource<S extends Schema>(
  client: Client<S> | undefined,
  listener: IncomingListener<S>,
): Source<undefined> {
  return effect(() => client && onIncoming(client, listener));
}

export function watchSource<S extends Schema>(
  client: Client<S> | undefined,
  chat: string | undefined,
): Source<undefined> {
  return effect(() => (client && chat !== undefined ? watchChat(client, chat) : undefined));
}
