import type { Entry } from '../core/entry.ts';
import { type FeedItem, isUpdate } from '../core/feed.ts';
import { idFor } from '../core/parents.ts';
import { itemOf } from '../core/view.ts';
import type { ViewCache } from '../storage/view-cache.ts';
import { now } from './clock.ts';

/** How long a confirmed entry waits, while connected, for its update. A source that has gone silent is found sooner. */
const WAIT_MS = 90_000;
/** After this, its update has probably come without naming its send, or been merged into a later one. */
const OVERDUE_MS = 10_000;
/** The wait is counted in steps, so that time spent asleep is no part of it. */
const STEP_MS = 1000;

type RecordName = [cache: ViewCache, key: string];

const nameOf = ([{ view }, key]: RecordName, item: unknown) => JSON.stringify([view.name, key, item]);

/** Names what an entry changes in one record, which in a list is one item. */
function targetOf({ randomId, payload, result }: Entry, record: RecordName): string {
  const item = itemOf(record[0].view, payload);
  return nameOf(record, item === undefined ? idFor(randomId, result) : item);
}

/** Says for how long a confirmed entry stays in its views, to wait for the update that names it. */
export class Echoes {
  readonly #recordsOf: (data: unknown) => RecordName[];
  /** How long each has waited, over all connections. */
  readonly #waits = new Map<Entry, number>();
  readonly #missed = new WeakSet<Entry>();
  /** Those whose target has had some other update while they waited. */
  readonly #contested = new WeakSet<Entry>();
  /** For each target and lane, the order of the last entry whose update is in this turn. */
  readonly #echoed = new Map<string, number>();
  /** When the last turn began, if there was a connection. */
  #countedAt: number | undefined;
  /** When the latest update came, as long as none has named a send. */
  #unnamedAt: number | undefined = 0;

  constructor(recordsOf: (data: unknown) => RecordName[]) {
    this.#recordsOf = recordsOf;
  }

  /** When `beginTurn` should next be called. */
  get deadline(): number {
    return this.#waits.size > 0 && this.#countedAt !== undefined ? this.#countedAt + STEP_MS : Infinity;
  }

  /** Those that may be hiding a later change, which the source gave in place of their update. */
  get overdue(): Entry[] {
    return [...this.#waits].flatMap(([entry, waitedMs]) =>
      waitedMs >= OVERDUE_MS && this.#contested.has(entry) ? entry : [],
    );
  }

  beginTurn(items: FeedItem[], entries: ReadonlyMap<string, Entry>, isOnline: boolean): void {
    const time = now();
    const stepMs = Math.min(time - (this.#countedAt ?? time), 2 * STEP_MS);
    this.#countedAt = isOnline ? time : undefined;
    for (const [entry, waitedMs] of this.#waits) this.#waits.set(entry, waitedMs + stepMs);

    this.#echoed.clear();
    const changed = new Set<string>();
    for (const { randomId, stream, data } of items.filter(isUpdate)) {
      this.#unnamedAt = randomId || this.#unnamedAt === undefined ? undefined : time;
      const entry = randomId && entries.get(randomId);
      if (entry) this.#noteEcho(entry, stream);
      for (const record of !entry && this.#waits.size > 0 ? this.#recordsOf(data) : [])
        changed.add(nameOf(record, itemOf(record[0].view, data)));
    }
    for (const entry of changed.size > 0 ? this.#waits.keys() : []) {
      if (this.#recordsOf(entry.payload).some((record) => changed.has(targetOf(entry, record))))
        this.#contested.add(entry);
    }
  }

  /** Whether the entry stays, because its update may still come and a view would miss it meanwhile. */
  awaits(entry: Entry): boolean {
    const records = this.#recordsOf(entry.payload);
    if (records.length === 0) return false;
    const waitedMs = this.#waits.get(entry) ?? 0;
    this.#waits.set(entry, waitedMs);
    const mayHaveCome = (this.#unnamedAt ?? 0) >= entry.createdAt;
    const isOvertaken = records.some(
      (each) => (this.#echoed.get(targetOf(entry, each) + entry.lane) ?? -1) > entry.order,
    );
    if (!isOvertaken && waitedMs < (mayHaveCome ? OVERDUE_MS : WAIT_MS)) return true;
    this.#missed.add(entry);
    return false;
  }

  /** Call when an entry leaves the outbox. Says whether it has waited in vain. */
  end(entry: Entry): boolean {
    this.#waits.delete(entry);
    return this.#missed.has(entry);
  }

  /**
   * A lane takes effect in order, so on one stream the updates of the entries before this one have come or never will.
   * A feed that gives only each item's latest change leaves them out, and those entries would hide this update.
   */
  #noteEcho(entry: Entry, stream: string): void {
    for (const [cache, key] of this.#recordsOf(entry.payload))
      if (cache.followsOnly(key, stream))
        this.#echoed.set(targetOf(entry, [cache, key]) + entry.lane, entry.order);
  }
}
