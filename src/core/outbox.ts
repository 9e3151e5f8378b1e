import type { Failure } from '../protocol/errors.ts';
import { isObject, type Json, type JsonObject } from '../protocol/json.ts';
import type { Outcome } from '../protocol/wire.ts';
import { MAX_WAIT_MS } from './backoff.ts';
import type { Draft, Entry, Settlement } from './entry.ts';
import { Lanes, type Policy } from './lanes.ts';

const PARENT_FAILED: Failure = { code: 'parent-failed', message: 'The message it refers to was not sent.' };

export interface OutboxChanges {
  changed: Set<Entry>;
  removed: Map<Entry, Settlement>;
}

/** The entries and every change of their state. The caller stores `takeChanges()` before it acts on them. */
export class Outbox {
  readonly entries = new Map<string, Entry>();
  /** Sent entries that wait for their update, so that a message never blinks out. */
  readonly confirmed = new Set<Entry>();
  readonly lanes: Lanes;
  /** Of all payloads. */
  bytes = 0;
  readonly #dependents = new Map<string, Set<Entry>>();
  #changes: OutboxChanges = { changed: new Set(), removed: new Map() };
  readonly #cancels: boolean | undefined;
  #nextOrder = 0;

  constructor(stored: Entry[], policy: Policy, now: number) {
    this.#cancels = policy.cancels;
    this.lanes = new Lanes(policy, {
      attempted: (entry) => this.update(entry, { attempts: entry.attempts + 1 }),
      stopped: (entry, state, error) => this.stop(entry, state, error),
    });
    for (const entry of stored.sort((a, b) => a.order - b.order)) {
      if (entry.notBefore) entry.notBefore = Math.min(entry.notBefore, now + MAX_WAIT_MS);
      this.#insert(entry);
    }
  }

  /** `parentSettled` says how the draft's parent ended, if it has already left the outbox. */
  add(draft: Draft, tab: string, createdAt: number, parentSettled?: Settlement): Entry | undefined {
    if (this.entries.has(draft.randomId)) return undefined;
    const order = this.#nextOrder;
    const entry: Entry = { state: 'queued', tab, order, createdAt, generation: 0, attempts: 0, ...draft };
    const parent = draft.parent && this.entries.get(draft.parent.randomId);
    const merge = draft.parent?.merge;
    // A merge must not overtake an earlier dependent.
    const mergeable = parent && parent.state !== 'sent' && !this.#dependents.has(parent.randomId);
    if (merge && mergeable && parent.firstAttemptAt === undefined && !parent.frozen) {
      const size = Math.max(parent.size, draft.size);
      this.bytes += size - parent.size;
      this.update(parent, { payload: { ...(parent.payload as JsonObject), ...merge }, size });
      this.#changes.removed.set(entry, { randomId: entry.randomId, state: 'merged' });
      return undefined;
    }

    this.#insert(entry);
    this.update(entry);
    const ending = draft.parent && (parent ?? parentSettled ?? this.#justRemoved(draft.parent.randomId));
    if (ending?.state === 'sent') this.#resolve(entry, ending.result);
    else if (ending && !parent) this.#orphan(entry);
    // A parent that was never here could not be saved, and its tab may offer it again.
    else if (draft.parent && (!parent || parent.state === 'failed'))
      this.stop(entry, 'failed', PARENT_FAILED);
    if (entry.state === 'queued') this.#retryDependents(entry, createdAt);
    return entry;
  }

  update(entry: Entry, fields?: Partial<Entry>): void {
    if (this.entries.get(entry.randomId) !== entry) return;
    this.#changes.changed.add(Object.assign(entry, fields));
    this.lanes.reconsider(entry);
  }

  /**
   * Keeps the randomId. A failed entry goes to its lane's tail, an unknown one keeps its place. Without its
   * parent, a bound entry stays failed and any other goes on alone.
   */
  retry(entry: Entry, now: number): void {
    const parent = entry.parent && this.entries.get(entry.parent.randomId);
    if (parent?.state === 'failed') this.retry(parent, now);
    if (!parent && entry.parent?.bound) {
      this.stop(entry, 'failed', PARENT_FAILED);
    } else if (entry.state === 'failed' || entry.state === 'unknown') {
      if (entry.state === 'failed') {
        entry.generation += 1;
        entry.order = this.#nextOrder++;
      }
      if (!parent) this.#unlink(entry);
      this.update(entry, { state: 'queued', createdAt: now });
      entry.error = entry.uploadError = entry.firstAttemptAt = entry.cancelling = undefined;
      this.lanes.enqueue(entry);
      this.#retryDependents(entry, now);
    }
    this.lanes.reconsider(entry, true);
  }

  /** An entry that may have reached the server is withdrawn there, and is `sent` if that comes too late. */
  cancel(entry: Entry): void {
    if (entry.state === 'queued' && entry.firstAttemptAt !== undefined) {
      this.update(entry, { cancelling: true });
      this.lanes.reconsider(entry, true);
    } else {
      this.discard(entry);
    }
  }

  /** Forgets the entry without asking the server. */
  discard(entry: Entry): void {
    if (entry.state === 'sent') return;
    this.#remove(entry, 'cancelled');
    this.abandon(entry.randomId);
  }

  /** Ends the wait of whatever depends on a send that will never be made. */
  abandon(randomId: string): void {
    for (const dependent of this.#dependentsOf({ randomId })) this.#orphan(dependent);
  }

  /** Returns the entry if this is its first confirmation. `sent` is final, whatever the state was. */
  confirm(randomId: string, result: Json | undefined, at: Entry['at']): Entry | undefined {
    const entry = this.entries.get(randomId);
    if (!entry || entry.state === 'sent') return undefined;
    this.lanes.dequeue(entry, true);
    this.update(entry, { state: 'sent', result, at, error: undefined, cancelling: undefined });
    this.confirmed.add(entry);
    for (const dependent of this.#dependentsOf(entry)) this.#resolve(dependent, result);
    return entry;
  }

  /** Takes any answer but `sent`. One for an entry that is not in flight is stale, and ignored. */
  answer(outcome: Exclude<Outcome, { status: 'sent' }>, now: number, jitter: number): void {
    const entry = this.entries.get(outcome.randomId);
    const flight = entry && this.lanes.get(entry.lane)?.flying.get(entry);
    if (!entry || !flight) return;

    if (outcome.status === 'retry') {
      const { error, waitMs, unsent } = outcome;
      this.lanes.backOff(entry, now, jitter);
      this.update(entry, { error, notBefore: waitMs ? now + Math.min(waitMs, MAX_WAIT_MS) : undefined });
      if (unsent && flight === 'first') entry.firstAttemptAt = undefined;
      if (error.code === 'media-expired') {
        entry.files = entry.files?.map(({ name, type, size }) => ({ name, type, size }));
      }
      if (entry.cancelling) this.cancel(entry);
    } else if (outcome.status === 'rejected' && outcome.error.code === 'key-reused' && this.#cancels) {
      // A copy that storage lost was sent, in a form that its tab never saw. A cancel is answered with its result.
      this.lanes.backOff(entry, now, jitter);
      this.cancel(entry);
    } else if (outcome.status === 'rejected' && flight === 'check' && entry.firstAttemptAt !== undefined) {
      // A check knows nothing of the earlier attempt.
      this.lanes.backOff(entry, now, jitter);
      this.stop(entry, 'unknown', outcome.error);
    } else {
      this.lanes.dequeue(entry, true);
      if (outcome.status === 'cancelled' || entry.cancelling) this.discard(entry);
      else this.stop(entry, 'failed', outcome.error);
    }
  }

  /** Dependents fail at once: left in the lane, they would be ahead of their parent after its retry. */
  stop(entry: Entry, state: 'failed' | 'unknown', error: Failure): void {
    this.update(entry, { state, error });
    if (state === 'unknown') return;
    entry.firstAttemptAt = undefined;
    this.lanes.dequeue(entry);
    for (const dependent of this.#dependentsOf(entry)) this.stop(dependent, 'failed', PARENT_FAILED);
  }

  /** Removes a confirmed entry, once its update is stored or can no longer be expected. */
  release(entry: Entry): void {
    if (this.confirmed.delete(entry)) this.#remove(entry, 'sent');
  }

  takeChanges(): OutboxChanges {
    const changes = this.#changes;
    this.#changes = { changed: new Set(), removed: new Map() };
    return changes;
  }

  #insert(entry: Entry): void {
    this.entries.set(entry.randomId, entry);
    this.bytes += entry.size;
    this.#nextOrder = entry.order + 1;
    if (entry.state === 'sent') this.confirmed.add(entry);
    else if (entry.state !== 'failed') this.lanes.enqueue(entry);
    if (entry.parent) {
      const siblings = this.#dependents.get(entry.parent.randomId) ?? new Set();
      this.#dependents.set(entry.parent.randomId, siblings.add(entry));
    }
  }

  #remove(entry: Entry, state: 'sent' | 'cancelled'): void {
    this.entries.delete(entry.randomId);
    this.bytes -= entry.size;
    this.lanes.dequeue(entry);
    this.#unlink(entry);
    this.#changes.changed.delete(entry);
    this.#changes.removed.set(entry, { randomId: entry.randomId, state, result: entry.result });
  }

  /** A removal that is not stored yet, so the caller can't know of it. */
  #justRemoved(randomId: string): Settlement | undefined {
    return [...this.#changes.removed.values()].find((settlement) => settlement.randomId === randomId);
  }

  #retryDependents(entry: Entry, now: number): void {
    for (const dependent of this.#dependentsOf(entry)) {
      if (dependent.state === 'failed') this.retry(dependent, now);
    }
  }

  #dependentsOf({ randomId }: Pick<Entry, 'randomId'>): Entry[] {
    const dependents = this.#dependents.get(randomId);
    return dependents ? [...dependents] : [];
  }

  #resolve(entry: Entry, result: Json | undefined): void {
    const id = isObject(result) ? result.id : result;
    this.update(entry, { payload: { ...(entry.payload as JsonObject), [entry.parent?.field ?? '']: id } });
    this.#unlink(entry);
  }

  #orphan(entry: Entry): void {
    if (entry.parent?.bound) this.discard(entry);
    else this.stop(entry, 'failed', PARENT_FAILED);
  }

  #unlink(entry: Entry): void {
    if (!entry.parent) return;
    const siblings = this.#dependents.get(entry.parent.randomId);
    siblings?.delete(entry);
    if (!siblings?.size) this.#dependents.delete(entry.parent.randomId);
    entry.parent = undefined;
  }
}
