import type { FeedItem, FeedPosition } from '../core/feed.ts';
import type { ChatEvent, Timeline } from '../core/timeline.ts';
import { randomId } from '../protocol/names.ts';
import { ChatCache, type ChatIndex } from './chat-cache.ts';
import type { Database, Write } from './database.ts';

/** A checkpoint is due after this much, which bounds what a new owner must fold again. */
const CHECKPOINT_ITEMS = 256;
const CHECKPOINT_LENGTH = 512 * 1024;
/** It waits this long, so that a burst or a catch-up writes each chat once, and after the tabs have been told. */
const CHECKPOINT_DELAY_MS = 200;
/** How much stays available for replay. */
const KEEP_ITEMS = 10_000;
const KEEP_LENGTH = 8 * 1024 * 1024;

/** A position in the feed, and the length of all JSON written before it. */
type Checkpoint = [at: number, length: number];

interface FeedMeta {
  log: string;
  /** Oldest first. The feed is stored from the first, and the chat cache is stored as of the last. */
  checkpoints: Checkpoint[];
  chats: ChatIndex;
}

/**
 * The feed, one record a transaction, and the chat cache that is derived from it. The cache is brought up to
 * date only when it is read and at checkpoints, so that storing an update never waits for its chat's window.
 */
export class FeedStore implements FeedPosition {
  readonly log: string;
  at: number;
  /** When `append` should next be called, with or without items. */
  checkpointAt = Infinity;
  readonly #database: Database;
  readonly #checkpoints: Checkpoint[];
  readonly #chats: ChatCache;
  /** The records that the cache has yet to take in. As text, they cost the garbage collector nothing. */
  readonly #unfolded: string[] = [];
  #length: number;

  private constructor(database: Database, { log, checkpoints, chats }: FeedMeta) {
    this.#database = database;
    this.#checkpoints = checkpoints;
    this.log = log;
    this.#chats = new ChatCache(database, chats);
    [this.at, this.#length] = checkpoints.at(-1) as Checkpoint;
  }

  static async load(database: Database): Promise<FeedStore> {
    const stored = await database.get<FeedMeta>('meta', 'feed');
    const meta: FeedMeta = stored ?? { log: randomId(), checkpoints: [[0, 0]], chats: [] };
    if (!stored) await database.commit([['meta', 'feed', meta]]);
    const feed = new FeedStore(database, meta);
    for (const json of await feed.#records(feed.at)) {
      const items: FeedItem[] = JSON.parse(json);
      feed.#advance(items, json);
      await feed.#chats.fold(items);
    }
    return feed;
  }

  /** Forgets everything received. The outbox stays. */
  static wipe(): Write[] {
    return [['meta', 'feed'], ['feed'], ['chats'], ['cursors']];
  }

  /** Adds the writes that store `items`, and returns them as JSON. */
  async append(items: FeedItem[], writes: Write[], now: number): Promise<string> {
    const json = JSON.stringify(items);
    if (items.length > 0) {
      this.#advance(items, json);
      this.#unfolded.push(json);
      writes.push(['feed', this.at, json]);
    }
    const [at, length] = this.#checkpoints.at(-1) as Checkpoint;
    const addedLength = this.#length - length;
    if (this.at - at >= CHECKPOINT_ITEMS || addedLength >= CHECKPOINT_LENGTH) {
      this.checkpointAt = Math.min(this.checkpointAt, now + CHECKPOINT_DELAY_MS);
    }
    if (this.checkpointAt <= now || addedLength >= KEEP_LENGTH) await this.#checkpoint(writes);
    return json;
  }

  /** The chat's newest messages, as of the feed's end. */
  async readChat(chat: string): Promise<Timeline> {
    await this.#fold();
    return this.#chats.read(chat);
  }

  /** Pages are not in the feed, so only a checkpoint stores them. The next `append` makes one. */
  async cachePage(events: ChatEvent[]): Promise<void> {
    await this.#fold();
    await this.#chats.apply(events);
    this.checkpointAt = 0;
  }

  /** The items after a position, by default all that are kept. Nothing if they are not all there. */
  async since(position?: FeedPosition): Promise<FeedItem[] | undefined> {
    const [oldest] = this.#checkpoints[0] as Checkpoint;
    const { log, at } = position ?? { log: this.log, at: oldest };
    if (log !== this.log || !(at >= oldest && at <= this.at)) return undefined;
    if (at === this.at) return [];
    return (await this.#records(at)).flatMap((json): FeedItem[] => JSON.parse(json)).slice(at - this.at);
  }

  /** A record's key is the position at its end. */
  #records(after: number): Promise<string[]> {
    return this.#database.getAll<string>('feed', IDBKeyRange.lowerBound(after, true));
  }

  #advance(items: FeedItem[], json: string): void {
    this.at += items.length;
    this.#length += json.length;
  }

  async #fold(): Promise<void> {
    await this.#chats.fold(this.#unfolded.flatMap((json): FeedItem[] => JSON.parse(json)));
    // Only now, or a read that fails would leave a hole. Folding a record twice does no harm.
    this.#unfolded.length = 0;
  }

  async #checkpoint(writes: Write[]): Promise<void> {
    await this.#fold();
    const checkpoints = this.#checkpoints;
    this.checkpointAt = Infinity;
    if (checkpoints.at(-1)?.[0] !== this.at) checkpoints.push([this.at, this.#length]);
    const oldest = checkpoints.findLastIndex(
      ([at, length]) => this.at - at >= KEEP_ITEMS || this.#length - length >= KEEP_LENGTH,
    );
    if (oldest > 0) {
      checkpoints.splice(0, oldest);
      writes.push(['feed', IDBKeyRange.upperBound(checkpoints[0]?.[0])]);
    }
    const meta: FeedMeta = { log: this.log, checkpoints, chats: this.#chats.write(writes) };
    writes.push(['meta', 'feed', meta]);
  }
}
