/**
 * Pushes each stream's updates to this process's subscribers, in order and without holes.
 *
 * A local commit that continues a live stream is pushed at once. Everything else (another process's commit, a new subscriber,
 * a join or a leave) waits for a sync, which reads what it needs from one committed state and applies it in one go.
 * Nothing is pushed during that read, so no live stream is ever ahead of it.
 */
import type { Heads } from '../../protocol/wire.ts';
import { chunk, first, getOrCreate } from '../collections.ts';
import type { Monitor } from '../monitor.ts';
import type { Database } from '../sql/database.ts';
import { background } from '../timers.ts';
import { readSync, type Sync } from './hub-sync.ts';
import { type Appended, follows, type Head, isAt, type Log } from './log.ts';
import { type LogRow, ownersOf, renderRows } from './log-row.ts';
import { isSeq, streamOfKey } from './names.ts';
import type { LiveStream, Push, Subscriber } from './subscriber.ts';

const RESYNC_MS = 500;
const MAX_PUSH_LENGTH = 1024 * 1024;
/** These keep one sync short, since it holds up every push. */
const MAX_ARRIVALS_PER_SYNC = 100;
const MAX_FEEDS_PER_SYNC = 2000;

interface Subscription {
  liveStreams: Set<LiveStream>;
  reportedAt: number;
}

export class Hub {
  readonly #database: Database;
  readonly #log: Log;
  readonly #monitor: Monitor;
  readonly #liveStreams = new Map<string, LiveStream>();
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
    for (const live of this.#subscriptions.get(subscriber)?.liveStreams ?? []) this.#detach(subscriber, live);
    this.#subscriptions.delete(subscriber);
  }

  /** Takes what this process has just committed. */
  committed(streams: Appended[]): void {
    if (this.#isSyncing) {
      for (const appended of streams) this.#held.push(appended);
      return;
    }
    for (const { key, rows, head } of streams) {
      const live = this.#liveStreams.get(key);
      if (!live || !rows[0] || isAt(live.head, head)) continue;
      const mayChangeReaders = head.leaves !== live.head.leaves || isSeq(key);
      if (!mayChangeReaders && follows(rows[0], live.head)) this.#push(live, rows, head);
      else this.#stale.add(key);
    }
    this.#syncIfNeeded();
  }

  audienceOf(key: string): number {
    return this.#liveStreams.get(key)?.subscribers.size ?? 0;
  }

  /** These streams may have moved. Without `keys`, any may have. */
  wake(keys?: string[]): void {
    if (!keys) this.#isAllStale = true;
    // A sync under way may be about to create the live stream, from a state before this commit.
    for (const key of keys ?? []) if (this.#isSyncing || this.#liveStreams.has(key)) this.#stale.add(key);
    this.#syncIfNeeded();
  }

  signal(key: string, json: string, except: string | undefined): void {
    const subscribers = this.#liveStreams.get(key)?.subscribers ?? new Set();
    const push = { json, audience: subscribers.size };
    for (const subscriber of subscribers) {
      if (subscriber.account !== except) subscriber.signal(push);
    }
  }

  /** The subscriber's streams that have moved since it last asked. */
  takeMoved(subscriber: Subscriber): Heads {
    const heads: Heads = {};
    const subscription = this.#subscriptions.get(subscriber);
    if (!subscription) return heads;
    for (const { key, head, movedAt } of subscription.liveStreams) {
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
    if (this.#isAllStale && this.#stale.size <= MAX_FEEDS_PER_SYNC) {
      for (const key of this.#liveStreams.keys()) this.#stale.add(key);
      this.#isAllStale = false;
    }
    const keys = first(this.#stale, MAX_FEEDS_PER_SYNC);
    for (const key of keys) this.#stale.delete(key);
    const liveStreams = keys.flatMap((key) => this.#liveStreams.get(key) ?? []);
    const arrivals = first(this.#arriving, MAX_ARRIVALS_PER_SYNC);
    if (liveStreams.length === 0 && arrivals.length === 0) return this.#syncIfNeeded();

    this.#isSyncing = true;
    try {
      this.#apply(await this.#database.read((sql) => readSync(sql, this.#log, liveStreams, arrivals)));
    } catch (error) {
      this.#monitor.error('Could not read the log. Trying again.', error);
      for (const subscriber of arrivals) if (this.#arriving.delete(subscriber)) subscriber.lost();
      background(() => this.wake(keys), RESYNC_MS);
    }
    this.#isSyncing = false;
    this.committed(this.#held.splice(0));
  }

  #apply({ moves, readers, starts, headOf }: Sync): void {
    for (const { subscriber, key, canRead } of readers) {
      const live = this.#liveStreams.get(key);
      if (!canRead && live) this.#detach(subscriber, live);
    }
    for (const { live, rows, head } of moves) {
      const last = rows.at(-1);
      if (!last) for (const subscriber of [...live.subscribers]) subscriber.lost();
      else this.#push(live, rows, { pts: last.pts, tag: last.tag, leaves: head.leaves });
      if (last && last.pts < head.pts) this.#stale.add(live.key);
    }
    // A client asks for a joined channel only after the push above, so by then it is attached.
    for (const { subscriber, key, canRead } of readers)
      if (canRead) this.#attach(subscriber, key, headOf(key));
    for (const { subscriber, keys } of starts) {
      if (!this.#arriving.delete(subscriber)) continue;
      this.#subscriptions.set(subscriber, { liveStreams: new Set(), reportedAt: this.#clock });
      for (const key of keys) this.#attach(subscriber, key, headOf(key));
      subscriber.start(new Map(keys.map((key) => [streamOfKey(key), headOf(key)])));
    }
  }

  #push(live: LiveStream, rows: LogRow[], head: Head): void {
    const audience = live.subscribers.size;
    live.head = head;
    live.movedAt = ++this.#clock;
    for (const run of chunk(rows, Number.POSITIVE_INFINITY, MAX_PUSH_LENGTH, (row) => row.updates.length)) {
      const owners = ownersOf(run);
      const pushes = new Map<string | undefined, Push>();
      for (const subscriber of live.subscribers) {
        const viewer = owners.has(subscriber.account) ? subscriber.account : undefined;
        subscriber.updates(getOrCreate(pushes, viewer, () => ({ json: renderRows(run, viewer), audience })));
      }
    }
  }

  #attach(subscriber: Subscriber, key: string, head: Head): void {
    const subscription = this.#subscriptions.get(subscriber);
    if (!subscription) return;
    const live = this.#liveStreams.get(key) ?? { key, head, movedAt: 0, subscribers: new Set() };
    this.#liveStreams.set(key, live);
    live.subscribers.add(subscriber);
    subscription.liveStreams.add(live);
  }

  #detach(subscriber: Subscriber, live: LiveStream): void {
    live.subscribers.delete(subscriber);
    this.#subscriptions.get(subscriber)?.liveStreams.delete(live);
    if (live.subscribers.size === 0) this.#liveStreams.delete(live.key);
  }
}
