import { isInDoubt } from '../core/doubt.ts';
import type { Entry } from '../core/entry.ts';
import { type FeedItem, isUpdate } from '../core/feed.ts';
import type { Outbox } from '../core/outbox.ts';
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

interface Wait {
  readonly targets: string[];
  /** The time online when it began. */
  readonly since: number;
  /** Whether a target has had some other update meanwhile. */
  isContested?: boolean;
  /** `missed`: its views lack its effect. `covered`: they may have that effect, or a later one. */
  end?: 'missed' | 'covered' | 'skipped';
}

/** Says for how long a confirmed entry stays in its views, to wait for the update that names it. */
export class Echoes {
  /** Those of this turn whose update is unlikely to come. They may be hiding a later change, until a fill takes their place. */
  readonly overdue = new Set<Entry>();
  /** Those that may have taken effect during a gap in the updates. */
  readonly cutOff = new WeakSet<Entry>();
  /** Tabs that have opened a view which this build lacks. That view may show any entry. */
  readonly foreignTabs = new Set<string>();
  /** Entries that an earlier owner kept waiting, perhaps for such a tab, which may not be back yet. */
  readonly #inherited: WeakSet<Entry>;
  readonly #entries: ReadonlyMap<string, Entry>;
  readonly #recordsOf: (data: unknown) => RecordName[];
  readonly #waits = new Map<Entry, Wait>();
  /** For each target, and in it each lane, the order of the last entry whose update is in this turn. */
  readonly #echoed = new Map<string, Map<string, number>>();
  /** The targets of this turn's other updates. */
  readonly #changed = new Set<string>();
  /** The time spent online, over all connections. */
  #onlineMs = 0;
  /** When the last turn began, if there was a connection. */
  #countedAt: number | undefined;
  /** When the latest update came, as long as none has named a send. */
  #unnamedAt: number | undefined = 0;

  constructor(
    recordsOf: (data: unknown) => RecordName[],
    { entries, confirmed }: Pick<Outbox, 'entries' | 'confirmed'>,
  ) {
    this.#entries = entries;
    this.#recordsOf = recordsOf;
    this.#inherited = new WeakSet(confirmed);
  }

  /** When `beginTurn` should next be called. */
  get deadline(): number {
    return this.#waits.size > 0 && this.#countedAt !== undefined ? this.#countedAt + STEP_MS : Infinity;
  }

  beginTurn(items: FeedItem[], isOnline: boolean): void {
    const time = now();
    this.#onlineMs += Math.min(time - (this.#countedAt ?? time), 2 * STEP_MS);
    this.#countedAt = isOnline ? time : undefined;

    this.overdue.clear();
    this.#echoed.clear();
    this.#changed.clear();
    for (const { randomId, stream, data } of items.filter(isUpdate)) {
      this.#unnamedAt = randomId || this.#unnamedAt === undefined ? undefined : time;
      const entry = randomId && this.#entries.get(randomId);
      if (entry) this.#noteEcho(entry, stream);
      for (const record of !entry && this.#waits.size > 0 ? this.#recordsOf(data) : [])
        this.#changed.add(nameOf(record, itemOf(record[0].view, data)));
    }
  }

  /** Whether the entry stays, because its update may still come and a view would miss it meanwhile. */
  awaits(entry: Entry): boolean {
    const wait = this.#waitOf(entry);
    if (wait.targets.length === 0 && this.foreignTabs.size === 0 && !this.#inherited.has(entry)) return false;
    for (const target of wait.targets) {
      wait.isContested ||= this.#changed.has(target);
      if ((this.#echoed.get(target)?.get(entry.lane) ?? -1) > entry.order) wait.end = 'covered';
    }
    const waitedMs = this.#onlineMs - wait.since;
    const mayHaveCome = (this.#unnamedAt ?? 0) >= entry.createdAt;
    if (waitedMs >= (mayHaveCome ? OVERDUE_MS : WAIT_MS)) {
      const mayCountTwice = this.#recordsOf(entry.payload).some(([{ view }]) => !view.idempotent);
      wait.end ??= mayCountTwice || (mayHaveCome && wait.isContested) ? 'covered' : 'missed';
    }
    if (wait.end) return false;
    // The update of an earlier attempt may have been lost with its reply.
    const isLate = waitedMs >= OVERDUE_MS && (wait.isContested || entry.attempts > 1);
    if (isLate || this.cutOff.has(entry)) this.overdue.add(entry);
    return true;
  }

  /** Updates were lost that nothing will replay. */
  noteGap(): void {
    for (const entry of this.#entries.values())
      if (entry.state === 'sent' || isInDoubt(entry)) this.cutOff.add(entry);
  }

  /** A reset has passed over the entry's update, if that had yet to come. */
  skip(entry: Entry): void {
    this.#waitOf(entry).end = 'skipped';
  }

  /** Call when an entry leaves the outbox. Says how, if it is without its update. */
  end(entry: Entry): Wait['end'] {
    const wait = this.#waits.get(entry);
    this.#waits.delete(entry);
    return wait?.end;
  }

  #waitOf(entry: Entry): Wait {
    let wait = this.#waits.get(entry);
    if (!wait) {
      const targets = this.#recordsOf(entry.payload).map((record) => targetOf(entry, record));
      wait = { targets, since: this.#onlineMs };
      this.#waits.set(entry, wait);
    }
    return wait;
  }

  /**
   * A lane takes effect in order, so on one stream the updates of the entries before this one have come or never will.
   * A feed that gives only each item's latest change leaves them out, and those entries would hide this update.
   */
  #noteEcho(entry: Entry, stream: string): void {
    for (const [cache, key] of this.#recordsOf(entry.payload)) {
      if (!cache.followsOnly(key, stream)) continue;
      const target = targetOf(entry, [cache, key]);
      this.#echoed.set(target, (this.#echoed.get(target) ?? new Map()).set(entry.lane, entry.order));
    }
  }
}
