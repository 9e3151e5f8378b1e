import { type FeedItem, isReset, isUpdate } from '../core/feed.ts';
import type { OutboxEntry } from '../core/outbox-entry.ts';
import { keysOf, type Report, type ShownView } from '../core/view.ts';
import type { Patch } from '../core/view-load.ts';
import type { Json } from '../protocol/json.ts';
import type { ViewAddress, ViewNews } from '../worker/api.ts';
import type { OutboxMirror } from './outbox-mirror.ts';
import { Replica } from './replica.ts';
import type { Session } from './session.ts';

interface ViewsHost {
  account: string;
  session: Pick<Session, 'post' | 'call'>;
  outbox: Pick<OutboxMirror, 'held' | 'isOwn'>;
  report: Report;
}

/** A view that this tab has used, with a replica for each key that is open or has entries. */
interface Used {
  view: ShownView;
  replicas: Map<string, Replica>;
}

const addressOf = ({ view, key }: Replica): ViewAddress => ({ view: view.name, version: view.version, key });

const needsOwner = (item: FeedItem) => isReset(item) || 'operation' in item;

/** Routes updates and entries to the tab's replicas, and tells the owner which are open. */
export class Views {
  readonly #host: ViewsHost;
  readonly #used = new Map<string, Used>();
  readonly #unanswered = new Set<Replica>();

  constructor(host: ViewsHost) {
    this.#host = host;
  }

  /** A key's replica. One that is neither open nor has entries is a blank, which nothing keeps. */
  find(view: ShownView, key: string): Replica {
    const used = this.#use(view);
    return used.replicas.get(key) ?? new Replica(used.view, key, this.#host.account, this.#host.report);
  }

  open(view: ShownView, key: string): Replica {
    const replica = this.find(view, key);
    this.#use(view).replicas.set(key, replica);
    if (++replica.users === 1) this.#ask(replica);
    return replica;
  }

  close(replica: Replica): void {
    if (--replica.users > 0) return;
    this.#host.session.post({ t: 'close', address: addressOf(replica) });
    this.#unanswered.delete(replica);
    replica.clear();
    if (replica.isUnused) this.#use(replica.view).replicas.delete(replica.key);
  }

  load(replica: Replica, params: Json | undefined, isNext?: boolean): Promise<void> {
    return this.#host.session.call('load', [addressOf(replica), params, replica.revision, isNext]);
  }

  /** Resolves once the owner has answered every earlier `open`. */
  async flush(): Promise<void> {
    // A new owner is asked for the views after the calls that were waiting for it, so ask twice.
    for (const _ of [1, 2]) await this.#host.session.call('flush', []);
  }

  /** There is a new owner. Call before applying `missed`, which is absent after a gap in the feed. */
  rejoin(missed: FeedItem[] | undefined): void {
    for (const replica of this.#replicas()) {
      // A preview takes no updates, so entries must wait for what replaces it.
      replica.isFollowing &&= missed !== undefined && !replica.isPreview;
      if (replica.users > 0) this.#ask(replica);
    }
  }

  follow(items: FeedItem[]): void {
    // The owner sends what such an item does to a record only to the tabs whose `open` it has answered.
    for (const replica of items.some(needsOwner) ? this.#unanswered : []) {
      if (!replica.isFollowing) continue;
      replica.isFollowing = false;
      this.#ask(replica);
    }
    this.#route(items, (replica, update) => replica.apply(update));
  }

  /** For entries that the tab has learned of only after it followed these items. */
  matchArrivals(items: FeedItem[]): void {
    const own = items.filter((item) => isUpdate(item) && this.#host.outbox.held.has(item.randomId ?? ''));
    this.#route(own, (replica, { randomId = '' }) => replica.arrive(randomId));
  }

  take(news: ViewNews[]): void {
    for (const each of news) {
      const replica = this.#used.get(each.view)?.replicas.get(each.key);
      if (replica?.users) replica.take(each);
      // An owner that lacks the view sends nothing for it later either.
      if (replica && each.arrived) this.#unanswered.delete(replica);
      if (each.error?.code === 'unknown-view') this.#host.report(each.error);
    }
  }

  /** One of the two is absent when the entry is new or was removed. */
  show(last: OutboxEntry | undefined, entry: OutboxEntry | undefined): void {
    for (const used of this.#used.values()) this.#show(used, last, entry);
  }

  /** The account has signed out. */
  clear(): void {
    for (const replica of this.#replicas()) replica.clear();
  }

  #route(items: FeedItem[], visit: (replica: Replica, update: Patch[number]) => void): void {
    for (const { view, replicas } of this.#used.values()) {
      for (const item of replicas.size > 0 ? items : []) {
        if (!isUpdate(item)) continue;
        for (const key of keysOf(view, item.data, this.#host.report)) {
          const replica = replicas.get(key);
          if (replica) visit(replica, item);
        }
      }
    }
  }

  #replicas(): Replica[] {
    return [...this.#used.values()].flatMap(({ replicas }) => [...replicas.values()]);
  }

  #ask(replica: Replica): void {
    this.#unanswered.add(replica);
    const known = replica.isFollowing ? { revision: replica.revision } : undefined;
    this.#host.session.post({ t: 'open', address: addressOf(replica), known });
  }

  #use(view: ShownView): Used {
    let used = this.#used.get(view.name);
    if (!used) {
      used = { view, replicas: new Map() };
      this.#used.set(view.name, used);
      for (const { entry } of this.#host.outbox.held.values()) this.#show(used, undefined, entry);
    }
    return used;
  }

  #show({ view, replicas }: Used, last: OutboxEntry | undefined, entry: OutboxEntry | undefined): void {
    const { outbox, report } = this.#host;
    const keys = entry ? keysOf(view, entry.payload, report) : [];
    // An entry moves when its key was a provisional id.
    for (const key of last && last.payload !== entry?.payload ? keysOf(view, last.payload, report) : []) {
      const replica = keys.includes(key) ? undefined : replicas.get(key);
      replica?.show(last?.key as string, undefined);
      if (replica?.isUnused) replicas.delete(key);
    }
    if (!entry) return;
    for (const key of keys) {
      const replica = this.find(view, key);
      replicas.set(key, replica);
      replica.show(entry.key, entry);
    }
    const isTakenBack = keys.length > 0 && entry.state === 'failed' && view.overlay && !view.overlayFailed;
    if (isTakenBack && last?.state !== 'failed' && outbox.isOwn(entry) && !view.isMoot?.(entry)) {
      const message = `A change to "${view.name}" failed and is not shown. ${entry.error?.message}`;
      queueMicrotask(() => report({ code: 'send-failed', message }));
    }
  }
}
