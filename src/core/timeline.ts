import {
  type ChatPage,
  type ChatUpdate,
  chatOf,
  type MessageId,
  type Reaction,
  type StoredMessage,
} from '../chat/protocol.ts';
import { isObject } from '../protocol/json.ts';
import { type FeedItem, isReset, isUpdate } from './feed.ts';

export interface ConfirmedMessage extends StoredMessage {
  /** The randomId of the account's own message, so that it is the same before and after confirmation. */
  key: string;
  state: 'sent';
}

/** An update, or an item of a snapshot, that concerns a chat. */
export interface ChatEvent {
  stream: string;
  data: ChatUpdate;
  randomId?: string;
}

export function chatEvents(item: FeedItem): ChatEvent[] {
  if (isUpdate(item)) return chatOf(item.data) === undefined ? [] : [item as unknown as ChatEvent];
  if (!isReset(item)) return [];
  return item.snapshot.flatMap((data) => chatEvents({ stream: item.stream, pts: 0, data }));
}

export function withReaction(
  reactions: Reaction[] = [],
  emoji: string,
  user: string,
  on: boolean,
): Reaction[] {
  const known = reactions.some((reaction) => reaction.emoji === emoji);
  return (known ? reactions : [...reactions, { emoji, users: [] }])
    .map((reaction) => {
      if (reaction.emoji !== emoji || reaction.users.includes(user) === on) return reaction;
      return {
        emoji,
        users: on ? [...reaction.users, user] : reaction.users.filter((other) => other !== user),
      };
    })
    .filter((reaction) => reaction.users.length > 0);
}

/** The newest messages of one chat, with no hole between them. Messages are replaced, never changed. */
export class Timeline {
  messages: ConfirmedMessage[] = [];
  /** Whether older messages may exist. */
  more = true;
  stream: string | undefined;
  reads: ReadonlyMap<string, number> = new Map();
  /** The position of each of the account's own messages, by randomId. */
  readonly #own = new Map<string, number>();
  /** Every position, by id. Built on first use, since a run of new messages needs none. */
  #positions: Map<MessageId, number> | undefined;

  byId(id: MessageId | undefined): ConfirmedMessage | undefined {
    if (id === undefined) return undefined;
    this.#positions ??= new Map(this.messages.map((message) => [message.id, message.position]));
    return this.#at(this.#positions.get(id));
  }

  byRandomId(randomId: string): ConfirmedMessage | undefined {
    return this.#at(this.#own.get(randomId));
  }

  /** Where a message with this position is, or belongs. */
  indexAt(position: number): number {
    let low = 0;
    let high = this.messages.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.messages[middle] as ConfirmedMessage).position < position) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** An update to a message outside the window is skipped: the page that brings the message includes it. */
  apply({ stream, data, randomId }: ChatEvent): void {
    this.stream = stream;
    if (data.type === 'chat.message') {
      if (isMessage(data.message)) this.#insert(data.message, randomId);
    } else if (data.type === 'chat.page') {
      this.#prepend(data);
    } else if (data.type === 'chat.read') {
      this.#markRead([[data.user, data.position]]);
    } else {
      this.#change(data);
    }
  }

  /** Keeps the newest `limit` messages. */
  trim(limit: number): void {
    if (this.messages.length <= limit) return;
    for (const message of this.messages.splice(0, this.messages.length - limit)) this.#forget(message);
    this.more = true;
  }

  /** Passes over a message that would only be trimmed again. Those before it go too, or there would be a hole. */
  skipMessage(): void {
    this.trim(0);
    this.more = true;
  }

  toPage(chat: string): ChatPage {
    const { messages, more, stream = '' } = this;
    return { type: 'chat.page', chat, stream, messages, more, reads: [...this.reads] };
  }

  #at(position: number | undefined): ConfirmedMessage | undefined {
    const message = position === undefined ? undefined : this.messages[this.indexAt(position)];
    return message?.position === position ? message : undefined;
  }

  #insert(stored: StoredMessage, randomId: string | undefined): void {
    const { messages } = this;
    if (stored.position > (messages.at(-1)?.position ?? -Infinity)) {
      messages.push(this.#admit(stored, randomId));
      return;
    }
    const index = this.indexAt(stored.position);
    if (this.#at(stored.position) || (index === 0 && this.more)) return;
    messages.splice(index, 0, this.#admit(stored, randomId));
  }

  /** A page that doesn't end where the window begins would leave a hole, so it is skipped. */
  #prepend(page: ChatPage): void {
    if (Array.isArray(page.reads)) this.#markRead(page.reads.filter(Array.isArray));
    if ((page.before ?? undefined) !== this.messages[0]?.position || !Array.isArray(page.messages)) return;
    const older = page.messages.filter(
      (message) => isMessage(message) && message.position < (page.before ?? Infinity),
    );
    this.messages = older.map((message) => this.#admit(message, message.randomId)).concat(this.messages);
    this.more = page.more;
  }

  #change(data: Extract<ChatUpdate, { id: MessageId }>): void {
    const message = this.byId(data.id);
    if (!message) return;
    const index = this.indexAt(message.position);
    if (data.type === 'chat.delete') {
      this.messages.splice(index, 1);
      this.#forget(message);
      return;
    }
    const changed = { ...message };
    if (data.type === 'chat.edit') Object.assign(changed, { body: data.body, editedAt: data.editedAt });
    if (data.type === 'chat.react')
      changed.reactions = withReaction(message.reactions, data.emoji, data.user, data.on);
    this.messages[index] = changed;
  }

  #markRead(marks: [string, number][]): void {
    const reads = new Map(this.reads);
    for (const [user, position] of marks) reads.set(user, Math.max(position, reads.get(user) ?? position));
    this.reads = reads;
  }

  #admit(stored: StoredMessage, randomId: string | undefined): ConfirmedMessage {
    const { id, position, from, sentAt, body, files, replyTo, editedAt, reactions } = stored;
    const key = randomId ?? `#${id}`;
    this.#positions?.set(id, position);
    if (randomId) this.#own.set(randomId, position);
    return {
      key,
      state: 'sent',
      id,
      position,
      from,
      sentAt,
      body,
      files,
      replyTo,
      editedAt,
      reactions: reactions ?? undefined,
      randomId,
    };
  }

  #forget({ id, randomId }: ConfirmedMessage): void {
    this.#positions?.delete(id);
    if (randomId) this.#own.delete(randomId);
  }
}

function isMessage(message: StoredMessage): boolean {
  return isObject(message) && typeof message.position === 'number';
}
