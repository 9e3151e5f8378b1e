/** The messages that replies refer to. They are fetched by id, so the server keeps no second copy of any text. */
import type { View } from '../client/view.ts';
import type { ViewDefinition } from '../core/view.ts';
import { isObject, type Json } from '../protocol/json.ts';
import type { Declared, Schema } from '../protocol/schema.ts';
import type { Client } from './client.ts';
import { toPreview } from './content.ts';
import type { Message } from './messages.ts';
import { perClient } from './per-client.ts';
import { type ChatUpdate, type MessageId, type Preview, streamOfChat } from './protocol.ts';

const QUOTES_AT_ONCE = 100;
/** What is stored for a chat, and fetched again after a gap. */
const WINDOW_QUOTES = 100;
const RETRY_MS = 5000;

export type Quoted<Body = Json> = Pick<
  Message<Body>,
  'id' | 'from' | 'sentAt' | 'files' | 'editedAt' | 'progress'
> & {
  /** Absent if it is over 16 kB and the message is not loaded. */
  readonly body?: Body;
  /** Present if the message is among the chat's `messages`. */
  readonly key?: string;
};

export interface Quote<Body = Json> {
  /** `none`: it is not a reply. `loading` lasts while offline, if this device never had the message. */
  readonly status: 'none' | 'loading' | 'ready' | 'deleted';
  readonly message: Quoted<Body> | undefined;
  subscribe(listener: () => void): () => void;
}

/** `null` is a message that is deleted. */
type Quotes = Map<MessageId, Preview | null>;
type Fetched = { type: 'chat.quotes'; ids: MessageId[]; found: Preview[]; isAll: boolean };

interface QuoteTypes {
  state: Quotes;
  update: Fetched | Extract<ChatUpdate, { type: 'chat.edit' | 'chat.delete' }>;
  params: { ids: MessageId[] };
}

/** Pass it to `startWorker({ views })`, and read it with `quoteOf()`. */
export const quotesView: ViewDefinition<QuoteTypes> = {
  name: 'chat-quotes',
  version: 1,
  idempotent: true,
  streamOf: streamOfChat,
  keyOf: (data: unknown) =>
    isObject(data) &&
    (data.type === 'chat.edit' || data.type === 'chat.delete') &&
    typeof data.chat === 'string'
      ? data.chat
      : undefined,
  initial: () => new Map(),
  present: (quotes) => quotes,
  encode: (quotes) => [...quotes].slice(-WINDOW_QUOTES),
  decode: (stored) => new Map(stored as [MessageId, Preview | null][]),

  apply(quotes, update) {
    if (update.type === 'chat.quotes') {
      if (update.isAll) quotes.clear();
      for (const id of update.ids) quotes.set(id, null);
      for (const preview of update.found) quotes.set(preview.id, preview);
    } else if (update.type === 'chat.delete') {
      quotes.set(update.id, null);
    } else {
      const { id, body, editedAt, progress } = update;
      const quote = quotes.get(id);
      if (quote) quotes.set(id, toPreview({ ...quote, body, editedAt, progress }));
    }
    return quotes;
  },

  async load(chat, params, { state, query }) {
    const ids = params?.ids ?? [...state.keys()].slice(-WINDOW_QUOTES);
    const found = ids.length > 0 ? await query<Preview[]>('chat.quotes', { chat, ids }) : [];
    return { updates: [{ type: 'chat.quotes', ids, found, isAll: !params }], merge: true };
  },
};

const fetchers = /* @__PURE__ */ perClient((client, chat) => new Fetcher(client, chat));

/** What a message or a draft replies to, whether or not that is loaded. The worker needs `quotesView`. */
export function quoteOf<S extends Schema>(
  client: Client<S>,
  chat: string,
  { replyTo, replyToKey }: Pick<Message, 'replyTo' | 'replyToKey'>,
): Quote<Declared<S, 'body'>> {
  if (replyTo === undefined && replyToKey === undefined)
    return { status: 'none', message: undefined, subscribe: () => () => undefined };
  const timeline = client.chat(chat, { lazy: true });
  const fetcher = fetchers(client, chat);
  /** Nothing while it is not known, and `null` if it is deleted. */
  const find = (): Quoted<never> | null | undefined => {
    const loaded = timeline.repliedTo({ replyTo, replyToKey }) as Quoted<never> | undefined;
    if (loaded || !timeline.loaded) return loaded;
    return replyTo === undefined ? null : (fetcher.view.state.get(replyTo) as Quoted<never>);
  };

  return {
    get message() {
      return find() ?? undefined;
    },
    get status() {
      const found = find();
      return found ? 'ready' : found === null ? 'deleted' : 'loading';
    },
    subscribe(listener) {
      const check = () => {
        if (replyTo !== undefined && timeline.loaded && find() === undefined) fetcher.ask(replyTo);
      };
      const changed = () => {
        check();
        listener();
      };
      const stops = [timeline.subscribe(changed), fetcher.view.subscribe(changed), client.onStatus(check)];
      check();
      return () => {
        for (const stop of stops) stop();
      };
    },
  };
}

/** Asks for all of a chat's missing quotes together. */
class Fetcher {
  readonly view: View<QuoteTypes>;
  readonly #client: Client;
  readonly #wanted = new Set<MessageId>();

  constructor(client: Client, chat: string) {
    this.view = client.view(quotesView, chat, { lazy: true });
    this.#client = client;
  }

  ask(id: MessageId): void {
    if (!this.#canAsk) return;
    if (this.#wanted.size === 0) queueMicrotask(() => this.#fetch());
    this.#wanted.add(id);
  }

  get #canAsk(): boolean {
    return (
      this.view.status !== 'opening' &&
      this.view.status !== 'forbidden' &&
      this.#client.status.connection === 'online'
    );
  }

  async #fetch(): Promise<void> {
    while (this.#wanted.size > 0 && this.#canAsk) {
      const ids = [...this.#wanted].slice(0, QUOTES_AT_ONCE);
      try {
        await this.view.load({ ids });
        for (const id of ids) this.#wanted.delete(id);
      } catch {
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
    this.#wanted.clear();
  }
}
