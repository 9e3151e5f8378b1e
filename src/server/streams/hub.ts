/**
 * Pushes each stream's updates to this process's subscribers, in order and without holes.
 *
 * A local commit that continues a feed is pushed at once. Everything else (another process's commit, a new subscriber,
 * a join or a leave) waits for a sync, which reads what it needs from one committed state and applies it in one go.
 * Nothing is pushed during that read, so no feed is ever ahead of it.
 */
import type { Heads } from '../../protocol/wire.ts';
import type { Monitor } from '../monitor.ts';
import type { Database, Sql } from '../sql/database.ts';
import { background } from '../timers.ts';
import { type Appended, follows, type Head, isAt, type Log } from './log.ts';
import { channelsChangedBy, type LogRow, ownersOf, renderRows } from './log-row.ts';
import { findMemberships, readChannels } from './members.ts';
import { keyOfTarget, ownKeys, scoped, streamOfKey } from './names.ts';

const RESYNC_MS = 500;
const MAX_ARRIVALS_PER_SYNC = 500;

export interface Subscriber {
  readonly account: string;
  /** Called once, before any update, with the head of each stream that the account can read. */
  start(heads: Map<string, Head>): void;
  /** A JSON list of one stream's updates. Subscribers that see the same get the same object. */
  updates(push: Push): void;
  signal(push: Push): void;
  /** The hub cannot continue without a hole. The subscriber must unsubscribe, and may start again. */
  lost(): void;
  /** Its credentials must be checked again. It must unsubscribe. */
  revoke(): void;
}

export interface Push {
  readonly json: string;
  /** For subscribers to share the frame that they make of it. */
  parts?: string[];
}

interface Feed {
  key: string;
  /** How far subscribers have been pushed. */
  head: Head;
  /** The hub's clock when `head` last moved. */
  movedAt: number;
  subscribers: Set<Subscriber>;
}

interface Subscription {
  feeds: Set<Feed>;
  reportedAt: number;
}

export class Hub {
  readonly #database: Database;
  readonly #log: Log;
  readonly #monitor: Monitor;
  readonly #feeds = new Map<string, Feed>();
  readonly #subscriptions = new Map<Subscriber, Subscription>();
  readonly #arriving = new Set<Subscriber>();
  readonly #stale = new Set<string>();
  #held: Appended[] = [];
  #isAllStale = false;
  #isSyncing = false;
  #clock = 0;

  constructor(database: Database, log: Log, monitor: Monitor) {
    this.#database = database;
    this.#log = log;
    this.#monitor = monitor;
  }

  subscribe(subscriber: Subscriber): void {
    this.#arriving.add(subscriber);
    this.#syncIfNeeded();
  }

  unsubscribe(subscriber: Subscriber): void {
    this.#arriving.delete(subscriber);
    for (const feed of this.#subscriptions.get(subscriber)?.feeds ?? []) this.#detach(subscriber, feed);
    this.#subscriptions.delete(subscriber);
  }

  /** Takes what this process has just committed. */
  committed(streams: Appended[]): void {
    if (this.#isSyncing) {
      for (const appended of streams) this.#held.push(appended);
      return;
    }
    for (const { key, rows, head } of streams) {
      const feed = this.#feeds.get(key);
      if (!feed || !rows[0] || isAt(feed.head, head)) continue;
      const mayChangeReaders = head.leaves !== feed.head.leaves || isSeq(key);
      if (!mayChangeReaders && follows(rows[0], feed.head)) this.#push(feed, rows, head);
      else this.#stale.add(key);
    }
    this.#syncIfNeeded();
  }

  /** These streams may have moved. Without `keys`, any may have. */
  wake(keys?: string[]): void {
    if (!keys) this.#isAllStale = true;
    // A sync under way may be about to create the feed, from a state before this commit.
    for (const key of keys ?? []) if (this.#isSyncing || this.#feeds.has(key)) this.#stale.add(key);
    this.#syncIfNeeded();
  }

  signal(key: string, json: string, except: string | undefined): void {
    const push = { json };
    for (const subscriber of this.#feeds.get(key)?.subscribers ?? []) {
      if (subscriber.account !== except) subscriber.signal(push);
    }
  }

  revoke(account: string): void {
    const started = this.#feeds.get(keyOfTarget({ account }))?.subscribers ?? [];
    for (const subscriber of [...started, ...this.#arriving])
      if (subscriber.account === account) subscriber.revoke();
  }

  /** The subscriber's streams that have moved since it last asked. */
  takeMoved(subscriber: Subscriber): Heads {
    const heads: Heads = {};
    const subscription = this.#subscriptions.get(subscriber);
    if (!subscription) return heads;
    for (const { key, head, movedAt } of subscription.feeds) {
      if (movedAt > subscription.reportedAt) heads[streamOfKey(key)] = head.pts;
    }
    subscription.reportedAt = this.#clock;
    return heads;
  }

  #syncIfNeeded(): void {
    if (!this.#isSyncing && (this.#arriving.size > 0 || this.#stale.size > 0 || this.#isAllStale))
      void this.#sync();
  }

  async #sync(): Promise<void> {
    const keys = [...(this.#isAllStale ? this.#feeds.keys() : this.#stale)];
    const feeds = keys.flatMap((key) => this.#feeds.get(key) ?? []);
    const arrivals: Subscriber[] = [];
    for (const subscriber of this.#arriving) if (arrivals.push(subscriber) === MAX_ARRIVALS_PER_SYNC) break;
    this.#stale.clear();
    this.#isAllStale = false;
    if (feeds.length === 0 && arrivals.length === 0) return;

    this.#isSyncing = true;
    try {
      this.#apply(await this.#database.read((sql) => this.#read(sql, feeds, arrivals)));
    } catch (error) {
      this.#monitor.error('Could not read the log. Trying again.', error);
      for (const subscriber of arrivals) if (this.#arriving.delete(subscriber)) subscriber.lost();
      background(() => this.wake(keys), RESYNC_MS);
    }
    this.#isSyncing = false;
    this.committed(this.#held.splice(0));
  }

  async #read(sql: Sql, feeds: Feed[], arrivals: Subscriber[]) {
    const staleHeadOf = await this.#log.readHeads(
      sql,
      feeds.map((feed) => feed.key),
    );
    const moves: { feed: Feed; rows: LogRow[]; head: Head }[] = [];
    const doubts: { subscriber: Subscriber; key: string }[] = [];
    for (const feed of feeds) {
      const head = staleHeadOf(feed.key);
      if (isAt(feed.head, head)) continue;
      const rows = await this.#log.readAfter(sql, feed.key, feed.head);
      moves.push({ feed, rows, head });
      const doubted = isSeq(feed.key)
        ? channelsChangedBy(rows)
        : head.leaves !== feed.head.leaves
          ? [feed.key]
          : [];
      for (const key of doubted) for (const subscriber of feed.subscribers) doubts.push({ subscriber, key });
    }

    const memberships = await findMemberships(
      sql,
      doubts.map(({ subscriber, key }) => scoped(subscriber.account, key)),
    );
    const channels = await readChannels(sql, [...new Set(arrivals.map(({ account }) => account))]);
    const readers = doubts.map((doubt) => ({
      ...doubt,
      canRead: memberships.has(scoped(doubt.subscriber.account, doubt.key)),
    }));
    const starts = arrivals.map((subscriber) => ({
      subscriber,
      keys: ownKeys(subscriber.account).concat(channels.get(subscriber.account) ?? []),
    }));
    const needed = new Set([...readers.map(({ key }) => key), ...starts.flatMap(({ keys }) => keys)]);
    return { moves, readers, starts, headOf: await this.#log.readHeads(sql, needed) };
  }

  #apply({ moves, readers, starts, headOf }: Sync): void {
    for (const { subscriber, key, canRead } of readers) {
      const feed = this.#feeds.get(key);
      if (!canRead && feed) this.#detach(subscriber, feed);
    }
    for (const { feed, rows, head } of moves) {
      const last = rows.at(-1);
      if (!last) for (const subscriber of [...feed.subscribers]) subscriber.lost();
      else this.#push(feed, rows, { pts: last.pts, tag: last.tag, leaves: head.leaves });
      if (last && last.pts < head.pts) this.#stale.add(feed.key);
    }
    // A client asks for a joined channel only after the push above, so by then it is attached.
    for (const { subscriber, key, canRead } of readers)
      if (canRead) this.#attach(subscriber, key, headOf(key));
    for (const { subscriber, keys } of starts) {
      if (!this.#arriving.delete(subscriber)) continue;
      this.#subscriptions.set(subscriber, { feeds: new Set(), reportedAt: this.#clock });
      for (const key of keys) this.#attach(subscriber, key, headOf(key));
      subscriber.start(new Map(keys.map((key) => [streamOfKey(key), headOf(key)])));
    }
  }

  #push(feed: Feed, rows: LogRow[], head: Head): void {
    feed.head = head;
    feed.movedAt = ++this.#clock;
    const owners = ownersOf(rows);
    const pushes = new Map<string | undefined, Push>();
    for (const subscriber of feed.subscribers) {
      const viewer = owners.has(subscriber.account) ? subscriber.account : undefined;
      const push = pushes.get(viewer) ?? { json: renderRows(rows, viewer) };
      pushes.set(viewer, push);
      subscriber.updates(push);
    }
  }

  #attach(subscriber: Subscriber, key: string, head: Head): void {
    const subscription = this.#subscriptions.get(subscriber);
    if (!subscription) return;
    const feed = this.#feeds.get(key) ?? { key, head, movedAt: 0, subscribers: new Set() };
    this.#feeds.set(key, feed);
    feed.subscribers.add(subscriber);
    subscription.feeds.add(feed);
  }

  #detach(subscriber: Subscriber, feed: Feed): void {
    feed.subscribers.delete(subscriber);
    this.#subscriptions.get(subscriber)?.feeds.delete(feed);
    if (feed.subscribers.size === 0) this.#feeds.delete(feed.key);
  }
}

interface Sync {
  /** A feed without rows cannot be continued: its place in the log is pruned, or from another history. */
  moves: { feed: Feed; rows: LogRow[]; head: Head }[];
  readers: { subscriber: Subscriber; key: string; canRead: boolean }[];
  starts: { subscriber: Subscriber; keys: string[] }[];
  headOf(key: string): Head;
}

function isSeq(key: string): boolean {
  return key.startsWith('seq:');
}
