import { BaseClient } from '../client/client.ts';
import type { ConnectOptions as BaseOptions } from '../client/options.ts';
import type { OpenOptions } from '../client/view.ts';
import type { ViewDefinition } from '../core/view.ts';
import type { Declared, Schema } from '../protocol/schema.ts';
import { type Chat, type ChatHost, LiveChat } from './chat.ts';
import { composeMessages } from './messages.ts';
import type { ChatListUpdate, ChatOperation, ChatUpdate } from './protocol.ts';
import { type ChatTypes, chatView } from './view.ts';

export interface ConnectOptions extends BaseOptions {
  /** How many messages a chat keeps in memory, beside those that `loadOlder()` adds. Defaults to 10,000. */
  maxMessages?: number;
}

/** An app that declares a `body` uses chat, so chat's own data is among its entries and updates. */
type ChatData<S extends Schema> = unknown extends S['body']
  ? { operation: never; update: never }
  : { operation: ChatOperation<S['body']>; update: ChatUpdate<S['body']> | ChatListUpdate };

/** Opens this tab's client for an account. During server rendering it stays idle. */
export function connect<S extends Schema = Schema>(options: ConnectOptions): Client<S> {
  return new Client<S>(options);
}

export class Client<S extends Schema = Schema> extends BaseClient<S, ChatData<S>> {
  readonly #chats = new Map<string, LiveChat>();
  readonly #view: ViewDefinition<ChatTypes>;

  constructor(options: ConnectOptions) {
    super(options);
    this.#view = {
      ...chatView(options.maxMessages ?? 10_000),
      present: (timeline, entries, { account }) => composeMessages(timeline, entries, account),
    };
  }

  /** The same object for the same id. */
  chat(id: string, { lazy }: OpenOptions = {}): Chat<Declared<S, 'body'>> {
    const chat =
      this.#chats.get(id) ?? new LiveChat(id, this as ChatHost, this.view(this.#view, id, { lazy: true }));
    this.#chats.set(id, chat);
    if (!lazy) chat.open();
    return chat as Chat as Chat<never>;
  }
}
