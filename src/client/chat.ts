import type { MessageId } from '../chat/protocol.ts';
import type { Parent } from '../core/parents.ts';
import { type ChatEvent, Timeline } from '../core/timeline.ts';
import { TabpostError } from '../protocol/errors.ts';
import type { Json, JsonObject } from '../protocol/json.ts';
import { composeMessages, type Message, type Shown } from './chat-view.ts';
import type { SendHandle } from './handle.ts';
import { Listeners } from './listeners.ts';
import type { OutboxEntry } from './outbox-entry.ts';
import type { OutboxMirror } from './outbox-mirror.ts';
import type { Session } from './session.ts';

const PAGE_SIZE = 50;
/** A page is skipped when the chat's oldest message changed while it travelled. */
const MAX_PAGE_TRIES = 5;

export interface ChatSendOptions {
  files?: Iterable<Blob>;
  /** The key of the message to reply to, confirmed or not. */
  replyTo?: string;
  /** With `false` the message gets a lane of its own, and may overtake earlier ones. */
  ordered?: boolean;
}

/** One chat, in one tab. Messages are named by `key`, which works at every stage and after a reload. */
export interface Chat<Body = Json> {
  readonly id: string;
  /** An immutable snapshot: confirmed messages in the server's order, then this tab's and restored sends. */
  readonly messages: readonly Message<Body>[];
  /** Whether the stored messages have been read. */
  readonly loaded: boolean;
  readonly hasOlder: boolean;
  /** The position up to which each user has read. */
  readonly reads: ReadonlyMap<string, number>;
  subscribe(listener: () => void): () => void;
  /** The message is in `messages` when this returns. Throws a `TabpostError` for a body that can't be sent. */
  send(body: Body, options?: ChatSendOptions): SendHandle;
  retry(key: string): SendHandle;
  cancel(key: string): Promise<void>;
  edit(key: string, body: Body): SendHandle;
  /** Cancels an unconfirmed message, and deletes it if that comes too late. */
  delete(key: string): SendHandle;
  react(key: string, emoji: string, on?: boolean): SendHandle;
  /** Marks the confirmed messages as read. Returns nothing if they already are. */
  markRead(): SendHandle | undefined;
  /** Fetches the page before the oldest message. Rejects with the code `offline` without a connection. */
  loadOlder(limit?: number): Promise<void>;
  /** The message that this one replies to, if it is loaded. */
  repliedTo(message: Message<Body>): Message<Body> | undefined;
}

export interface ChatHost {
  account: string;
  maxMessages: number;
  session: Session;
  outbox: OutboxMirror;
}

export class LiveChat implements Chat {
  readonly id: string;
  loaded = false;
  readonly #host: ChatHost;
  readonly #entries = new Map<string, Shown>();
  /** Sent entries that left the outbox while the chat wasn't following the feed. They stay until it is. */
  readonly #departed = new Set<string>();
  readonly #listeners = new Listeners();
  #timeline = new Timeline();
  #snapshot: readonly Message[] | undefined;
  #limit: number;
  /** Updates apply only once the stored window is here: until then, it will include them. */
  #feed: 'detached' | 'opening' | 'live' = 'detached';
  #opened: Promise<unknown> | undefined;
  #loadingOlder: Promise<void> | undefined;
  #markedRead = -Infinity;

  constructor(id: string, host: ChatHost) {
    this.id = id;
    this.#host = host;
    this.#limit = host.maxMessages;
  }

  readonly subscribe = this.#listeners.add;

  get messages(): readonly Message[] {
    this.#snapshot ??= composeMessages(this.#timeline, this.#entries.values(), this.#host.account);
    return this.#snapshot;
  }

  get hasOlder(): boolean {
    return this.#timeline.more;
  }

  get reads(): ReadonlyMap<string, number> {
    return this.#timeline.reads;
  }

  send(body: Json, { files, replyTo, ordered = true }: ChatSendOptions = {}): SendHandle {
    const target = replyTo === undefined ? undefined : this.#target(replyTo, { field: 'replyTo' });
    const operation = this.#operation('send', { body: checkBody(body) });
    if (target) operation.replyTo = target.id;
    const lane = ordered ? this.id : crypto.randomUUID();
    return this.#host.outbox.send(lane, operation, { files, parent: target?.parent });
  }

  retry(key: string): SendHandle {
    return this.#host.outbox.retry(key);
  }

  cancel(key: string): Promise<void> {
    return this.#host.outbox.cancel(key);
  }

  edit(key: string, body: Json): SendHandle {
    return this.#act(key, 'edit', { body: checkBody(body) }, { body });
  }

  delete(key: string): SendHandle {
    const handle = this.#act(key, 'delete', {});
    if (this.#entries.has(key)) void this.cancel(key);
    return handle;
  }

  react(key: string, emoji: string, on = true): SendHandle {
    return this.#act(key, 'react', { emoji, on });
  }

  markRead(): SendHandle | undefined {
    const position = this.#timeline.messages.at(-1)?.position ?? -Infinity;
    if (position <= Math.max(this.#markedRead, this.reads.get(this.#host.account) ?? -Infinity))
      return undefined;
    this.#markedRead = position;
    // Read marks only ever rise, so they share a lane where no upload can hold them up.
    return this.#host.outbox.send('chat.read', this.#operation('read', { position }), { maxAgeMs: Infinity });
  }

  loadOlder(limit = PAGE_SIZE): Promise<void> {
    this.#loadingOlder ??= this.#loadOlder(limit).finally(() => {
      this.#loadingOlder = undefined;
    });
    return this.#loadingOlder;
  }

  repliedTo({ replyTo, replyToKey }: Message): Message | undefined {
    if (replyTo === undefined && replyToKey === undefined) return undefined;
    return this.messages.findLast(
      ({ key, id, state }) => key === replyToKey || (id === replyTo && state === 'sent'),
    );
  }

  /** Reads the stored window, unless the chat is following the feed. With `again`, the feed had a gap. */
  open(again?: boolean): void {
    if (this.#feed === 'opening' || (this.#feed === 'live' && !again)) return;
    this.#feed = 'opening';
    this.#opened = this.#host.session.call('open', [this.id], (events) => {
      this.#feed = 'live';
      this.loaded = true;
      for (const key of this.#departed) this.#entries.delete(key);
      this.#departed.clear();
      this.clear();
      for (const event of events) this.apply(event);
    });
    this.#opened.catch(() => {
      this.#feed = 'detached';
    });
  }

  apply(event: ChatEvent): void {
    if (this.#feed !== 'live') return;
    this.#timeline.apply(event);
    this.#changed();
  }

  /** Call after a run of `apply`. */
  trim(): void {
    if (!this.#loadingOlder) this.#timeline.trim(this.#limit);
  }

  /** With `stream`, only if that stream carries this chat. */
  clear(stream?: string): void {
    if (stream !== undefined && stream !== this.#timeline.stream) return;
    this.#timeline = new Timeline();
    this.#markedRead = -Infinity;
    this.#changed();
  }

  show(key: string, entry: OutboxEntry | undefined): void {
    if (entry) this.#entries.set(key, { entry });
    else if (this.#feed !== 'live' && this.#entries.get(key)?.entry.state === 'sent') this.#departed.add(key);
    else if (!this.#entries.delete(key)) return;
    this.#changed();
  }

  async #loadOlder(limit: number): Promise<void> {
    this.open();
    await this.#opened;
    for (let tries = 0, done = false; !done && this.hasOlder && tries < MAX_PAGE_TRIES; tries++) {
      const before = this.#timeline.messages[0]?.position;
      await this.#host.session.call('history', [this.id, before, limit], (events) => {
        done = events.length > 0 && before === this.#timeline.messages[0]?.position;
        for (const event of done ? events : []) this.apply(event);
        if (done) this.#limit += limit;
      });
    }
  }

  #act(key: string, type: string, fields: JsonObject, merge?: JsonObject): SendHandle {
    const { id, parent } = this.#target(key, { field: 'id', bound: true, merge });
    return this.#host.outbox.send(this.id, this.#operation(type, { id, ...fields }), { parent });
  }

  /** A confirmed message's id, or else the link that gets the id when it is known. */
  #target(key: string, link: Omit<Parent, 'randomId'>): { id?: MessageId; parent?: Parent } {
    const confirmed = this.#timeline.byRandomId(key);
    if (!confirmed && this.#entries.has(key)) return { parent: { randomId: key, ...link } };
    const id = (confirmed ?? this.#timeline.messages.findLast((message) => message.key === key))?.id;
    if (id === undefined)
      throw new TabpostError('unknown-message', `This chat has no message with the key ${key}.`);
    return { id };
  }

  #operation(type: string, fields: JsonObject): JsonObject {
    return { type: `chat.${type}`, chat: this.id, ...fields };
  }

  #changed(): void {
    this.#snapshot = undefined;
    this.#listeners.emitSoon();
  }
}

/** A field that is undefined would be left out of the payload without a word. */
function checkBody(body: Json | undefined): Json {
  if (body === undefined) throw new TabpostError('invalid-payload', 'payload.body is not JSON: Undefined.');
  return body;
}
