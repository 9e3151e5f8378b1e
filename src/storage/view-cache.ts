import type { FeedItem } from '../core/feed.ts';
import { type AnyView, viewFailure } from '../core/view.ts';
import { ANY_STREAM, type RecordHost, route, ViewRecord } from '../core/view-record.ts';
import type { Database, Write } from './database.ts';

/** Past these, the least recently changed records of a view are dropped, and fetched again when they are opened. */
const MAX_RECORDS = 2000;
const MAX_VIEW_LENGTH = 128 * 1024 * 1024;

/** The store that holds views. Its name is from the first version of the format. */
export const VIEWS = 'chats';

interface Listing {
  streams: string[];
  /** 0 until it is stored. */
  length: number;
}

/** What is stored of a view beside its records. */
export interface Catalog {
  version: number;
  /** The feed's position that the records are stored as of. A build that lacks the view leaves it behind. */
  at: number;
  /** The view has followed the feed from its start and dropped nothing, so a key with no record is empty. */
  complete: boolean;
  /** Least recently changed first. */
  records: [key: string, Listing][];
}

export const catalogKey = (view: string): IDBValidKey => [view];
export const recordKey = (view: string, key: string): IDBValidKey => [view, key];

/**
 * The records of one view. An open record follows the feed at once. The others are brought up to date only when one
 * is opened and at checkpoints, so that storing an update never waits for its record.
 */
export class ViewCache {
  readonly view: AnyView;
  readonly open = new Map<string, ViewRecord>();
  /** The feed's position that the closed records have reached. */
  at: number;
  complete: boolean;
  /** A record has changed in a way that the feed can't repeat, so a checkpoint is due at once. */
  isUrgent = false;
  readonly #database: Database;
  readonly #host: RecordHost;
  readonly #listings: Map<string, Listing>;
  readonly #unwritten = new Map<string, ViewRecord>();
  /** The stored records are of another version, or the feed no longer reaches back to them. */
  #isObsolete: boolean;

  /** `oldest` is where the stored feed begins. */
  constructor(
    view: AnyView,
    database: Database,
    host: RecordHost,
    stored: Catalog | undefined,
    oldest: number,
  ) {
    const catalog = stored?.version === view.version && stored.at >= oldest ? stored : undefined;
    this.view = view;
    this.#database = database;
    this.#host = host;
    this.#isObsolete = stored !== catalog;
    this.at = catalog?.at ?? oldest;
    this.complete = catalog?.complete ?? oldest === 0;
    this.#listings = new Map(catalog?.records);
  }

  /** Applies the feed's next items to the open records, and returns what each took. */
  follow(items: FeedItem[]): Map<string, FeedItem[]> {
    if (this.open.size === 0) return new Map();
    // `fold` routes the same items, and reports what fails.
    const routed = route(this.view, items, this.open, () => undefined);
    for (const [key, taken] of routed) {
      const record = this.open.get(key);
      if (record) this.#change(record, taken);
    }
    return routed;
  }

  /** Applies the items from `at` on to the closed records. If a read fails, it changes nothing. */
  async fold(items: FeedItem[]): Promise<void> {
    const routed = [...route(this.view, items, this.#listings, this.#host.report)];
    const closed = routed.filter(([key]) => !this.open.has(key));
    const changes = await Promise.all(
      closed.map(async ([key, taken]) => [await this.read(key), taken] as const),
    );
    for (const [record, taken] of changes) this.#change(record, taken);
    this.at += items.length;
  }

  /** As of `at`. A record that can't be read counts as dropped: throwing would stop every owner in turn. */
  async read(key: string): Promise<ViewRecord> {
    const known = this.open.get(key) ?? this.#unwritten.get(key);
    if (known) return known;
    if (this.#listings.has(key)) {
      try {
        const json = await this.#database.get<string>(VIEWS, recordKey(this.view.name, key));
        return new ViewRecord(this.view, key, this.#host, JSON.parse(json ?? ''));
      } catch {
        // Throws if it is the database that is gone or fenced, and not this record.
        await this.#database.get('meta', 'owner');
        this.complete = false;
      }
    }
    return new ViewRecord(this.view, key, this.#host);
  }

  /** Whether no other stream is known to carry the key. */
  followsOnly(key: string, stream: string): boolean {
    return this.#listings.get(key)?.streams.every((each) => each === stream || each === ANY_STREAM) ?? true;
  }

  /** Call after any change to a record. */
  touch(record: ViewRecord): void {
    const { key } = record;
    const length = this.#listings.get(key)?.length ?? 0;
    this.#unwritten.set(key, record);
    this.#listings.delete(key);
    this.#listings.set(key, { streams: [...record.streams], length });
  }

  /** Call when `at` is the feed's end. Returns the length of the records written. */
  write(writes: Write[]): number {
    const { name, version } = this.view;
    if (this.#isObsolete) writes.push([VIEWS, IDBKeyRange.bound([name], [name, []])]);
    this.#isObsolete = this.isUrgent = false;
    const written = new Map([...this.#unwritten].map(([key, record]) => [key, this.#encode(record)]));
    this.#unwritten.clear();

    let count = 0;
    let length = 0;
    for (const [key, listing] of [...this.#listings].reverse()) {
      const isStored = listing.length > 0;
      if (written.has(key)) listing.length = written.get(key)?.length ?? Infinity;
      const fits = length + listing.length <= MAX_VIEW_LENGTH && (count < MAX_RECORDS || this.open.has(key));
      if (fits) {
        count += 1;
        length += listing.length;
      } else {
        this.#listings.delete(key);
        this.complete = false;
        if (isStored) written.set(key, undefined);
        else written.delete(key);
      }
    }
    for (const [key, json] of written) writes.push([VIEWS, recordKey(name, key), json]);
    const catalog: Catalog = { version, at: this.at, complete: this.complete, records: [...this.#listings] };
    writes.push([VIEWS, catalogKey(name), JSON.stringify(catalog)]);
    return [...written.values()].reduce((sum, json) => sum + (json?.length ?? 0), 0);
  }

  /** The store was cleared, and the feed begins again at `at`. Only the open records are left. */
  drop(at: number): void {
    this.at = at;
    this.complete = false;
    this.#listings.clear();
    this.#unwritten.clear();
    for (const record of this.open.values()) this.touch(record);
  }

  #change(record: ViewRecord, items: FeedItem[]): void {
    for (const item of items) record.take(item);
    this.touch(record);
  }

  #encode(record: ViewRecord): string | undefined {
    try {
      return JSON.stringify(record);
    } catch (thrown) {
      this.#host.report(viewFailure(this.view, thrown));
      return undefined;
    }
  }
}
