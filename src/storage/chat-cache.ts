import type { ChatPage } from '../chat/protocol.ts';
import { type FeedItem, isReset } from '../core/feed.ts';
import { type ChatEvent, chatEvents, Timeline } from '../core/timeline.ts';
import type { Database, Write } from './database.ts';

const WINDOW_MESSAGES = 500;
const WINDOW_LENGTH = 512 * 1024;
const MAX_CHATS = 2000;

/** Each cached chat and its stream, least recently changed first. */
export type ChatIndex = [chat: string, stream: string][];

/**
 * The newest messages of each chat, one record a chat. Changes stay in memory until `write`. A broken window
 * starts again empty, like an evicted one: every owner folds the same records, so throwing would stop them all.
 */
export class ChatCache {
  readonly #database: Database;
  readonly #index: Map<string, string>;
  readonly #dirty = new Map<string, Timeline>();

  constructor(database: Database, index: ChatIndex) {
    this.#database = database;
    this.#index = new Map(index);
  }

  async read(chat: string): Promise<Timeline> {
    const dirty = this.#dirty.get(chat);
    if (dirty) return dirty;
    const timeline = new Timeline();
    const json = this.#index.has(chat) && (await this.#readWindow(chat));
    if (json) {
      const data: ChatPage = JSON.parse(json);
      timeline.apply({ stream: data.stream, data });
    }
    return timeline;
  }

  async fold(items: FeedItem[]): Promise<void> {
    let events: ChatEvent[] = [];
    for (const item of items) {
      if (isReset(item)) {
        await this.apply(events);
        events = [];
        for (const [chat, stream] of this.#index) if (stream === item.stream) this.#drop(chat);
      }
      for (const event of chatEvents(item)) events.push(event);
    }
    await this.apply(events);
  }

  async apply(events: ChatEvent[]): Promise<void> {
    const chats = new Map<string, { stream: string; messagesToCome: number }>();
    for (const { data, stream } of events) {
      const chat = chats.get(data.chat) ?? { stream, messagesToCome: 0 };
      chats.set(data.chat, chat);
      if (data.type === 'chat.message') chat.messagesToCome += 1;
    }
    await Promise.all([...chats.keys()].map(async (chat) => this.#dirty.set(chat, await this.read(chat))));
    for (const event of events) {
      const chat = event.data.type === 'chat.message' && chats.get(event.data.chat);
      if (chat && chat.messagesToCome-- > WINDOW_MESSAGES) this.#dirty.get(event.data.chat)?.skipMessage();
      else this.#applyOrRestart(event);
    }
    for (const [chat, { stream }] of chats) {
      this.#dirty.get(chat)?.trim(WINDOW_MESSAGES);
      this.#index.delete(chat);
      this.#index.set(chat, stream);
    }
  }

  /** Returns the index, which must be stored in the same transaction. */
  write(writes: Write[]): ChatIndex {
    for (const oldest of this.#index.keys()) {
      if (this.#index.size <= MAX_CHATS) break;
      this.#drop(oldest);
    }
    for (const [chat, timeline] of this.#dirty) {
      writes.push(['chats', chat, this.#index.has(chat) ? serialise(chat, timeline) : undefined]);
    }
    this.#dirty.clear();
    return [...this.#index];
  }

  async #readWindow(chat: string): Promise<string | undefined> {
    try {
      return await this.#database.get<string>('chats', chat);
    } catch {
      // Throws if it is the database that is gone or fenced, and not this record.
      await this.#database.get('meta', 'owner');
      return undefined;
    }
  }

  #applyOrRestart(event: ChatEvent): void {
    try {
      this.#dirty.get(event.data.chat)?.apply(event);
    } catch {
      this.#dirty.set(event.data.chat, new Timeline());
    }
  }

  #drop(chat: string): void {
    this.#index.delete(chat);
    this.#dirty.set(chat, new Timeline());
  }
}

function serialise(chat: string, timeline: Timeline): string {
  const json = JSON.stringify(timeline.toPage(chat));
  const count = timeline.messages.length;
  if (json.length <= WINDOW_LENGTH || count <= 1) return json;
  timeline.trim(Math.max(1, Math.floor((count * WINDOW_LENGTH) / json.length)));
  return serialise(chat, timeline);
}
