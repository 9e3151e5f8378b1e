import type { Entry } from '../core/entry.ts';
import type { FeedItem } from '../core/feed.ts';
import { Outbox } from '../core/outbox.ts';
import { Streams } from '../core/streams.ts';
import type { RecordHost } from '../core/view-record.ts';
import { randomId, TAB_PROTOCOL_VERSION } from '../protocol/names.ts';
import type { Cursor } from '../protocol/wire.ts';
import { Database, type Write } from '../storage/database.ts';
import { FeedStore } from '../storage/feed-store.ts';
import { LocalStore } from '../storage/local-store.ts';
import { OutboxStore } from '../storage/outbox-store.ts';
import { SavedCommands } from '../storage/saved-commands.ts';
import type { Status, TabMessage } from './api.ts';
import { Backend } from './backend.ts';
import { answerCall } from './calls.ts';
import { now } from './clock.ts';
import { applyCommands } from './commands.ts';
import type { WorkerOptions } from './options.ts';
import type { PluginHooks, PluginHost } from './plugins.ts';
import { areCommands } from './stashed-commands.ts';
import { type Deliver, type Offer, Tabs } from './tabs.ts';
import { Tokens } from './tokens.ts';
import { Uploads } from './uploads.ts';
import { Views } from './views.ts';

/** One spell of ownership, as the worker that holds the lock grants it. */
export interface Term {
  account: string;
  options: WorkerOptions;
  signal: AbortSignal;
  /** Ends the term. Memory may be ahead of the disk by then, so the next owner starts from the disk. */
  stop(error?: unknown): void;
  deliver: Deliver;
}

interface Stored {
  database: Database;
  feed: FeedStore;
  local: LocalStore;
  savedCommands: SavedCommands;
  outboxStore: OutboxStore;
  entries: Entry[];
  cursors: [string, Cursor][];
}

/**
 * The worker in charge of one account. It works in turns, one at a time:
 *
 *     apply the tabs' commands -> take what is due -> one transaction -> tell tabs, send attempts -> reads
 *
 * A turn starts at once when none is running, and covers whatever arrived during the last.
 */
export class Owner {
  readonly id = randomId();
  readonly account: string;
  readonly options: WorkerOptions;
  readonly signal: AbortSignal;
  readonly database: Database;
  readonly feed: FeedStore;
  readonly local: LocalStore;
  readonly savedCommands: SavedCommands;
  readonly outbox: Outbox;
  readonly streams: Streams;
  readonly tabs: Tabs;
  readonly tokens: Tokens;
  readonly plugins = new Map<string, PluginHooks>();
  readonly views: Views;
  readonly backend: Backend;
  readonly #term: Term;
  readonly #outboxStore: OutboxStore;
  readonly #uploads: Uploads;
  readonly #offers: Offer[] = [];
  readonly #reads: (() => Promise<void>)[] = [];
  /** Nothing is sent before a tab has asked for this account, so a signed-out account stays quiet. */
  #greeted = false;
  #paused = false;
  #turning = false;
  #turnDue = false;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #reportedStatus = '';
  /** As of the last turn's items. The streams go on while those are stored, and tabs don't have that yet. */
  #catchUp: Status['catchUp'];

  static async start(term: Term): Promise<Owner> {
    const database = await Database.open(term.account, term.signal, term.stop);
    const outboxStore = new OutboxStore();
    const savedCommands = new SavedCommands();
    const local = new LocalStore();
    // Records are first folded in a turn, so by then the owner is there.
    const host: RecordHost = {
      account: term.account,
      isInOutbox: (key) => owner.outbox.isUnsettled(key),
      report: (error) => owner.tabs.broadcast({ t: 'problem', error }),
    };
    const [feed, entries, cursors] = await Promise.all([
      FeedStore.load(database, term.options.views ?? [], host),
      outboxStore.load(database),
      database.getAll<[string, Cursor]>('cursors'),
      savedCommands.load(database),
      local.load(database),
    ]);
    const owner: Owner = new Owner(term, {
      database,
      feed,
      local,
      savedCommands,
      outboxStore,
      entries,
      cursors,
    });
    return owner;
  }

  private constructor(term: Term, stored: Stored) {
    const { transport, plugins = {} } = term.options;
    this.#term = term;
    this.account = term.account;
    this.options = term.options;
    this.signal = term.signal;
    this.database = stored.database;
    this.feed = stored.feed;
    this.local = stored.local;
    this.savedCommands = stored.savedCommands;
    this.#outboxStore = stored.outboxStore;
    this.outbox = new Outbox(stored.entries, transport, now());
    this.streams = new Streams(stored.cursors);
    this.tabs = new Tabs(term.deliver, (tab) => this.#restore(tab), term.signal);
    this.tokens = new Tokens(this.tabs, term.account, transport.signIns);
    this.views = new Views(this);
    for (const entry of stored.entries) if (!entry.restored) this.tabs.track(entry.tab, 0);

    let open = transport.open.bind(transport);
    let { upload } = term.options;
    for (const [name, plugin] of Object.entries(plugins)) {
      const hooks = plugin(this.#pluginHost());
      this.plugins.set(name, hooks);
      open = hooks.wrapOpen?.(open) ?? open;
      upload &&= hooks.wrapUpload?.(upload) ?? upload;
    }
    this.backend = new Backend(this, open);
    this.#uploads = new Uploads(this, upload);
    this.views.discardMoot(this.outbox.stopped);
    term.signal.addEventListener('abort', () => {
      clearTimeout(this.#timer);
      this.backend.connection.close();
    });
  }

  get status(): Status {
    const { entries, confirmed, stopped, bytes } = this.outbox;
    const { connection, error } = this.backend.connection.report();
    const counts = { waiting: entries.size - confirmed.size, stopped: stopped.size || undefined, bytes };
    const { catchUp, stalled } = this.streams.progress();
    return { connection, error, ...counts, catchUp: this.#catchUp ?? catchUp, stalled };
  }

  receive(tab: string, message: TabMessage): void {
    // It was overtaken, on its way through a worker that the tab has since replaced. A welcomed tab says it all again.
    if ((message.stamp ?? Infinity) < (this.tabs.living.get(tab) ?? 0)) return;
    // A tab goes into bfcache and comes straight back. Its hello can arrive before the release of its lock is seen,
    // and the owner then takes it for dead. It must say hello again.
    if (message.t !== 'hello' && !this.tabs.living.has(tab)) this.tabs.send(tab, { t: 'owner', again: true });
    if (message.t === 'ping') {
      this.tabs.send(tab, { t: 'pong' });
    } else if (message.t === 'hello') {
      this.#greet(tab, message);
    } else if (message.t === 'commands' && message.stash && !areCommands(message.commands)) {
      this.tabs.send(tab, { t: 'unreadableStash', stash: message.stash });
    } else if (message.t === 'commands') {
      const commands = typeof message.commands === 'string' ? JSON.parse(message.commands) : message.commands;
      this.#offers.push({ from: tab, tab: message.tab, commands });
      this.turn();
    } else if (message.t === 'call') {
      void answerCall(this, tab, message);
    } else if (message.t === 'open') {
      this.views.open(tab, message.address, message.known);
    } else if (message.t === 'close') {
      this.views.close(tab, message.address);
    } else if (message.t === 'token') {
      this.tokens.receive(message.token, message.error);
    } else if (message.t === 'signal') {
      this.backend.connection.link?.signal?.(message.data);
    } else if (message.t === 'nudge') {
      this.#nudge();
    }
  }

  /** Runs `task` between two transactions, when the feed holds exactly what the tabs have been sent. */
  read<Value>(task: () => Value | Promise<Value>): Promise<Value> {
    return new Promise((resolve, reject) => {
      this.#reads.push(() => Promise.resolve().then(task).then(resolve, reject));
      this.turn();
    });
  }

  /** Ends the backoff of lanes and uploads. */
  wake(): void {
    this.outbox.lanes.wake();
    this.#uploads.wake();
    this.turn();
  }

  /** Asks for a turn. Call it after any change to the outbox or the streams. */
  turn(): void {
    this.#turnDue = true;
    if (this.#turning) return;
    this.#turning = true;
    queueMicrotask(() => this.#run().catch((error) => this.stop(error)));
  }

  stop(error?: unknown): void {
    this.tabs.flush();
    this.#term.stop(error);
  }

  #pluginHost(): PluginHost {
    const { id, account, options, signal, outbox, streams } = this;
    return {
      id,
      account,
      epoch: this.database.epoch,
      options,
      signal,
      tabs: this.tabs.attached,
      entries: outbox.entries,
      streams: streams.all,
      views: () => this.views.records,
      lane: (name) => outbox.lanes.get(name),
      status: () => this.status,
      connection: () => this.backend.connection,
      command: (name, randomId) => {
        const entry = outbox.entries.get(randomId);
        if (entry) outbox[name](entry, now());
        this.turn();
      },
      giveUp: (randomId, error) => {
        const entry = outbox.entries.get(randomId);
        if (entry?.state === 'queued') outbox.stop(entry, error);
        this.turn();
      },
      pause: (paused) => {
        this.#paused = paused;
        this.wake();
      },
      connect: (anew) => {
        if (anew) this.backend.connection.close();
        this.#nudge();
      },
      fetch: (stream) => {
        streams.demand(stream, now(), 'manual');
        this.turn();
      },
      flush: () => this.read(() => undefined),
    };
  }

  #nudge(): void {
    this.backend.connection.nudge();
    this.views.wake();
    this.wake();
  }

  async #run(): Promise<void> {
    while (this.#turnDue && !this.signal.aborted) {
      this.#turnDue = false;
      // Taken first, so that a read follows every command that its tab sent before it.
      const reads = this.#reads.splice(0);
      await this.#commit();
      for (const read of reads) if (!this.signal.aborted) await read();
    }
    this.#turning = false;
  }

  async #commit(): Promise<void> {
    const { outbox, streams, views, tabs, backend } = this;
    const { connection } = backend;
    const writes: Write[] = [];
    const offers = this.#offers.splice(0);
    for (const { tab, commands, from } of offers)
      await applyCommands(this, tab, commands, tab !== from, writes);
    if (this.signal.aborted) return;

    // No await from here to `append`: the items, their cursors and the entries they settle must match.
    const replyAt = outbox.awaitReplies(now());
    const sending = outbox.lanes.busy;
    connection.maintain(this.#greeted && (sending || tabs.attached.size > 0), sending);
    const { link } = connection;
    const work = outbox.lanes.take(now(), link && !this.#paused ? { checks: !!link.check } : undefined);
    // Only an attempt could end it.
    if (!outbox.lanes.isTrying) connection.noteTrouble(undefined);
    const received = streams.takeChanges();
    if (this.#hasEchoes) views.echoes.beginTurn(received.items, link !== undefined);
    for (const entry of outbox.confirmed) if (!this.#awaitsUpdate(entry)) outbox.release(entry);
    const changes = outbox.takeChanges();
    this.#catchUp = streams.progress().catchUp;
    const settlements = Array.from(changes.removed, (removal) => views.describe(...removal));
    const items: FeedItem[] = [...received.items, ...settlements];
    views.advance(items);
    const fetchAt = backend.fetch();
    this.#outboxStore.write(changes, writes);
    for (const [stream, cursor] of received.cursors)
      writes.push(['cursors', stream, cursor && [stream, cursor]]);
    const deadline = Math.min(fetchAt, replyAt, connection.deadline, outbox.lanes.deadline, views.deadline);

    const json = await this.feed.append(items, writes, now());
    if (writes.length > 0) await this.feed.commit(writes);
    const values = await this.local.takeChanges(this.database);
    if (this.signal.aborted) return;

    this.#schedule(Math.min(deadline, this.feed.checkpointAt));
    const newsByTab = views.takeNews();
    for (const tab of tabs.attached) {
      const news = newsByTab.get(tab);
      if (items.length > 0 || news) tabs.send(tab, { t: 'feed', json, news });
    }
    if (values.length > 0) tabs.broadcast({ t: 'local', values });
    tabs.reportSaved(changes.changed, offers);
    this.#reportStatus();
    tabs.flush();
    backend.dispatch(link, work);
    this.#uploads.sync([...changes.changed, ...changes.removed.keys()]);
    for (const hooks of this.plugins.values()) hooks.committed?.(changes, items);
    views.discardMoot(changes.changed);
  }

  /** A confirmed entry stays until its update is stored, so that it never blinks out of a view. */
  #awaitsUpdate(entry: Entry): boolean {
    if (entry.at) return this.streams.awaits(entry.at);
    return this.#hasEchoes && this.views.echoes.awaits(entry);
  }

  get #hasEchoes(): boolean {
    return (this.options.transport.echo ?? 'randomId') === 'randomId';
  }

  #schedule(deadline: number): void {
    clearTimeout(this.#timer);
    if (deadline < Infinity) this.#timer = setTimeout(() => this.turn(), Math.max(0, deadline - now()));
  }

  #reportStatus(): void {
    const { status } = this;
    const json = JSON.stringify(status);
    if (json !== this.#reportedStatus) this.tabs.broadcast({ t: 'status', status });
    this.#reportedStatus = json;
  }

  #greet(tab: string, { id, version, position, hasStashed }: TabMessage & { t: 'hello' }): void {
    const { tabs, feed, outbox } = this;
    if (version !== TAB_PROTOCOL_VERSION) {
      tabs.send(tab, { t: 'outdated' });
      return;
    }
    tabs.track(tab, id);
    // The tab opens its views again after the welcome.
    if (tabs.attached.has(tab)) this.views.close(tab);
    if (!position) this.options.transport.signIns?.note(this.account);
    this.read(async () => {
      // A worker that was stuck may not know yet that it was replaced, and must not take a tab back in time.
      // Any read finds out.
      const signedOut = await this.database.get<{ discard: boolean }>('meta', 'signedOut');
      const missed = position && (await feed.since(position));
      const settled = (position || hasStashed) && !missed ? await feed.settlements() : undefined;
      if (tabs.living.has(tab)) tabs.attached.add(tab);
      const entries = [...outbox.entries.values()];
      const { log, at } = feed;
      tabs.send(tab, {
        t: 'welcome',
        id,
        position: { log, at },
        missed,
        settled,
        entries,
        local: [...this.local.values.values()],
      });
      // Only a sign-out replaces the feed of a database. This tab missed it, in bfcache or between two owners.
      if (signedOut && position && position.log !== log) {
        tabs.send(tab, { t: 'signedOut', ...signedOut });
        return;
      }
      tabs.send(tab, { t: 'status', status: this.status });
      if (!this.#greeted) this.#uploads.sync(entries);
      this.#greeted = true;
      // A tab that has just opened may bring a new sign-in, or a network that is back.
      if (!position) this.backend.connection.nudge();
      this.turn();
    }).catch((error) => this.stop(error));
  }

  #restore(tab: string): void {
    for (const entry of this.outbox.entries.values()) {
      if (entry.tab === tab) this.outbox.update(entry, { restored: true });
    }
    this.views.close(tab);
  }
}
