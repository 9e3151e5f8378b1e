import type { ViewStatus } from '../../client/replica.ts';
import type { View } from '../../client/view.ts';
import type { Json } from '../../protocol/json.ts';
import type { Declared, Schema } from '../../protocol/schema.ts';
import type { Client } from '../client.ts';
import { perClient } from '../per-client.ts';
import type { ListedChat } from './listed.ts';
import { chatListView, LIST_KEY, type ListTypes, PAGE_CHATS } from './view.ts';

const RETRY_MS = 5000;

const pause = () => new Promise((resolve) => setTimeout(resolve, RETRY_MS));

/** The account's chats, in one tab. It is followed while it has a subscriber. */
export interface ChatList<Body = Json> {
  /** An immutable snapshot, the most recently active first. */
  readonly chats: readonly ListedChat<Body>[];
  readonly status: ViewStatus;
  readonly hasMore: boolean;
  subscribe(listener: () => void): () => void;
  /** Fetches the next 100. Rejects with the code `offline` without a connection. */
  loadMore(): Promise<void>;
}

const listOf = /* @__PURE__ */ perClient((client) => new LiveChatList(client));

/** The same object for the same client. The worker needs `chatListView`. */
export function chatList<S extends Schema>(client: Client<S>): ChatList<Declared<S, 'body'>> {
  return listOf(client) as ChatList as ChatList<never>;
}

class LiveChatList implements ChatList {
  readonly [Symbol.toStringTag] = 'Tabpost';
  readonly #client: Client;
  readonly #view: View<ListTypes>;
  #isAsking = false;
  #isWaiting = false;

  constructor(client: Client) {
    this.#client = client;
    this.#view = client.view(chatListView, LIST_KEY, { lazy: true });
  }

  get chats(): readonly ListedChat[] {
    return this.#view.value;
  }

  get status(): ViewStatus {
    return this.#view.status;
  }

  get hasMore(): boolean {
    return this.#view.state.next !== undefined;
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    const stopStatus = this.#client.onStatus(() => this.#complete());
    const stopView = this.#view.subscribe(() => {
      this.#complete();
      listener();
    });
    return () => {
      stopStatus();
      stopView();
    };
  };

  readonly loadMore = async (): Promise<void> => {
    const after = this.#view.state.next;
    if (after) await this.#view.load({ after });
  };

  #complete(): void {
    const { state } = this.#view;
    if (state.hasGap || this.#client.status.connection !== 'online') return;
    if (!this.#isAsking) void this.#askForMissing();
    if (!this.#isWaiting && state.doubtful.length > 0) void this.#askForDoubtful();
  }

  /** The owner fetches its own doubtful rows. But only the top of its list is stored and sent, so a tab's can differ. */
  async #askForDoubtful(): Promise<void> {
    this.#isWaiting = true;
    await pause();
    const ids = this.#view.state.doubtful.slice(0, PAGE_CHATS);
    if (ids.length > 0) await this.#view.load({ ids }).catch(() => undefined);
    this.#isWaiting = false;
    this.#complete();
  }

  /** A chat far down the list is listed once it has an entry. Only the server knows its name and what is unread. */
  async #askForMissing(): Promise<void> {
    const { state } = this.#view;
    const missing = this.chats.filter(({ id, member }) => member && !state.byId.has(id));
    if (missing.length === 0) return;
    this.#isAsking = true;
    const ids = missing.slice(0, PAGE_CHATS).map(({ id }) => id);
    await this.#view.load({ ids }).catch(pause);
    this.#isAsking = false;
  }
}
