import type { Cancellation, SendHandle } from '../client/handle.ts';
import type { Outbox, SendOptions } from '../client/outbox.ts';
import type { ViewStatus } from '../client/replica.ts';
import type { View } from '../client/view.ts';
import type { OutboxEntry } from '../core/outbox-entry.ts';
import type { Parent } from '../core/parents.ts';
import { TabpostError } from '../protocol/errors.ts';
import type { Json, JsonObject } from '../protocol/json.ts';
import type { Message } from './messages.ts';
import type { ChatOperation, MessageId } from './protocol.ts';
import type { Timeline } from './timeline.ts';
import { type ChatTypes, PAGE_MESSAGES } from './view.ts';

/** A page is skipped when the chat's oldest message changed while it travelled. */
const MAX_PAGE_TRIES = 5;

export interface ChatSendOptions extends Pick<SendOptions, 'clears'> {
  files?: Iterable<Blob>;
  /** The key of the message to reply to, confirmed or not, or the id of one that need not be loaded. */
  replyTo?: string | { id: MessageId };
  /** With `false` the message gets a lane of its own, and may overtake earlier ones. */
  ordered?: boolean;
}

/** One chat, in one tab. Messages are named by `key`, which works at every stage and after a reload. */
export interface Chat<Body = Json> {
  readonly id: string;
  /** An immutable snapshot: confirmed messages in the server's order, then the unconfirmed sends of all tabs. */
  readonly messages: readonly Message<Body>[];
  /** `loading` until the newest messages have been fetched once, which happens by itself. */
  readonly status: ViewStatus;
  /** Whether the stored messages have been read. */
  readonly loaded: boolean;
  readonly hasOlder: boolean;
  /** The position up to which each user has read. */
  readonly reads: ReadonlyMap<string, number>;
  subscribe(listener: () => void): () => void;
  /** The message is in `messages` when this returns. Throws a `TabpostError` for a body that can't be sent. */
  send(body: Body, options?: ChatSendOptions): SendHandle;
  retry(key: string): SendHandle;
  /** Its `settled` is `sent` if this came too late. */
  cancel(key: string): Cancellation;
  /** Edits of one message that have not left yet are sent as one. */
  edit(key: string, body: Body): SendHandle;
  /** Cancels an unconfirmed message, and deletes it if that comes too late. */
  delete(key: string): SendHandle;
  react(key: string, emoji: string, on?: boolean): SendHandle;
  /** Ends a streamed message where it is. */
  stop(key: string): SendHandle;
  /** Marks the confirmed messages as read. Returns nothing if they already are. */
  markRead(): SendHandle | undefined;
  /** Fetches the page before the oldest message. Rejects with the code `offline` without a connection. */
  loadOlder(limit?: number): Promise<void>;
  /** The message that this one replies to, if it is loaded. */
  repliedTo(message: Pick<Message, 'replyTo' | 'replyToKey'>): Message<Body> | undefined;
  /** Stops following the chat once it has no subscriber, until `client.chat()` asks for it again. */
  close(): void;
}

/** The part of a client that a chat uses. All of it is public. */
export interface ChatHost {
  readonly account: string;
  readonly outbox: Pick<Outbox, 'retry' | 'cancel'>;
  send(lane: string, operation: Json, options: SendOptions): SendHandle;
}

/** A confirmed message's id, or else the parent that gives the id when it is known. */
interface Target {
  id?: MessageId;
  parent?: Parent;
}

/** The verbs of a chat, on top of its view. */
export class LiveChat implements Chat {
  readonly [Symbol.toStringTag] = 'Tabpost';
  readonly id: string;
  readonly #host: ChatHost;
  readonly #lazyView: View<ChatTypes>;
  /** Present while this holds the view open. */
  #release: (() => void) | undefined;
  #loadingOlder: Promise<void> | undefined;
  #markedRead: { timeline: Timeline; position: number } | undefined;

  constructor(id: string, host: ChatHost, lazyView: View<ChatTypes>) {
    this.id = id;
    this.#host = host;
    this.#lazyView = lazyView;
  }

  readonly subscribe = (listener: () => void): (() => void) => this.#lazyView.subscribe(listener);

  get messages(): readonly Message[] {
    return this.#lazyView.value;
  }

  get status(): ViewStatus {
    return this.#lazyView.status;
  }

  get loaded(): boolean {
    return this.status !== 'opening';
  }

  get hasOlder(): boolean {
    return this.#timeline.more;
  }

  get reads(): ReadonlyMap<string, number> {
    return this.#timeline.reads;
  }

  open(): void {
    this.#release ??= this.subscribe(() => undefined);
  }

  close(): void {
    this.#release?.();
    this.#release = undefined;
  }

  send(body: Json, { files, replyTo, ordered = true, clears }: ChatSendOptions = {}): SendHandle {
    const target: Target | undefined =
      typeof replyTo === 'string' ? this.#target(replyTo, { field: 'replyTo' }) : replyTo;
    const operation = this.#operation('send', { body: checkBody(body) });
    if (target) operation.replyTo = target.id;
    const lane = ordered ? this.id : crypto.randomUUID();
    return this.#host.send(lane, operation, { files, parent: target?.parent, clears });
  }

  retry(key: string): SendHandle {
    return this.#host.outbox.retry(key);
  }

  cancel(key: string): Cancellation {
    const isSent = this.#timeline.indexOfOwn(key) !== undefined;
    return isSent
      ? Object.assign(Promise.resolve(), { settled: Promise.resolve('sent' as const) })
      : this.#host.outbox.cancel(key);
  }

  edit(key: string, body: Json): SendHandle {
    return this.#act(key, 'edit', { body: checkBody(body) }, { body });
  }

  delete(key: string): SendHandle {
    const isUnconfirmed = this.#entryOf(key) !== undefined;
    const handle = this.#act(key, 'delete', {});
    if (isUnconfirmed) void this.cancel(key);
    return handle;
  }

  react(key: string, emoji: string, on = true): SendHandle {
    return this.#act(key, 'react', { emoji, on });
  }

  stop(key: string): SendHandle {
    // In a lane of its own, where no upload can hold it up.
    return this.#host.send(
      'chat.stop',
      this.#operation('stop', { id: this.#target(key, { field: 'id' }).id }),
      {},
    );
  }

  markRead(): SendHandle | undefined {
    const timeline = this.#timeline;
    const { id, position = -Infinity } = timeline.messages.at(-1) ?? {};
    const marked = this.#markedRead?.timeline === timeline ? this.#markedRead.position : -Infinity;
    if (position <= Math.max(marked, timeline.reads.get(this.#host.account) ?? -Infinity)) return undefined;
    this.#markedRead = { timeline, position };
    const operation = this.#operation('read', timeline.isCounted ? { position, id } : { position });
    // Read marks only ever rise, so they share a lane where no upload can hold them up.
    return this.#host.send('chat.read', operation, {});
  }

  loadOlder(limit = PAGE_MESSAGES): Promise<void> {
    if (!this.#loadingOlder) {
      const release = this.subscribe(() => undefined);
      this.#loadingOlder = this.#loadOlder(limit).finally(() => {
        this.#loadingOlder = undefined;
        release();
      });
    }
    return this.#loadingOlder;
  }

  repliedTo({ replyTo, replyToKey }: Pick<Message, 'replyTo' | 'replyToKey'>): Message | undefined {
    if (replyTo === undefined && replyToKey === undefined) return undefined;
    const { messages } = this;
    // Most are confirmed, and at the same index as in the timeline unless a delete before them is on its way.
    const likely = messages[this.#timeline.indexOfId(replyTo) ?? -1];
    const isTarget = ({ key, id, state }: Message) =>
      key === replyToKey || (id === replyTo && state === 'sent');
    return likely && isTarget(likely) ? likely : messages.findLast(isTarget);
  }

  get #timeline(): Timeline {
    return this.#lazyView.state;
  }

  async #loadOlder(limit: number): Promise<void> {
    const view = this.#lazyView;
    if (!this.loaded) await view.opened();
    const count = this.#timeline.messages.length;
    for (let tries = 0; this.hasOlder && tries < MAX_PAGE_TRIES; tries++) {
      const timeline = this.#timeline;
      const { before, messages } = timeline;
      // New messages must not push the first one out while its page travels.
      timeline.limit = Math.max(timeline.limit, count + 2 * limit);
      const missing = before === undefined ? count + limit : Math.max(limit, count + limit - messages.length);
      await view.load({ before, limit: missing });
      if (this.#timeline.before !== before && this.#timeline.messages.length > count) return;
    }
  }

  #act(key: string, type: string, fields: JsonObject, merge?: JsonObject): SendHandle {
    const { id, parent } = this.#target(key, { field: 'id', bound: true, merge });
    return this.#host.send(this.id, this.#operation(type, { id, ...fields }), {
      parent,
      mergeKey: merge && key,
    });
  }

  #entryOf(key: string): OutboxEntry<ChatOperation> | undefined {
    return this.#lazyView.entries.findLast((entry) => entry.key === key);
  }

  #target(key: string, terms: Omit<Parent, 'randomId'>): Target {
    const timeline = this.#timeline;
    const { messages } = timeline;
    const own = messages[timeline.indexOfOwn(key) ?? -1];
    const entry = own ? undefined : this.#entryOf(key);
    // The row of a failed edit stands for the message that it was meant for.
    if (entry?.payload.type === 'chat.edit')
      return entry.parent
        ? { parent: { randomId: entry.parent.randomId, ...terms } }
        : { id: entry.payload.id };
    if (entry) return entry.state === 'sent' ? { id: entry.id } : { parent: { randomId: key, ...terms } };
    const id = (own ?? messages.findLast((message) => message.key === key))?.id;
    if (id === undefined)
      throw new TabpostError('unknown-message', `This chat has no message with the key ${key}.`);
    return { id };
  }

  #operation(type: string, fields: JsonObject): JsonObject {
    return { type: `chat.${type}`, chat: this.id, ...fields };
  }
}

/** A field that is undefined would be left out of the payload without a word. */
function checkBody(body: Json | undefined): Json {
  if (body === undefined) throw new TabpostError('invalid-payload', 'payload.body is not JSON: Undefined.');
  return body;
}
