import { type FeedItem, type FeedPosition, isReset, isUpdate } from '../core/feed.ts';
import type { Json } from '../protocol/json.ts';
import type { Update } from '../protocol/wire.ts';
import { guarded } from './listeners.ts';
import type { Session } from './session.ts';

/** Keep `cursor` with the state that the event produced, and pass it as `after` to go on from there. */
export type UpdateEvent<Data = Json, Item = Data> = { cursor: string } & (
  | { type: 'updates'; updates: Update<Data>[] }
  /** One stream starts again from `snapshot`: it is new here, its history was lost, or access to it ended. */
  | { type: 'reset'; reason: 'first' | 'tooLong' | 'gone'; stream: string; snapshot: Item[] }
  /** Nothing before `cursor` can be replayed: load your state afresh. */
  | { type: 'reset'; reason: 'start' | 'expired'; stream?: undefined }
  /** The account signed out, in this tab or another: drop your state. No event follows. */
  | { type: 'reset'; reason: 'signedOut'; stream?: undefined }
);

interface Subscription {
  listener(event: UpdateEvent): void;
  after: FeedPosition | undefined;
  state: 'new' | 'replaying' | 'live';
}

const toCursor = ({ log, at }: FeedPosition) => `${log}:${at}`;

/** A join or leave that the server gave no data. It has none of the app's types, and the stream's reset tells of it. */
const isBareMembership = ({ data, join, leave }: Update) => data === null && (join ?? leave) !== undefined;

/** Follows the feed for this tab, and for each subscriber from its own cursor. */
export class Subscriptions {
  position: FeedPosition | undefined;
  readonly #session: Session;
  readonly #all = new Set<Subscription>();

  constructor(session: Session) {
    this.#session = session;
  }

  add(listener: Subscription['listener'], after: string | undefined): () => void {
    const [log = '', at] = after?.split(':') ?? [];
    const subscription: Subscription = {
      listener,
      after: after ? { log, at: Number(at) } : undefined,
      state: 'new',
    };
    this.#all.add(subscription);
    this.#start(subscription);
    return () => void this.#all.delete(subscription);
  }

  advance(items: FeedItem[]): void {
    const { log, at } = this.position as FeedPosition;
    this.position = { log, at: at + items.length };
    for (const subscription of this.#all)
      if (subscription.state === 'live') this.#deliver(subscription, items);
  }

  /** The feed goes on from `position`, with a gap before it. */
  jump(position: FeedPosition): void {
    this.position = position;
    for (const subscription of this.#all)
      if (subscription.state === 'live') this.#restart(subscription, 'expired');
  }

  /** Starts those whose replay failed with an earlier owner. */
  resume(): void {
    for (const subscription of this.#all) this.#start(subscription);
  }

  signedOut(): void {
    for (const subscription of this.#all)
      this.#emit(subscription, { type: 'reset', reason: 'signedOut', cursor: '' });
  }

  #start(subscription: Subscription): void {
    if (subscription.state !== 'new') return;
    subscription.state = 'replaying';
    const begin = (missed: FeedItem[] | undefined) => {
      subscription.state = 'live';
      if (missed) this.#deliver(subscription, missed);
      else this.#restart(subscription, subscription.after ? 'expired' : 'start');
    };
    this.#session.call('replay', [subscription.after ?? { log: '', at: 0 }], begin).catch(() => {
      subscription.state = 'new';
    });
  }

  #restart(subscription: Subscription, reason: 'start' | 'expired'): void {
    this.#emit(subscription, { type: 'reset', reason, cursor: toCursor(this.position as FeedPosition) });
  }

  /** `items` end at the present position. */
  #deliver(subscription: Subscription, items: FeedItem[]): void {
    const { log, at: end } = this.position as FeedPosition;
    let updates: Update[] = [];
    const flush = (at: number) => {
      if (updates.length > 0)
        this.#emit(subscription, { type: 'updates', updates, cursor: toCursor({ log, at }) });
      updates = [];
    };
    for (const [index, item] of items.entries()) {
      if (isUpdate(item) && !isBareMembership(item)) updates.push(item);
      if (!isReset(item)) continue;
      const at = end - items.length + index;
      flush(at);
      const { stream, reset: reason, snapshot } = item;
      this.#emit(subscription, {
        type: 'reset',
        reason,
        stream,
        snapshot,
        cursor: toCursor({ log, at: at + 1 }),
      });
    }
    flush(end);
  }

  #emit(subscription: Subscription, event: UpdateEvent): void {
    if (this.#all.has(subscription)) guarded(() => subscription.listener(event));
  }
}
