import { isInDoubt } from '../core/doubt.ts';
import type { Entry, Settlement } from '../core/entry.ts';
import type { FeedItem } from '../core/feed.ts';
import type { Outbox } from '../core/outbox.ts';
import { canGuess, keysOf } from '../core/view.ts';
import { TabpostError, toError, toFailure } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import type { FeedStore } from '../storage/feed-store.ts';
import type { ViewCache } from '../storage/view-cache.ts';
import type { Transport } from '../transports/transport.ts';
import type { ViewAddress, ViewNews } from './api.ts';
import { Echoes } from './echoes.ts';
import { type LoadHost, OpenRecord } from './open-record.ts';
import type { Tabs } from './tabs.ts';
import { streamsOf } from './view-refill.ts';

const MAX_FILLS = 10;

interface ViewsHost extends LoadHost {
  readonly feed: Pick<FeedStore, 'views' | 'fold'>;
  readonly options: { transport: Pick<Transport, 'echo'> };
  readonly outbox: Pick<Outbox, 'discard' | 'lanes' | 'entries' | 'confirmed'>;
  readonly tabs: Pick<Tabs, 'send' | 'attached'>;
  read<Value>(task: () => Value | Promise<Value>): Promise<Value>;
  stop(error: unknown): void;
}

const nameOf = (view: string, key: string) => JSON.stringify([view, key]);
const ignore = () => undefined;

/** The views that tabs have open. It keeps them loaded, and tells the tabs of changes that are not updates. */
export class Views {
  /** When `advance` should next be called. */
  deadline = Infinity;
  readonly echoes: Echoes;
  readonly #host: ViewsHost;
  /** In the order of opening. */
  readonly #open = new Map<string, OpenRecord>();
  /** Those that may have a load to start or to land, so that a turn never costs as much as all open records. */
  readonly #busy = new Set<OpenRecord>();
  #changed: OpenRecord[] = [];
  #streamCount = 0;

  constructor(host: ViewsHost) {
    this.#host = host;
    this.echoes = new Echoes((data) => this.#recordsOf(data), host.outbox);
  }

  get records(): Iterable<OpenRecord> {
    return this.#open.values();
  }

  /** The streams of the open records, the latest opened first. */
  *streams(): Iterable<string> {
    for (const { record } of [...this.#open.values()].reverse()) yield* streamsOf(record) ?? [];
  }

  /** A tab that names the record's `revision` has the state already. */
  open(tab: string, address: ViewAddress, known: { revision?: string } | undefined): void {
    const { tabs, feed } = this.#host;
    // At once, since the next turn may confirm a send.
    if (!feed.views.has(address.view)) this.echoes.foreignTabs.add(tab);
    const send = (news: ViewNews) => tabs.send(tab, { t: 'views', news: [news] });
    this.#use(address, (open) => {
      // It is as new to this tab as it was to the first.
      if (open.tabs.size > 0 && !known) open.wake();
      if (tabs.attached.has(tab)) open.tabs.add(tab);
      send(open.news(known && known.revision === open.record.revision ? 'status' : 'state'));
    }).catch((thrown) => {
      const error = toFailure(thrown, 'view-failed');
      if (/^(fenced|storage-)/.test(error.code)) this.#host.stop(thrown);
      else send({ view: address.view, key: address.key, status: 'loading', error });
    });
  }

  /** Without an address, everything that the tab has open. */
  close(tab: string, address?: ViewAddress): void {
    if (!address) this.echoes.foreignTabs.delete(tab);
    const task = async () => {
      for (const open of address
        ? [this.#open.get(nameOf(address.view, address.key))]
        : this.#open.values()) {
        open?.tabs.delete(tab);
        if (open) await this.#closeIfUnused(open);
      }
    };
    this.#host.read(task).catch((error) => this.#host.stop(error));
  }

  async load(
    address: ViewAddress,
    params: Json | undefined,
    revision: string | undefined,
    isNext?: boolean,
  ): Promise<undefined> {
    try {
      return await new Promise((resolve, reject) => {
        this.#use(address, ({ requests }) => {
          requests.push({
            params,
            isNext,
            revision,
            settle: (error) => (error ? reject(toError(error)) : resolve(undefined)),
          });
        }).catch(reject);
      });
    } finally {
      this.close('', address);
    }
  }

  /** The connection is new, or a tab was focused. */
  wake(): void {
    for (const open of this.#open.values()) {
      open.wake();
      this.#busy.add(open);
    }
  }

  /** The source has begun anew, and can't replay what it has missed. */
  noteGap(): void {
    this.echoes.noteGap();
    for (const open of this.#busy) open.noteGap();
  }

  /** Adds what the views must know of an entry that leaves the outbox without its update. */
  describe(entry: Entry, settlement: Settlement): Settlement {
    const end = this.echoes.end(entry);
    if (!end && !this.#hasNoUpdates) return settlement;
    const { payload: operation, result: _, ...fields } = entry;
    const views = this.#recordsOf(operation).map(([{ view }]) => view);
    const canKeep = !end || views.every(canGuess);
    if (views.length === 0 || (end === 'skipped' && !canKeep)) return settlement;
    if (end === 'covered' || !canKeep || isInDoubt(entry))
      return { ...settlement, operation, unechoed: true };
    if (settlement.state !== 'sent') return settlement;
    return { ...settlement, operation, fields, skipped: end === 'skipped' || undefined };
  }

  /** The next items of the feed. It runs before they are stored, so that a load is stored with them. */
  advance(items: FeedItem[]): void {
    for (const cache of items.length > 0 ? this.#host.feed.views.values() : []) {
      const routed = cache.follow(items);
      for (const key of routed.keys()) {
        const open = this.#open.get(nameOf(cache.view.name, key));
        if (open) this.#busy.add(open);
      }
      for (const open of this.#busy) {
        if (open.record.view === cache.view) open.follow(items, routed.get(open.record.key) ?? []);
      }
    }

    for (const entry of this.echoes.overdue) {
      for (const [{ view }, key] of this.#recordsOf(entry.payload))
        this.#open.get(nameOf(view.name, key))?.noteOverdue(entry, this.echoes.cutOff.has(entry));
    }
    const streamCount = this.#host.streams.all.size;
    if (streamCount > this.#streamCount) for (const open of this.#open.values()) this.#busy.add(open);
    this.#streamCount = streamCount;

    this.deadline = this.echoes.deadline;
    let running = [...this.#busy].filter((open) => open.isLoading).length;
    for (const open of [...this.#busy].reverse()) {
      running -= Number(open.isLoading);
      this.deadline = Math.min(this.deadline, open.advance(running < MAX_FILLS, this.#isRacing(open)));
      running += Number(open.isLoading);
      if (open.change || open.answers.length > 0) this.#changed.push(open);
      if (open.isIdle) this.#busy.delete(open);
    }
    if (this.#changed.length > 0 && this.#busy.size > 0) this.#host.turn();
  }

  /** Call once the turn is stored. Returns each tab's news, which go with the turn's items. */
  takeNews(): Map<string, ViewNews[]> {
    const byTab = new Map<string, ViewNews[]>();
    for (const open of this.#changed.splice(0)) {
      const news = open.change && open.news(open.change);
      open.change = undefined;
      for (const tab of open.tabs) {
        if (!byTab.has(tab)) byTab.set(tab, []);
        if (news) byTab.get(tab)?.push(news);
      }
      // A promise carries the answer, so it follows the news.
      for (const answer of open.answers.splice(0)) answer();
    }
    return byTab;
  }

  /** Call with entries that the tabs have been told of. */
  discardMoot(entries: Iterable<Entry>): void {
    for (const entry of entries) {
      if (
        entry.state !== 'failed' ||
        !this.#recordsOf(entry.payload).some(([{ view }]) => view.isMoot?.(entry))
      )
        continue;
      this.#host.outbox.discard(entry);
      this.#host.turn();
    }
  }

  get #hasNoUpdates(): boolean {
    return this.#host.options.transport.echo === 'none';
  }

  #isRacing({ record: { view, key } }: OpenRecord): boolean {
    for (const { payload } of this.#hasNoUpdates ? this.#host.outbox.lanes.flying() : [])
      if (keysOf(view, payload, ignore).includes(key)) return true;
    return false;
  }

  #recordsOf(data: unknown): [ViewCache, string][] {
    return [...this.#host.feed.views.values()].flatMap((cache) =>
      keysOf(cache.view, data, ignore).map((key): [ViewCache, string] => [cache, key]),
    );
  }

  #attend(name: string): void {
    const open = this.#open.get(name);
    if (open) this.#busy.add(open);
    this.#host.turn();
  }

  /** Runs `task` between two turns, with the record open. */
  #use({ view, version, key }: ViewAddress, task: (open: OpenRecord) => void): Promise<void> {
    const { feed } = this.#host;
    return this.#host.read(async () => {
      const cache = feed.views.get(view);
      if (!cache)
        throw new TabpostError('unknown-view', `Add the view "${view}" to the views of startWorker.`);
      if (cache.view.version !== version)
        throw new TabpostError(
          'outdated',
          `The worker has another version of the view "${view}". Reload the page.`,
        );
      let open = this.#open.get(nameOf(view, key));
      if (!open) {
        await feed.fold();
        open = new OpenRecord(await cache.read(key), cache, this.#host, () =>
          this.#attend(nameOf(view, key)),
        );
        cache.open.set(key, open.record);
        this.#open.set(nameOf(view, key), open);
      }
      task(open);
      this.#attend(nameOf(view, key));
    });
  }

  async #closeIfUnused(open: OpenRecord): Promise<void> {
    if (open.tabs.size > 0 || open.requests.length > 0) return;
    const { feed } = this.#host;
    const { view, key } = open.record;
    // While it is still open, or the items that it has taken would be folded into it again.
    await feed.fold();
    feed.views.get(view.name)?.open.delete(key);
    this.#open.delete(nameOf(view.name, key));
    this.#busy.delete(open);
    open.close();
  }
}
