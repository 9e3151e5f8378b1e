import { isChannel } from '../protocol/channels.ts';
import type { Json } from '../protocol/json.ts';
import type { Cursor, Difference, Heads, Update } from '../protocol/wire.ts';
import type { Reset } from './feed.ts';
import { type FetchReason, Sequencer } from './sequencer.ts';

const MAX_FETCHES = 10;

export interface StreamChanges {
  items: (Update | Reset)[];
  /** The cursors that go with `items`. `undefined` is a stream that is no longer tracked. */
  cursors: Map<string, Cursor | undefined>;
}

export interface CatchUp {
  done: number;
  total: number;
}

/** All of an account's streams. Any mention of an unknown stream starts tracking it. */
export class Streams {
  readonly all = new Map<string, Sequencer>();
  /** Those that are fetching or due to, so that a turn never costs as much as all streams. */
  readonly #behind = new Map<string, Sequencer>();
  readonly #fetching = new Set<string>();
  /** From `anticipate` until `resume`: the streams that were fetched before the connection had checked the cursors. */
  #early: Set<string> | undefined;
  #changes: StreamChanges = { items: [], cursors: new Map() };

  constructor(cursors: Iterable<[string, Cursor]>) {
    for (const [stream, cursor] of cursors) this.all.set(stream, new Sequencer(cursor));
  }

  /** How many items wait for `takeChanges`. */
  get unstored(): number {
    return this.#changes.items.length;
  }

  /** See `Sequencer.lags`. Until the connection has checked the cursors, any stream may. */
  get anyLags(): boolean {
    for (const sequencer of this.#behind.values()) if (sequencer.lags) return true;
    return this.#early !== undefined;
  }

  cursors(): Record<string, Cursor> {
    return Object.fromEntries(
      [...this.all].flatMap(([stream, { cursor }]) => (cursor && !cursor.withheld ? [[stream, cursor]] : [])),
    );
  }

  /** Takes each run of one stream's updates in one go. */
  push(updates: Update[], now: number): void {
    for (let start = 0, end = 0; start < updates.length; start = end) {
      const { stream } = updates[start] as Update;
      while (end < updates.length && updates[end]?.stream === stream) end += 1;
      this.#emit(stream, this.#touch(stream).push(updates.slice(start, end), now), now);
    }
  }

  hint(stream: string, pts: number, now: number, reason: FetchReason): void {
    this.#touch(stream).hint(pts, now, reason);
  }

  /** A new connection has checked the cursors, and names the streams that differ from the server's. */
  resume(behind: Heads, now: number): void {
    // A fetch that is under way gives the verdict on its own stream.
    for (const [stream, sequencer] of this.all)
      if (!sequencer.fetching && !this.#early?.has(stream)) sequencer.doubted = false;
    for (const [stream, pts] of Object.entries(behind)) {
      if (this.#early?.has(stream) || this.all.get(stream)?.isCatchingUp) {
        // Its difference may be older than the check.
        if (this.all.has(stream)) this.hint(stream, pts, now, 'connect');
      } else {
        this.doubt(stream, now, 'connect');
      }
    }
    this.#early = undefined;
  }

  /** Fetches these streams without waiting to hear whether they have moved. */
  anticipate(streams: Iterable<string>, now: number): void {
    this.#early = new Set();
    const known = [...new Set(streams)].filter((stream) => this.all.get(stream)?.cursor);
    // A send can be confirmed on any of them before the cursors are checked.
    for (const sequencer of this.all.values()) sequencer.doubted = true;
    for (const stream of known.slice(0, MAX_FETCHES)) this.demand(stream, now, 'connect');
  }

  /** Whether an update is still to come. */
  awaits({ stream, pts }: { stream: string; pts: number }): boolean {
    const sequencer = this.all.get(stream);
    return sequencer !== undefined && (sequencer.doubted || (sequencer.cursor?.pts ?? -1) < pts);
  }

  demand(stream: string, now: number, reason: FetchReason): void {
    this.#touch(stream).demand(now, reason);
  }

  /** The cursor counts for nothing until a difference has confirmed it. */
  doubt(stream: string, now: number, reason: FetchReason): void {
    this.#touch(stream).doubted = true;
    this.demand(stream, now, reason);
  }

  /** For a source with an opaque cursor, which keeps its own order. Its pts are counted here. */
  append(stream: string, appended: Pick<Update, 'data'>[], tag: string, snapshot?: Json[]): Update[] {
    const sequencer = this.#touch(stream);
    if (snapshot || sequencer.cursor?.withheld)
      this.#reset(stream, sequencer.cursor ? 'tooLong' : 'first', snapshot ?? []);
    let pts = sequencer.cursor?.pts ?? 0;
    const updates = appended.map((update): Update => ({ ...update, stream, pts: ++pts }));
    for (const update of updates) this.#changes.items.push(update);
    Object.assign(updates.at(-1) ?? {}, { tag });
    sequencer.cursor = { pts, tag };
    sequencer.doubted = false;
    this.#changes.cursors.set(stream, sequencer.cursor);
    return updates;
  }

  /** Makes a source start as it does on a new device. Each stream is reset only once the source has answered. */
  restart(): void {
    for (const [stream, sequencer] of this.all) {
      sequencer.cursor &&= { ...sequencer.cursor, withheld: true };
      this.#changes.cursors.set(stream, sequencer.cursor);
    }
  }

  get isRestarting(): boolean {
    return [...this.all.values()].some(({ cursor }) => cursor?.withheld);
  }

  /**
   * Marks the streams that are due as fetching, those in `first` before the rest. Returns them with the time when
   * the next one is due.
   */
  takeFetches(
    now: number,
    first: Iterable<string> = [],
    limit = MAX_FETCHES,
  ): { due: [string, Sequencer][]; deadline: number } {
    for (const stream of this.#fetching) if (!this.all.get(stream)?.fetching) this.#fetching.delete(stream);
    const due: [string, Sequencer][] = [];
    let deadline = Infinity;
    for (const stream of this.#behindInOrder(first)) {
      const sequencer = this.#behind.get(stream);
      // Whatever is left is looked at when one of these ends.
      if (this.#fetching.size >= limit) break;
      if (!sequencer || sequencer.fetching) continue;
      if (sequencer.fetchAt === Infinity) {
        this.#behind.delete(stream);
      } else if (sequencer.fetchAt > now) {
        deadline = Math.min(deadline, sequencer.fetchAt);
      } else {
        sequencer.beginFetch();
        this.#fetching.add(stream);
        this.#early?.add(stream);
        due.push([stream, sequencer]);
      }
    }
    return { due, deadline };
  }

  finishFetch(stream: string, difference: Difference, now: number, jitter: number): void {
    const sequencer = this.#touch(stream);
    if (difference.type === 'gone') {
      this.#forget(stream);
      return;
    }
    if (difference.type === 'tooLong') {
      this.#reset(stream, sequencer.cursor ? 'tooLong' : 'first', difference.snapshot, difference.brief);
      if (difference.channels) this.#trackOnly(new Set(difference.channels), now);
    }
    const ready = sequencer.finishFetch(difference, now, jitter);
    this.#changes.cursors.set(stream, sequencer.cursor);
    this.#emit(stream, ready, now);
  }

  interrupt(): void {
    for (const sequencer of this.#behind.values()) {
      sequencer.interrupt();
      sequencer.failures = 0;
      sequencer.catchUp = undefined;
    }
    this.#behind.clear();
    this.#early = undefined;
  }

  progress(): { catchUp: CatchUp | undefined; stalled: boolean } {
    const sum = { done: 0, total: 0 };
    let stalled = false;
    for (const { catchUp, cursor, failures } of this.#behind.values()) {
      stalled ||= failures > 0;
      if (!catchUp || !cursor) continue;
      sum.done += cursor.pts - catchUp.from;
      sum.total += catchUp.to - catchUp.from;
    }
    return { catchUp: sum.total > 0 ? sum : undefined, stalled };
  }

  takeChanges(): StreamChanges {
    const changes = this.#changes;
    this.#changes = { items: [], cursors: new Map() };
    return changes;
  }

  *#behindInOrder(first: Iterable<string>): Iterable<string> {
    if (this.#behind.size > 1) yield* first;
    yield* this.#behind.keys();
  }

  #touch(stream: string): Sequencer {
    const sequencer = this.all.get(stream) ?? new Sequencer();
    this.all.set(stream, sequencer);
    this.#behind.set(stream, sequencer);
    return sequencer;
  }

  #emit(stream: string, updates: Update[], now: number): void {
    if (updates.length > 0) this.#changes.cursors.set(stream, this.all.get(stream)?.cursor);
    for (const update of updates) {
      this.#changes.items.push(update);
      if (update.join) this.hint(update.join, 0, now, 'new');
      if (update.leave) this.#forget(update.leave);
    }
  }

  #reset(stream: string, reset: Reset['reset'], snapshot: Json[], brief?: boolean): void {
    this.#changes.items.push({ stream, reset, snapshot, brief });
  }

  /** A reset of `seq` skips its updates, and any of them may have been a `join` or a `leave`. */
  #trackOnly(channels: Set<string>, now: number): void {
    for (const stream of channels) if (!this.all.has(stream)) this.hint(stream, 0, now, 'new');
    for (const stream of this.all.keys()) {
      if (isChannel(stream) && !channels.has(stream)) this.#forget(stream);
    }
  }

  /** Also for a stream that never got a cursor: a page of its history may be cached. */
  #forget(stream: string): void {
    this.#reset(stream, 'gone', []);
    this.#changes.cursors.set(stream, undefined);
    this.all.delete(stream);
    this.#behind.delete(stream);
  }
}
