import type { Cursor, Difference, Update } from '../protocol/wire.ts';
import { backoffMs, RETRY } from './backoff.ts';

/** How long a gap may be mere reordering before the difference is fetched. Telegram's clients wait as long. */
const GAP_WAIT_MS = 500;
/** Past this, live updates are dropped during a gap: the difference brings them again. */
const MAX_HELD = 10_000;

export type FetchReason = 'connect' | 'new' | 'gap' | 'heartbeat' | 'reply' | 'slice' | 'retry' | 'manual';

/** `withheld`: the source is to start over, so it is not given this cursor. */
export type StoredCursor = Cursor & { withheld?: true };

/** Puts one stream's updates in order, and says when its difference is due. */
export class Sequencer {
  /** Absent until the first difference. */
  cursor: StoredCursor | undefined;
  /** Updates that came early, by the pts that they follow. */
  readonly held = new Map<number, Update>();
  /** The newest pts heard of since the last fetch began. */
  head = 0;
  fetchAt = Infinity;
  reason: FetchReason = 'new';
  fetching = false;
  /** Fetches in a row that failed or brought nothing. */
  failures = 0;
  /** The span being fetched in slices. */
  catchUp: { from: number; to: number } | undefined;
  /** The server has yet to vouch for the cursor, which may belong to a history that it has lost. */
  doubted = true;
  /** Set until a difference has confirmed the cursor. Live updates can't close such a gap. */
  #mustFetch = false;

  constructor(cursor?: Cursor) {
    this.cursor = cursor;
  }

  /** Returns the updates that are now in order. */
  push(updates: Update[], now: number): Update[] {
    const ready: Update[] = [];
    let newest = 0;
    for (const update of updates) {
      const follows = update.pts - (update.count ?? 1);
      const pts = this.cursor?.pts ?? 0;
      if (follows === pts && this.#isLive) ready.push(this.#apply(update));
      else if (follows >= pts && this.held.size < MAX_HELD) this.held.set(follows, update);
      if (this.held.size > 0) this.#drain(ready);
      newest = Math.max(newest, update.pts);
    }
    this.hint(newest, now, 'gap');
    return ready;
  }

  /** The server is known to have reached `pts`. */
  hint(pts: number, now: number, reason: FetchReason): void {
    this.head = Math.max(this.head, pts);
    if (this.fetching || this.#mustFetch) return;
    if (!this.cursor) {
      this.demand(now, 'new');
    } else if (this.head <= this.cursor.pts) {
      this.fetchAt = Infinity;
    } else if (this.fetchAt === Infinity) {
      this.fetchAt = now + GAP_WAIT_MS;
      this.reason = reason;
    }
  }

  /** The fetch that is under way or due has far to go. */
  expect(pts: number): void {
    if (!this.#isLive && this.cursor) this.catchUp ??= { from: this.cursor.pts, to: pts };
  }

  demand(at: number, reason: FetchReason): void {
    if (this.fetching) return;
    this.#mustFetch = true;
    this.fetchAt = at;
    this.reason = reason;
  }

  /** Whatever was heard before the request is in its answer, or belongs to a history that no longer exists. */
  beginFetch(): void {
    // Not so for a further slice, which the server may have sent unasked.
    if (this.reason !== 'slice') this.interrupt();
    this.fetchAt = Infinity;
    this.#mustFetch = false;
    this.fetching = true;
  }

  failFetch(now: number, jitter: number): void {
    this.fetching = false;
    this.demand(now + backoffMs(RETRY, ++this.failures, jitter), 'retry');
  }

  /** Returns the updates that are now in order. After `tooLong` they follow the snapshot. */
  finishFetch(difference: Exclude<Difference, { type: 'gone' }>, now: number, jitter: number): Update[] {
    this.doubted = false;
    if (difference.type === 'tooLong') this.cursor = difference.cursor;
    this.cursor ??= { pts: 0, tag: '' };
    const from = this.cursor.pts;
    const ready: Update[] = [];
    for (const update of 'updates' in difference ? difference.updates : []) {
      if (update.pts > this.cursor.pts) ready.push(this.#apply(update));
    }
    if (difference.type === 'slice' && ready.length === 0) {
      this.failFetch(now, jitter);
      return ready;
    }

    this.fetching = false;
    this.failures = 0;
    if (difference.type === 'slice') {
      this.catchUp = { from: this.catchUp?.from ?? from, to: difference.head };
      this.demand(now, 'slice');
      return ready;
    }
    this.catchUp = undefined;
    for (const follows of this.held.keys()) if (follows < this.cursor.pts) this.held.delete(follows);
    this.#drain(ready);
    this.hint(0, now, 'gap');
    return ready;
  }

  /** The connection is gone. The next one says which streams are behind. */
  interrupt(): void {
    this.held.clear();
    this.head = 0;
    this.fetchAt = Infinity;
    this.fetching = this.#mustFetch = false;
  }

  /** Whether the server may have updates that are not on their way by push. */
  get mayBeBehind(): boolean {
    return this.doubted || !this.#isLive;
  }

  /** Whether a load could show updates that have yet to come in order. */
  get lags(): boolean {
    return this.cursor !== undefined && (this.mayBeBehind || this.head > this.cursor.pts);
  }

  /** A difference is on its way, or the next slice of one is due. */
  get isCatchingUp(): boolean {
    return this.fetching || (this.#mustFetch && this.reason === 'slice');
  }

  get #isLive(): boolean {
    return this.cursor !== undefined && !this.fetching && !this.#mustFetch;
  }

  #drain(ready: Update[]): void {
    while (this.cursor && this.#isLive) {
      const next = this.held.get(this.cursor.pts);
      if (!next) break;
      this.held.delete(this.cursor.pts);
      ready.push(this.#apply(next));
    }
  }

  #apply(update: Update): Update {
    this.cursor = { pts: update.pts, tag: update.tag ?? '' };
    return update;
  }
}
