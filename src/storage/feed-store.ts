import type { Settlement } from '../core/entry.ts';
import { type FeedItem, type FeedPosition, isSettlement } from '../core/feed.ts';
import type { AnyView } from '../core/view.ts';
import type { RecordHost } from '../core/view-record.ts';
import type { Failure } from '../protocol/errors.ts';
import { randomId } from '../protocol/names.ts';
import { CACHE_STORES, type Database, type Write } from './database.ts';
import { type FirstIndex, moveFirstRecords } from './first-format.ts';
import { type SettlementIndex, SettlementLog } from './settlement-log.ts';
import { catalogKey, VIEWS, ViewCache } from './view-cache.ts';

/** A checkpoint is due after this much, which bounds what a new owner must fold again. */
const CHECKPOINT_ITEMS = 256;
const CHECKPOINT_LENGTH = 512 * 1024;
/** Large records are written less often: after as many items as the last checkpoint wrote multiples of this. */
const WRITTEN_LENGTH_PER_ITEM = 4096;
/** It waits this long, so that a burst or a catch-up writes each record once, and after the tabs have been told. */
const CHECKPOINT_DELAY_MS = 200;
/** A turn with this many items starts the wait again, since more are likely to follow. `KEEP_LENGTH` ends it. */
const BULK_ITEMS = 100;
/** How much stays available for replay. */
const KEEP_ITEMS = 10_000;
const KEEP_LENGTH = 8 * 1024 * 1024;

/** A record that is missing once the cache was cleared, which may happen where nothing can be written to say so. */
const INTACT = 0;
/** More than the feed can have grown since its last checkpoint, so that no position is used twice. */
const LOST_ITEMS = 2 ** 32;

/** A position in the feed, and the length of all JSON written before it. */
type Checkpoint = [at: number, length: number];

interface FeedMeta {
  log: string;
  /** Oldest first. The feed is stored from the first, and the views are stored as of the last. */
  checkpoints: Checkpoint[];
  /** Empty, unless the first release wrote this. */
  chats: FirstIndex;
  /** Absent if the first release wrote this. */
  settlements?: SettlementIndex;
}

/** The feed, one record a transaction, and what is derived from it: the views and the log of settlements. */
export class FeedStore implements FeedPosition {
  readonly log: string;
  readonly views = new Map<string, ViewCache>();
  at = 0;
  /** When `append` should next be called, with or without items. */
  checkpointAt = Infinity;
  readonly #database: Database;
  readonly #settlements: SettlementLog;
  #checkpoints: Checkpoint[];
  /** The records that some view has yet to take in. As text, they cost the garbage collector nothing. */
  #unfolded: string[] = [];
  #length = 0;
  #writtenLength = 0;

  private constructor(database: Database, { log, checkpoints, settlements = [] }: FeedMeta) {
    this.#database = database;
    this.#checkpoints = checkpoints;
    this.#settlements = new SettlementLog(settlements);
    this.log = log;
  }

  static async load(database: Database, views: readonly AnyView[], host: RecordHost): Promise<FeedStore> {
    const readCatalogs = () =>
      Promise.all(views.map(({ name }) => database.get<string>(VIEWS, catalogKey(name))));
    let [stored, isIntact, catalogs] = await Promise.all([
      database.get<FeedMeta>('meta', 'feed'),
      database.get(VIEWS, INTACT),
      readCatalogs(),
    ]);
    const meta: FeedMeta = stored ?? { log: randomId(), checkpoints: [[0, 0]], chats: [] };
    const [last, length] = meta.checkpoints.at(-1) as Checkpoint;
    const feed = new FeedStore(database, meta);
    // The first release wrote no such record, so its feed must show that it is still there.
    if (!meta.settlements) isIntact = !stored || (await database.get('feed', IDBKeyRange.lowerBound(0)));
    if (!isIntact) {
      feed.#checkpoints = [[last + LOST_ITEMS, length]];
      await database.commit(feed.#describe());
    } else if (!meta.settlements) {
      const moved = meta.chats.length > 0 ? await moveFirstRecords(database, meta.chats, last) : [];
      await database.commit([...moved, ...feed.#describe()]);
      if (moved.length > 0) catalogs = await readCatalogs();
    }

    for (const [index, view] of views.entries()) {
      const catalog = JSON.parse(catalogs[index] ?? 'null') ?? undefined;
      feed.views.set(view.name, new ViewCache(view, database, host, catalog, feed.#oldest));
    }
    await feed.#readTail(meta.settlements ? feed.#last[0] : feed.#oldest);
    return feed;
  }

  /** Forgets everything received. The outbox stays. */
  static wipe(): Write[] {
    return [['meta', 'feed'], ['feed'], [VIEWS], ['cursors']];
  }

  /** Adds the writes that store `items`, and returns them as JSON. */
  async append(items: FeedItem[], writes: Write[], now: number): Promise<string> {
    const json = JSON.stringify(items);
    if (items.length > 0) {
      this.at += items.length;
      this.#length += json.length;
      this.#unfolded.push(json);
      for (const item of items) if (isSettlement(item)) this.#settlements.add(item);
      writes.push(['feed', this.at, json]);
    }
    const [at, length] = this.#last;
    const addedLength = this.#length - length;
    const dueItems = Math.max(CHECKPOINT_ITEMS, this.#writtenLength / WRITTEN_LENGTH_PER_ITEM);
    if (this.at - at >= dueItems || addedLength >= CHECKPOINT_LENGTH) {
      const isBulk = items.length >= BULK_ITEMS;
      this.checkpointAt = Math.min(isBulk ? Infinity : this.checkpointAt, now + CHECKPOINT_DELAY_MS);
    }
    const isUrgent = addedLength >= KEEP_LENGTH || [...this.views.values()].some((cache) => cache.isUrgent);
    if (isUrgent || this.checkpointAt <= now) await this.#checkpoint(writes);
    return json;
  }

  /** Commits the writes of a turn. On a full disk the cache gives way, and the outbox and the cursors go on. */
  async commit(writes: Write[]): Promise<void> {
    try {
      await this.#database.commit(writes);
    } catch (error) {
      if ((error as Failure).code !== 'storage-full') throw error;
      // By itself, because a browser refuses any transaction that adds to a full quota.
      await this.#database.commit(CACHE_STORES.map((store) => [store]));
      this.#checkpoints = [[this.at, this.#length]];
      this.#unfolded = [];
      this.checkpointAt = Infinity;
      for (const cache of this.views.values()) cache.drop(this.at);
      const needed = writes.filter(([store]) => !CACHE_STORES.includes(store));
      await this.#database.commit([...needed, ...this.#describe()]);
    }
  }

  /** Brings every view's closed records up to the feed's end. */
  async fold(): Promise<void> {
    const items = this.#unfolded.flatMap((json): FeedItem[] => JSON.parse(json));
    for (const cache of this.views.values()) {
      if (cache.at < this.at) await cache.fold(items.slice(cache.at - this.at));
    }
    this.#unfolded = [];
  }

  /** The items after a position, by default all that are kept. Nothing if they are not all there. */
  async since(position?: FeedPosition): Promise<FeedItem[] | undefined> {
    const { log, at } = position ?? { log: this.log, at: this.#oldest };
    if (log !== this.log || !(at >= this.#oldest && at <= this.at)) return undefined;
    if (at === this.at) return [];
    const items = (await this.#records(at)).flatMap((json): FeedItem[] => JSON.parse(json));
    // A worker that finds the quota full clears the cache before it can know that it was replaced.
    return items.length < this.at - at ? undefined : items.slice(at - this.at);
  }

  /** How the latest entries left the outbox, oldest first. */
  settlements(): Promise<Settlement[]> {
    return this.#settlements.read(this.#database);
  }

  get #oldest(): number {
    return (this.#checkpoints[0] as Checkpoint)[0];
  }

  get #last(): Checkpoint {
    return this.#checkpoints.at(-1) as Checkpoint;
  }

  /** A record's key is the position at its end. */
  #records(after: number): Promise<string[]> {
    return this.#database.getAll<string>('feed', IDBKeyRange.lowerBound(after, true));
  }

  /** Reads what the views have yet to fold, and the settlements after `unlogged`. */
  async #readTail(unlogged: number): Promise<void> {
    const [last, length] = this.#last;
    this.at = Math.min(unlogged, ...[...this.views.values()].map(({ at }) => at));
    this.#length = length;
    this.#unfolded = await this.#records(this.at);
    for (const json of this.#unfolded) {
      const items: FeedItem[] = JSON.parse(json);
      if (this.at >= last) this.#length += json.length;
      if (this.at >= unlogged) for (const item of items.filter(isSettlement)) this.#settlements.add(item);
      this.at += items.length;
    }
  }

  async #checkpoint(writes: Write[]): Promise<void> {
    await this.fold();
    const checkpoints = this.#checkpoints;
    this.checkpointAt = Infinity;
    if (this.#last[0] !== this.at) checkpoints.push([this.at, this.#length]);
    const oldest = checkpoints.findLastIndex(
      ([at, length]) => this.at - at >= KEEP_ITEMS || this.#length - length >= KEEP_LENGTH,
    );
    if (oldest > 0) {
      checkpoints.splice(0, oldest);
      writes.push(['feed', IDBKeyRange.upperBound(this.#oldest)]);
    }
    this.#writtenLength = 0;
    for (const cache of this.views.values()) this.#writtenLength += cache.write(writes);
    this.#settlements.write(this.at, writes);
    writes.push(...this.#describe());
  }

  #describe(): Write[] {
    const { log } = this;
    const meta: FeedMeta = {
      log,
      checkpoints: this.#checkpoints,
      chats: [],
      settlements: this.#settlements.index,
    };
    return [
      ['meta', 'feed', meta],
      [VIEWS, INTACT, true],
    ];
  }
}
