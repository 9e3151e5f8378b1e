import { isObject, type Json } from '../protocol/json.ts';
import type { ChatUpdate, IncomingMessage, MessageId, StoredMessage } from './protocol.ts';
import { areReactions, react, type Tally, toReactions, toTally } from './reactions.ts';

export interface ConfirmedMessage extends StoredMessage {
  /** The randomId of the account's own message, so that it is the same before and after confirmation. */
  key: string;
  state: 'sent';
}

export type Page = Omit<ChatUpdate & { type: 'chat.page' }, 'type' | 'chat'> & {
  /** The positions were counted on this device, because the backend has none. */
  counted?: boolean;
};

/** The newest messages of one chat, with no hole between them. Messages are replaced, never changed. */
export class Timeline {
  /** How many messages it keeps. Each older page adds to it. */
  limit: number;
  isCounted = false;
  /** The backend's token for the page before the first message. */
  older: string | undefined;
  #messages: ConfirmedMessage[] = [];
  #more = true;
  /** Every position, by id. Built on first use, since a run of new messages needs none. */
  #positions: Map<MessageId, number> | undefined;
  /** The position of each of the account's own messages, by randomId. */
  readonly #own = new Map<string, number>();
  /** Reactions that have changed since the messages were last read, by position. */
  readonly #tallies = new Map<number, Tally>();
  readonly #reads = new Map<string, number>();
  #readsCopy: ReadonlyMap<string, number> | undefined;

  constructor(limit: number) {
    this.limit = limit;
  }

  get messages(): readonly ConfirmedMessage[] {
    this.#dropBefore(this.#messages.length - this.limit);
    for (const [position, tally] of this.#tallies) this.#replace(position, { reactions: toReactions(tally) });
    this.#tallies.clear();
    return this.#messages;
  }

  /** Whether older messages may exist. */
  get more(): boolean {
    return this.#more || this.#messages.length > this.limit;
  }

  /** An immutable snapshot. */
  get reads(): ReadonlyMap<string, number> {
    this.#readsCopy ??= new Map(this.#reads);
    return this.#readsCopy;
  }

  /** What to ask for to get the page before the first message. Nothing if only the newest page can be asked for. */
  get before(): number | string | undefined {
    const first = this.messages[0];
    return this.older ?? (this.isCounted ? undefined : first?.position);
  }

  /** The index in `messages` of the message with this id. */
  indexOfId(id: MessageId | undefined): number | undefined {
    return id === undefined ? undefined : this.#indexOf(this.#positionOf(id));
  }

  indexOfOwn(randomId: string): number | undefined {
    return this.#indexOf(this.#own.get(randomId));
  }

  /** An update to a message outside the window is skipped: the page that brings the message includes it. */
  apply(update: ChatUpdate, randomId?: string): this {
    if (update.type === 'chat.page') {
      this.addPage(update);
    } else if (update.type === 'chat.message') {
      if (!isMessage(update.message)) throw new TypeError('A chat.message has no message with an id.');
      this.#insert(update.message, randomId);
      if (!areReactions(update.message.reactions ?? []))
        throw new TypeError('A message has malformed reactions.');
    } else if (update.type === 'chat.read') {
      this.#markRead(update.user, update.id === undefined ? update.position : this.#positionOf(update.id));
    } else {
      const position = this.#positionOf(update.id);
      if (position !== undefined) this.#change(update, position);
    }
    return this;
  }

  /** An older page that doesn't end where the window begins would leave a hole, so it is skipped. */
  addPage(page: Page): this {
    if (!Array.isArray(page.messages)) throw new TypeError('A chat.page has no list of messages.');
    const messages = page.messages.filter(isMessage);
    if ((page.before ?? undefined) === undefined) this.#takeNewest(page, messages);
    else if (page.before === this.before) this.#prepend(page, messages);
    for (const mark of Array.isArray(page.reads) ? page.reads.filter(Array.isArray) : [])
      this.#markRead(mark[0], mark[1]);
    return this;
  }

  /** The page replaces what it covers. Older messages stay if it reaches back to them. */
  #takeNewest(page: Page, messages: IncomingMessage[]): void {
    const from = page.more && this.before !== undefined ? this.indexOfId(messages[0]?.id) : undefined;
    if (from) {
      this.#dropFrom(from);
    } else {
      this.#dropBefore(this.#messages.length);
      this.#more = page.more;
      this.older = page.older;
      if (this.isCounted) this.#forgetReads();
    }
    for (const message of messages) this.#append(message, message.randomId);
    this.isCounted ||= page.counted ?? false;
  }

  #prepend(page: Page, messages: IncomingMessage[]): void {
    const first = this.#messages[0]?.position ?? Infinity;
    const older = messages.filter(
      ({ id, position = -Infinity }) => position < first && this.#positionOf(id) === undefined,
    );
    const start = (this.#messages[0]?.position ?? 1) - older.length;
    this.#messages = older
      .map((each, index) => this.#admit(each, each.randomId, start + index))
      .concat(this.#messages);
    this.limit = Math.max(this.limit, this.#messages.length) + older.length;
    this.#more = page.more;
    this.older = page.older;
  }

  #insert(message: IncomingMessage, randomId: string | undefined): void {
    const { position, id } = message;
    if (position === undefined) {
      if (this.#positionOf(id) === undefined) this.#append(message, randomId);
    } else if (position > (this.#messages.at(-1)?.position ?? -Infinity)) {
      this.#append(message, randomId);
    } else {
      const index = this.#search(position);
      const isOutside = index === 0 && this.more;
      if (this.#indexOf(position) === undefined) {
        if (!isOutside) this.#messages.splice(index, 0, this.#admit(message, randomId, position));
      } else if (this.#messages[index]?.id !== id && !this.isCounted) {
        // A page was ahead of the updates, and the server has since been restored to before it.
        this.#dropFrom(index);
        this.#append(message, randomId);
      }
    }
  }

  #append(message: IncomingMessage, randomId: string | undefined): void {
    const messages = this.#messages;
    messages.push(this.#admit(message, randomId, (messages.at(-1)?.position ?? 0) + 1));
    // Not for each message, which would move all the others every time.
    if (messages.length >= 2 * this.limit) this.#dropBefore(messages.length - this.limit);
  }

  #change(
    update: Extract<ChatUpdate, { type: 'chat.edit' | 'chat.delete' | 'chat.react' }>,
    position: number,
  ): void {
    const index = this.#search(position);
    const message = this.#messages[index] as ConfirmedMessage;
    if (update.type === 'chat.edit') {
      this.#replace(position, { body: update.body, editedAt: update.editedAt, progress: update.progress });
    } else if (update.type === 'chat.react') {
      const tally = this.#tallies.get(position) ?? toTally(message.reactions);
      this.#tallies.set(position, react(tally, update.emoji, update.user, update.on));
    } else if (update.type === 'chat.delete') {
      this.#messages.splice(index, 1);
      this.#forget(message);
    }
  }

  #replace(position: number, fields: Partial<StoredMessage>): void {
    const index = this.#search(position);
    this.#messages[index] = { ...(this.#messages[index] as ConfirmedMessage), ...fields };
  }

  #markRead(user: string, position: Json | undefined): void {
    if (typeof position !== 'number' || position <= (this.#reads.get(user) ?? -Infinity)) return;
    this.#reads.set(user, position);
    this.#readsCopy = undefined;
  }

  #forgetReads(): void {
    this.#reads.clear();
    this.#readsCopy = undefined;
  }

  #positionOf(id: MessageId): number | undefined {
    this.#positions ??= new Map(this.#messages.map((message) => [message.id, message.position]));
    return this.#positions.get(id);
  }

  #indexOf(position: number | undefined): number | undefined {
    const index = position === undefined ? -1 : this.#search(position);
    return index >= 0 && this.#messages[index]?.position === position ? index : undefined;
  }

  /** Where a message with this position is, or belongs. */
  #search(position: number): number {
    let low = 0;
    let high = this.#messages.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#messages[middle] as ConfirmedMessage).position < position) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  #dropFrom(index: number): void {
    for (const message of this.#messages.splice(index)) this.#forget(message);
  }

  #dropBefore(index: number): void {
    if (index <= 0) return;
    for (const message of this.#messages.splice(0, index)) this.#forget(message);
    this.#more = true;
    this.older = undefined;
  }

  /** `counted` is its position if the backend gave it none. */
  #admit(message: IncomingMessage, randomId: string | undefined, counted: number): ConfirmedMessage {
    const { id, position = counted, from, sentAt, body, files, replyTo, editedAt, progress } = message;
    const reactions = areReactions(message.reactions) ? message.reactions : undefined;
    const key = randomId ?? `#${id}`;
    this.isCounted ||= message.position === undefined;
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
      reactions,
      progress,
      randomId,
    };
  }

  #forget({ id, position, randomId }: ConfirmedMessage): void {
    this.#positions?.delete(id);
    this.#tallies.delete(position);
    if (randomId) this.#own.delete(randomId);
  }
}

function isMessage(message: IncomingMessage): boolean {
  if (!isObject(message)) return false;
  const { id, position = 0 } = message;
  return (typeof id === 'string' || typeof id === 'number') && typeof position === 'number';
}
