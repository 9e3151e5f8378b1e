import { chatOf } from '../chat/protocol.ts';
import { type FeedItem, isReset, isSettlement } from '../core/feed.ts';
import { chatEvents } from '../core/timeline.ts';
import { copyPayload, type Json } from '../protocol/json.ts';
import type { OwnerMessage, Status } from '../worker/api.ts';
import { type Chat, LiveChat } from './chat.ts';
import { checkName } from './draft.ts';
import type { SendHandle } from './handle.ts';
import { Listeners, type Report, reporter } from './listeners.ts';
import type { ConnectOptions } from './options.ts';
import type { Outbox, SendOptions } from './outbox.ts';
import type { OutboxEntry } from './outbox-entry.ts';
import { OutboxMirror } from './outbox-mirror.ts';
import { Session } from './session.ts';
import { Subscriptions, type UpdateEvent } from './subscriptions.ts';

/** The app's own types, declared once: `connect<{ body: { text: string } }>(…)`. Each defaults to any JSON. */
export interface Schema {
  /** Of a chat message. */
  body?: unknown;
  /** What `client.send()` takes. */
  operation?: unknown;
  /** The `data` of an update. */
  update?: unknown;
  signal?: unknown;
}

export type Declared<S extends Schema, Key extends keyof Schema> = unknown extends S[Key] ? Json : S[Key];

/** Opens this tab's client for an account. During server rendering it stays idle. */
export function connect<S extends Schema = Schema>(options: ConnectOptions): Client<S> {
  return new Client<S>(options);
}

export class Client<S extends Schema = Schema> {
  readonly account: string;
  /** Applies to sends made from now on. */
  pendingDelayMs: number;
  readonly #maxMessages: number;
  readonly #report: Report;
  readonly #session: Session;
  readonly #outbox: OutboxMirror;
  readonly #subscriptions: Subscriptions;
  readonly #chats = new Map<string, LiveChat>();
  readonly #statusListeners = new Listeners<Status>();
  readonly #signalListeners = new Listeners<Declared<S, 'signal'>>();
  /** Kept until the outbox changes, so that opening many chats reads a full outbox once. */
  #entriesByChat: Map<string | undefined, OutboxEntry[]> | undefined;
  #status: Status = { connection: 'connecting', waiting: 0, bytes: 0, stalled: false };

  constructor(options: ConnectOptions) {
    checkName('account', options.account);
    this.account = options.account;
    this.pendingDelayMs = options.pendingDelayMs ?? 1000;
    this.#maxMessages = options.maxMessages ?? 10_000;
    this.#report = reporter(options);
    this.#session = new Session(options, {
      state: () => ({ position: this.#subscriptions.position, watching: this.#outbox.watching }),
      message: (message) => this.#receive(message),
      failed: (error) => this.#setStatus({ ...this.#status, connection: 'offline', error }),
      outdated: () => this.#setStatus({ ...this.#status, outdated: true }),
      failedSends: () => this.#outbox.refusedSends(),
    });
    this.#subscriptions = new Subscriptions(this.#session);
    this.#outbox = new OutboxMirror({
      session: this.#session,
      status: () => this.#status,
      pendingDelayMs: () => this.pendingDelayMs,
      changed: (last, entry) => {
        this.#entriesByChat = undefined;
        this.#show(last, entry);
      },
    });
    if (typeof document !== 'undefined') this.#session.start();
  }

  /** An immutable snapshot. */
  get status(): Status {
    return this.#status;
  }

  get outbox(): Outbox {
    return this.#outbox;
  }

  /** Returns a function that unsubscribes. */
  readonly onStatus = this.#statusListeners.add;
  readonly onSignal = this.#signalListeners.add;

  /** The same object for the same id. */
  chat(id: string): Chat<Declared<S, 'body'>> {
    let chat = this.#chats.get(id);
    if (!chat) {
      checkName('chat id', id);
      const { account } = this;
      chat = new LiveChat(id, {
        account,
        maxMessages: this.#maxMessages,
        session: this.#session,
        outbox: this.#outbox,
      });
      this.#chats.set(id, chat);
      this.#entriesByChat ??= groupByChat(this.#outbox.known.values());
      for (const entry of this.#entriesByChat.get(id) ?? []) this.#show(entry, entry);
      chat.open();
    }
    return chat as Chat as Chat<never>;
  }

  /** Sends any JSON operation. Those on one lane take effect in order. Throws if it can't be sent at all. */
  send(lane: string, operation: Declared<S, 'operation'>, options?: SendOptions): SendHandle {
    return this.#outbox.send(lane, operation, options);
  }

  /** Delivers every stream's updates in order. It replays from `after`, or else begins with a reset. */
  subscribe(
    listener: (event: UpdateEvent<Declared<S, 'update'>>) => void,
    { after }: { after?: string } = {},
  ): () => void {
    return this.#subscriptions.add(listener as (event: UpdateEvent) => void, after);
  }

  /** Live only, such as typing: never stored, and dropped while offline. */
  signal(data: Declared<S, 'signal'>): void {
    this.#session.post({ t: 'signal', data: copyPayload(data).payload });
  }

  /** Reads from the server. Rejects with the code `offline` without a connection. */
  async query<Result = Json>(name: string, params: unknown = null): Promise<Result> {
    checkName('query', name);
    return (await this.#session.call('query', [name, copyPayload(params).payload])) as Result;
  }

  /** Calls a plugin of the owner. The request is repeated if the owner changes before it answers. */
  async callPlugin<Result = unknown>(name: string, request?: unknown): Promise<Result> {
    return (await this.#session.call('plugin', [name, structuredClone(request)])) as Result;
  }

  /** Detaches this tab. Its sends go on without it. */
  async close(): Promise<void> {
    // What can't be saved is stashed instead.
    if (this.#session.commands.count > 0) await this.#session.call('flush', []).catch(() => undefined);
    this.#close(true);
  }

  /**
   * Closes the account's client in every tab, closes its socket and erases what it received. Unsent entries
   * wait for the account's next sign-in, unless `discard` is set.
   */
  async signOut({ discard = false } = {}): Promise<void> {
    await this.#session.call('signOut', [discard]);
  }

  #receive(message: OwnerMessage): void {
    if (message.t === 'feed') this.#takeFeed(JSON.parse(message.json));
    else if (message.t === 'entries') this.#outbox.merge(message.entries);
    else if (message.t === 'added') for (const [key, order] of message.added) this.#outbox.place(key, order);
    else if (message.t === 'sent')
      for (const [key, result] of message.sent) this.#outbox.confirm(key, result);
    else if (message.t === 'status') this.#setStatus(message.status);
    else if (message.t === 'signal') this.#signalListeners.emit(message.data as Declared<S, 'signal'>);
    else if (message.t === 'problem') this.#report(message.error);
    else if (message.t === 'welcome') this.#rejoin(message);
    else if (message.t === 'signedOut') {
      this.#close(!message.discard);
      this.#subscriptions.signedOut();
      for (const chat of this.#chats.values()) chat.clear();
    }
  }

  #rejoin({ position, missed, entries }: OwnerMessage & { t: 'welcome' }): void {
    for (const chat of this.#chats.values()) chat.open(!missed);
    if (missed) {
      this.#takeFeed(missed);
    } else {
      this.#outbox.reconcile(entries);
      this.#subscriptions.jump(position);
    }
    this.#outbox.merge(entries);
    this.#subscriptions.resume();
  }

  #takeFeed(items: FeedItem[]): void {
    const touched = new Set<LiveChat | undefined>();
    for (const item of items) {
      if (isSettlement(item)) this.#outbox.settle(item);
      if (isReset(item)) for (const chat of this.#chats.values()) chat.clear(item.stream);
      for (const event of this.#chats.size > 0 ? chatEvents(item) : []) {
        const chat = this.#chats.get(event.data.chat);
        chat?.apply(event);
        touched.add(chat);
      }
    }
    for (const chat of touched) chat?.trim();
    this.#subscriptions.advance(items);
  }

  #show({ key, payload }: OutboxEntry, entry: OutboxEntry | undefined): void {
    this.#chats
      .get(chatOf(payload) ?? '')
      ?.show(key, entry && this.#outbox.isShown(entry) ? entry : undefined);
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

/** Not `Map.groupBy`, which a server that renders on Node 20 lacks. */
function groupByChat(entries: Iterable<OutboxEntry>): Map<string | undefined, OutboxEntry[]> {
  const groups = new Map<string | undefined, OutboxEntry[]>();
  for (const entry of entries) {
    const chat = chatOf(entry.payload);
    const group = groups.get(chat);
    if (group) group.push(entry);
    else groups.set(chat, [entry]);
  }
  return groups;
}
