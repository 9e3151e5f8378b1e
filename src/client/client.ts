import { type FeedItem, isSettlement } from '../core/feed.ts';
import type { Report, ShownView, ViewDefinition, ViewKey, ViewTypes } from '../core/view.ts';
import { copyPayload } from '../protocol/json.ts';
import type {
  Declared,
  QueryName,
  QueryParams,
  QueryResult,
  ResultOf,
  Schema,
  SnapshotItem,
  UndeclaredQuery,
} from '../protocol/schema.ts';
import type { OwnerMessage, Status, ViewNews } from '../worker/api.ts';
import { checkName } from './draft.ts';
import type { SendHandle } from './handle.ts';
import { Listeners, reporter } from './listeners.ts';
import { type Local, LocalMirror } from './local.ts';
import type { ConnectOptions } from './options.ts';
import type { Outbox, SendOptions } from './outbox.ts';
import { OutboxMirror } from './outbox-mirror.ts';
import { Session } from './session.ts';
import { Subscriptions, type UpdateEvent } from './subscriptions.ts';
import { type OpenOptions, openView, type View } from './view.ts';
import { Views } from './views.ts';

/** What a module, such as chat, sends and receives beside the app's own types. */
export interface ModuleTypes {
  operation: unknown;
  update: unknown;
}

type OutboxOf<S extends Schema, Operation> = Outbox<Operation, ResultOf<S, Operation>>;

/** One tab's way to the owner of an account. */
export class BaseClient<S extends Schema, Module extends ModuleTypes> {
  /** Vue leaves an object with a tag of its own unwrapped. Through its proxies, private fields can't be reached. */
  readonly [Symbol.toStringTag] = 'Tabpost';
  readonly account: string;
  /** Applies to sends made from now on. */
  pendingDelayMs: number;
  readonly #report: Report;
  readonly #session: Session;
  readonly #outbox: OutboxMirror;
  readonly #local: LocalMirror;
  readonly #subscriptions: Subscriptions;
  readonly #views: Views;
  readonly #statusListeners = new Listeners<Status>();
  readonly #signalListeners = new Listeners<Declared<S, 'signal'>>();
  #status: Status = { connection: 'connecting', waiting: 0, bytes: 0, stalled: false };

  constructor(options: ConnectOptions) {
    checkName('account', options.account);
    this.account = options.account;
    this.pendingDelayMs = options.pendingDelayMs ?? 1000;
    this.#report = reporter(options);
    // A copy, because a reactive object's `account` could change under the session.
    this.#session = new Session(
      { ...options },
      {
        state: () => ({ position: this.#subscriptions.position }),
        message: (message) => this.#receive(message),
        failed: (error) => this.#setStatus({ ...this.#status, connection: 'offline', error }),
        outdated: () => this.#setStatus({ ...this.#status, outdated: true }),
        failedSends: () => this.#outbox.failedSends(),
      },
    );
    this.#subscriptions = new Subscriptions(this.#session);
    this.#local = new LocalMirror(this.#session, this.#report);
    this.#outbox = new OutboxMirror({
      session: this.#session,
      local: this.#local,
      status: () => this.#status,
      pendingDelayMs: () => this.pendingDelayMs,
      changed: (last, entry) => this.#views.show(last, entry),
    });
    this.#views = new Views({
      account: this.account,
      session: this.#session,
      outbox: this.#outbox,
      report: this.#report,
    });
    if (typeof document !== 'undefined') this.#session.start();
  }

  /** An immutable snapshot. */
  get status(): Status {
    return this.#status;
  }

  get outbox(): OutboxOf<S, Declared<S, 'operation'> | Module['operation']> {
    return this.#outbox as Outbox<unknown, unknown> as OutboxOf<S, never>;
  }

  get local(): Local {
    return this.#local;
  }

  /** Returns a function that unsubscribes. */
  readonly onStatus = this.#statusListeners.add;
  readonly onSignal = this.#signalListeners.add;

  /** Opens one key of a view that the worker was given too. Close it when it is no longer shown. */
  view<T extends ViewTypes>(view: ViewDefinition<T>, key: ViewKey, options: OpenOptions = {}): View<T> {
    const name = Number.isFinite(key) ? String(key) : key;
    checkName('key', name);
    return openView(this.#views, view as ShownView, name, options) as View<T>;
  }

  /** Sends any JSON operation. Those on one lane take effect in order. Throws if it can't be sent at all. */
  send<Operation extends Declared<S, 'operation'>>(
    lane: string,
    operation: Operation,
    options?: SendOptions,
  ): SendHandle<ResultOf<S, Operation>> {
    return this.#outbox.send(lane, operation, options) as SendHandle<never>;
  }

  /** Delivers every stream's updates in order. It replays from `after`, or else begins with a reset. */
  subscribe(
    listener: (
      event: UpdateEvent<Declared<S, 'update'> | Module['update'], SnapshotItem<S> | Module['update']>,
    ) => void,
    { after }: { after?: string } = {},
  ): () => void {
    return this.#subscriptions.add(listener as (event: UpdateEvent) => void, after);
  }

  /** Live only, such as typing: never stored, and dropped while offline. */
  signal(data: Declared<S, 'signal'>): void {
    this.#session.post({ t: 'signal', data: copyPayload(data).payload });
  }

  /** Reads from the server. Rejects with the code `offline` without a connection. */
  query<Name extends QueryName<S>>(name: Name, params?: QueryParams<S, Name>): Promise<QueryResult<S, Name>>;
  query<Result>(name: UndeclaredQuery<S>, params?: unknown): Promise<Result>;
  async query(name: string, params: unknown = null): Promise<unknown> {
    checkName('query', name);
    return this.#session.call('query', [name, copyPayload(params).payload]);
  }

  /** Calls a plugin of the owner. The request is repeated if the owner changes before it answers. */
  async callPlugin<Result = unknown>(name: string, request?: unknown): Promise<Result> {
    return (await this.#session.call('plugin', [name, structuredClone(request)])) as Result;
  }

  /** Detaches this tab. Its sends go on without it. */
  async close(): Promise<void> {
    if (this.#session.staging.idle) await this.#session.staging.idle;
    // What can't be saved is stashed instead.
    if (this.#session.commands.count > 0) await this.#session.call('flush', []).catch(() => undefined);
    this.#close(true);
  }

  /**
   * Closes the account's client in every tab, closes its socket and erases what it received. Unsent entries
   * and local values wait for the account's next sign-in, unless `discard` is set.
   */
  async signOut({ discard = false } = {}): Promise<void> {
    if (this.#session.staging.idle) await this.#session.staging.idle;
    await this.#session.call('signOut', [discard]);
  }

  #receive(message: OwnerMessage): void {
    if (message.t === 'feed') this.#takeFeed(JSON.parse(message.json), message.news);
    else if (message.t === 'views') this.#views.take(message.news);
    else if (message.t === 'entries') this.#outbox.merge(message.entries);
    else if (message.t === 'added')
      for (const [key, order, createdAt, attempts] of message.added)
        this.#outbox.take(key, {
          t: 'placed',
          place: { order, createdAt, attempts, tab: this.#session.tab },
        });
    else if (message.t === 'sent')
      for (const [key, result] of message.sent) this.#outbox.take(key, { t: 'confirmed', result });
    else if (message.t === 'local') this.#local.take(message.values);
    else if (message.t === 'status') this.#setStatus(message.status);
    else if (message.t === 'signal') this.#signalListeners.emit(message.data as Declared<S, 'signal'>);
    else if (message.t === 'problem') this.#report(message.error);
    else if (message.t === 'welcome') this.#rejoin(message);
    else if (message.t === 'signedOut') {
      this.#close(!message.discard);
      this.#subscriptions.signedOut();
      this.#views.clear();
      this.#local.clear();
    }
  }

  #rejoin({ position, missed, settled = [], entries, local }: OwnerMessage & { t: 'welcome' }): void {
    this.#views.rejoin(missed);
    if (missed) {
      this.#takeFeed(missed);
    } else {
      this.#outbox.reconcile(entries, settled);
      this.#subscriptions.jump(position);
    }
    this.#outbox.merge(entries);
    this.#views.matchArrivals(missed ?? []);
    this.#local.take(local, true);
    this.#subscriptions.resume();
  }

  /** Subscribers come last, so that they find the views as of these items. */
  #takeFeed(items: FeedItem[], news: ViewNews[] = []): void {
    this.#views.follow(items);
    for (const item of items) if (isSettlement(item)) this.#outbox.settle(item);
    this.#views.take(news);
    this.#subscriptions.advance(items);
  }

  #setStatus(status: Status): void {
    if (this.#session.closed && status.connection !== 'closed') return;
    this.#status = this.#status.outdated ? { ...status, outdated: true } : status;
    this.#statusListeners.emit(this.#status);
  }

  #close(keepUnsaved: boolean): void {
    if (this.#session.closed) return;
    this.#session.close(keepUnsaved);
    this.#outbox.close();
    this.#setStatus({ connection: 'closed', waiting: 0, bytes: 0, stalled: false });
  }
}
