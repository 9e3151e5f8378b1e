import type { Failure } from '../protocol/errors.ts';
import { isObject, type Json, type JsonObject } from '../protocol/json.ts';
import type { Outcome } from '../protocol/wire.ts';
import { MAX_WAIT_MS } from './backoff.ts';
import { accepted, answered, attempted, isInDoubt, type Memory, neverLeft } from './doubt.ts';
import type { Draft, Entry, Settlement } from './entry.ts';
import { Lanes, type Policy } from './lanes.ts';
import { isStopped } from './outbox-entry.ts';
import { idOf, parentsOf, withParentId } from './parents.ts';

const PARENT_FAILED: Failure = { code: 'parent-failed', message: 'What it refers to was not sent.' };
const NO_PARENT_ID: Failure = {
  code: 'no-parent-id',
  message:
    'The send that it refers to took effect, but its result has no `id` at the top. Give one in its reply or `outcome`, and as the `result` of its update.',
};

/** How long after its update a send waits for its reply, which has the result. */
const REPLY_WAIT_MS = 2000;

/** No lane's name has a NUL. */
const mergeSlot = ({ lane, mergeKey = '' }: Draft) => `${lane}\0${mergeKey}`;

/** Doubt changes only by the transitions of doubt.ts, which this class applies. */
export type EntryFields = Partial<Omit<Entry, 'doubt'>>;

/** Says how an entry left the outbox, if that is still known. */
export type FindSettlement = (randomId: string) => Settlement | undefined;

export interface OutboxChanges {
  changed: Set<Entry>;
  removed: Map<Entry, Settlement>;
}

/** The entries and every change of their state. The caller stores `takeChanges()` before it acts on them. */
export class Outbox {
  readonly entries = new Map<string, Entry>();
  /** Sent entries that wait for their update, so that a message never blinks out. */
  readonly confirmed = new Set<Entry>();
  /** Failed and unknown entries. */
  readonly stopped = new Set<Entry>();
  readonly lanes: Lanes;
  /** Of all payloads. */
  bytes = 0;
  /** See `LinkHost.dedupScope`. */
  dedupScope: string | undefined;
  /** Queued entries whose update has come, each with the end of its wait for the reply. */
  readonly #witnessed = new Map<Entry, number>();
  readonly #dependents = new Map<string, Set<Entry>>();
  /** The last entry of each lane and `mergeKey`. */
  readonly #mergeTargets = new Map<string, Entry>();
  #changes: OutboxChanges = { changed: new Set(), removed: new Map() };
  /** The removals in `#changes`, by randomId. They are not stored yet, so the caller can't know of them. */
  readonly #justRemoved = new Map<string, Settlement>();
  readonly #policy: Policy;
  #nextOrder = 0;

  constructor(stored: Entry[], policy: Policy, now: number) {
    this.#policy = policy;
    this.lanes = new Lanes(policy, {
      memory: (entry, time) => this.#memory(entry, time),
      attempted: (entry, memory) => {
        entry.doubt = attempted(entry.doubt, memory);
        this.update(entry, { attempts: entry.attempts + 1 });
      },
      stopped: (entry, error) => this.stop(entry, error),
    });
    for (const entry of stored.sort((a, b) => a.order - b.order)) {
      if (entry.notBefore) entry.notBefore = Math.min(entry.notBefore, now + MAX_WAIT_MS);
      this.#insert(entry);
      if (entry.state === 'queued' && entry.at) this.#witnessed.set(entry, now);
    }
  }

  /** `settled` is asked about the draft's parents that have already left the outbox, and about one that is offered again. */
  add(
    draft: Draft,
    tab: string,
    createdAt: number,
    settled?: FindSettlement,
    isRetry = false,
  ): Entry | undefined {
    const endOf = (randomId: string) => settled?.(randomId) ?? this.#justRemoved.get(randomId);
    if (this.entries.has(draft.randomId)) return undefined;
    // Its tab has offered it again before hearing how it ended, and will report that end.
    if (draft.frozen && endOf(draft.randomId)) return undefined;
    const order = this.#nextOrder;
    const entry: Entry = { state: 'queued', tab, order, createdAt, generation: 0, attempts: 0, ...draft };
    if (this.#merge(entry)) return undefined;

    this.#insert(entry);
    this.update(entry);
    for (const randomId of parentsOf(draft)) {
      const ending = this.entries.get(randomId) ?? endOf(randomId);
      if (ending?.state === 'sent') this.#resolve(entry, randomId, ending.result);
      else if (ending?.state === 'cancelled' || ending?.state === 'merged') this.#orphan(entry, randomId);
      // An unknown parent is one whose saving failed. The user's retry of it brings this entry back too.
      else if (!ending || ending.state === 'failed') this.stop(entry, PARENT_FAILED);
    }
    if (entry.state === 'queued') this.#bringDependents(entry, createdAt, isRetry);
    return entry;
  }

  update(entry: Entry, fields?: EntryFields): void {
    if (this.entries.get(entry.randomId) !== entry) return;
    this.#changes.changed.add(Object.assign(entry, fields));
    if (isStopped(entry)) this.stopped.add(entry);
    else this.stopped.delete(entry);
    this.lanes.reconsider(entry);
  }

  /**
   * Keeps the randomId. A failed entry goes to its lane's tail, an unknown one keeps its place. An entry whose
   * parent has left goes on alone, unless it is bound to it or holds its provisional id.
   */
  retry(entry: Entry, now: number): void {
    for (const randomId of parentsOf(entry)) {
      const parent = this.entries.get(randomId);
      if (parent?.state === 'failed') this.retry(parent, now);
    }
    const missing = parentsOf(entry).filter(
      (randomId) => (this.entries.get(randomId)?.state ?? 'sent') === 'sent',
    );
    const optional = entry.parent?.bound ? undefined : entry.parent?.randomId;
    if (missing.some((randomId) => randomId !== optional)) {
      this.stop(entry, entry.error?.code === NO_PARENT_ID.code ? NO_PARENT_ID : PARENT_FAILED);
    } else if (isStopped(entry)) {
      if (entry.state === 'failed') {
        entry.generation += 1;
        entry.order = this.#nextOrder++;
        if (entry.mergeKey) this.#mergeTargets.set(mergeSlot(entry), entry);
      }
      for (const randomId of missing) {
        this.#dropDependent(entry, randomId);
        entry.parent = undefined;
      }
      entry.doubt = accepted(entry.doubt);
      this.update(entry, { state: 'queued', createdAt: now });
      entry.error = entry.uploadError = entry.unsupportedSince = entry.cancelling = undefined;
      this.lanes.enqueue(entry);
      this.#bringDependents(entry, now, true);
    }
    this.lanes.reconsider(entry, true);
  }

  /** An entry that may have reached the server is withdrawn there, and is `sent` if that comes too late. */
  cancel(entry: Entry): void {
    if (entry.state === 'queued' && isInDoubt(entry) && !entry.at) {
      this.update(entry, { cancelling: true });
      this.lanes.reconsider(entry, true);
    } else {
      this.discard(entry);
    }
  }

  /** Forgets the entry without asking the server. */
  discard(entry: Entry): void {
    if (entry.at) this.confirm(entry.randomId, undefined, entry.at);
    if (entry.state === 'sent') return;
    this.#remove(entry, 'cancelled');
    this.abandon(entry.randomId);
  }

  /** Ends the wait of whatever depends on a send that will never be made. */
  abandon(randomId: string): void {
    for (const dependent of this.#dependentsOf({ randomId })) this.#orphan(dependent, randomId);
  }

  /** Returns the entry if this is its first confirmation. `sent` is final, whatever the state was. */
  confirm(randomId: string, result: Json | undefined, at: Entry['at']): Entry | undefined {
    const entry = this.entries.get(randomId);
    // The reply came first, and did not say which update is this send's. Now that update has come.
    if (entry?.state === 'sent' && at && !entry.at) this.update(entry, { at });
    if (!entry || entry.state === 'sent') return undefined;
    const lane = this.lanes.get(entry.lane);
    if (lane) lane.unsupportedSince = undefined;
    this.lanes.dequeue(entry, true);
    this.#witnessed.delete(entry);
    entry.doubt = undefined;
    this.update(entry, {
      state: 'sent',
      result,
      at: at ?? entry.at,
      error: undefined,
      cancelling: undefined,
    });
    this.confirmed.add(entry);
    for (const dependent of this.#dependentsOf(entry)) this.#resolve(dependent, randomId, result);
    return entry;
  }

  /**
   * A send's update has come without its result. The send took effect, so it can only end as `sent`. But its result
   * would be lost if it ended now, and its dependents would fail, so it stays queued while a reply may still bring one.
   */
  witness(randomId: string, at: Entry['at'], now: number): void {
    const entry = this.entries.get(randomId);
    if (entry?.state !== 'queued' || entry.cancelling) {
      this.confirm(randomId, undefined, at);
    } else if (!entry.at) {
      this.update(entry, { at });
      this.#witnessed.set(entry, now + REPLY_WAIT_MS);
    }
  }

  /**
   * Confirms the witnessed entries whose reply is lost or late, and returns when to be called again. One whose id is
   * needed goes on, and is repeated as long as that is safe.
   */
  awaitReplies(now: number): number {
    let deadline = Infinity;
    for (const [entry, until] of this.#witnessed) {
      if (this.#dependents.has(entry.randomId)) continue;
      if (now < until && this.lanes.get(entry.lane)?.flying.has(entry)) deadline = Math.min(deadline, until);
      else this.confirm(entry.randomId, undefined, entry.at);
    }
    return deadline;
  }

  /** Takes any answer but `sent`. One for an entry that is not in flight is stale, and ignored. */
  answer(outcome: Exclude<Outcome, { status: 'sent' }>, now: number, jitter: number): void {
    const entry = this.entries.get(outcome.randomId);
    const lane = entry && this.lanes.get(entry.lane);
    const flight = entry && lane?.flying.get(entry);
    if (!entry || !lane || !flight) return;

    const hadNoEffect = outcome.status === 'retry' ? outcome.unsent : outcome.status === 'rejected';
    if (hadNoEffect && flight === 'first') entry.doubt = neverLeft(entry.doubt);

    if (outcome.status === 'cancelled') {
      this.lanes.dequeue(entry, true);
      this.discard(entry);
    } else if (outcome.status === 'retry') {
      const { error, waitMs } = outcome;
      this.lanes.backOff(entry, now, jitter);
      this.update(entry, { error, notBefore: waitMs ? now + Math.min(waitMs, MAX_WAIT_MS) : undefined });
      if (error.code === 'unknown-operation') {
        lane.unsupportedSince ??= entry.unsupportedSince ?? now;
        entry.unsupportedSince = lane.unsupportedSince;
      } else if (error.code === 'key-spent' && !isInDoubt(entry)) {
        entry.keyGeneration = entry.generation;
      } else if (error.code === 'media-expired') {
        entry.files = entry.files?.map(({ name, type, size }) => ({ name, type, size }));
      }
      if (entry.cancelling) this.cancel(entry);
    } else if (outcome.error.code === 'key-reused' && this.#policy.cancels) {
      // The browser cleared its storage after an edited copy of this entry had been sent, and the tab offered the
      // original again. The server answers a cancel with the result of that copy.
      entry.doubt = attempted(entry.doubt, this.#memory(entry, now));
      this.lanes.backOff(entry, now, jitter);
      this.cancel(entry);
    } else {
      const isConclusive = outcome.status === 'rejected' && outcome.conclusive;
      if (isConclusive) entry.doubt = answered(entry.doubt, this.#memory(entry, now));
      if (isInDoubt(entry)) this.lanes.backOff(entry, now, jitter);
      else this.lanes.dequeue(entry, true);
      if (entry.cancelling && !isInDoubt(entry)) this.discard(entry);
      else this.stop(entry, outcome.error);
    }
  }

  /** These attempts were recorded, but never handed to a link. */
  recall(first: Entry[]): void {
    for (const entry of first) {
      entry.doubt = neverLeft(entry.doubt);
      this.update(entry);
    }
  }

  /**
   * Leaves the entry to the user: `unknown` if it is in doubt, and otherwise `failed`. The dependents of a failed
   * entry fail at once: left in the lane, they would be ahead of their parent after its retry.
   */
  stop(entry: Entry, error: Failure): void {
    if (entry.at) this.confirm(entry.randomId, undefined, entry.at);
    if (entry.at || this.entries.get(entry.randomId) !== entry) return;
    this.update(entry, { state: isInDoubt(entry) ? 'unknown' : 'failed', error });
    if (isInDoubt(entry)) return;
    this.lanes.dequeue(entry);
    for (const dependent of this.#dependentsOf(entry)) {
      if (dependent.state !== 'failed') this.stop(dependent, PARENT_FAILED);
    }
  }

  /** Removes a confirmed entry, once its update is stored or can no longer be expected. */
  release(entry: Entry): void {
    if (this.confirmed.delete(entry)) this.#remove(entry, 'sent');
  }

  /** Whether the disk and the tabs may still have the entry: it is here, or its removal has yet to be taken. */
  isUnsettled(randomId: string): boolean {
    return this.entries.has(randomId) || this.#justRemoved.has(randomId);
  }

  takeChanges(): OutboxChanges {
    const changes = this.#changes;
    this.#changes = { changed: new Set(), removed: new Map() };
    this.#justRemoved.clear();
    return changes;
  }

  /** Puts a new entry's fields into its parent, or into the last entry with its `mergeKey`, if either can still change. */
  #merge(entry: Entry): boolean {
    const { parent, frozen, files, references, payload } = entry;
    const earlier =
      !entry.mergeKey || frozen || files || references ? undefined : this.#mergeTargets.get(mergeSlot(entry));
    const candidates = [
      [parent && this.entries.get(parent.randomId), parent?.merge],
      [earlier?.state === 'queued' && !earlier.references ? earlier : undefined, payload],
    ] as const;
    for (const [target, fields] of candidates) {
      if (!target || !isObject(fields) || target.state === 'sent' || isInDoubt(target) || target.frozen)
        continue;
      // An earlier edit may already wait for the parent. It would be sent after this one's merge, and undo it.
      if (this.#dependents.has(target.randomId)) continue;
      const size = Math.max(target.size, entry.size);
      this.bytes += size - target.size;
      this.update(target, { payload: { ...(target.payload as JsonObject), ...fields } as JsonObject, size });
      this.#noteRemoval(entry, { randomId: entry.randomId, state: 'merged', into: target.randomId });
      return true;
    }
    return false;
  }

  #insert(entry: Entry): void {
    if (entry.mergeKey) this.#mergeTargets.set(mergeSlot(entry), entry);
    this.entries.set(entry.randomId, entry);
    this.bytes += entry.size;
    this.#nextOrder = entry.order + 1;
    if (isStopped(entry)) this.stopped.add(entry);
    if (entry.state === 'sent') this.confirmed.add(entry);
    else if (entry.state !== 'failed') this.lanes.enqueue(entry);
    for (const randomId of parentsOf(entry)) {
      this.#dependents.set(randomId, (this.#dependents.get(randomId) ?? new Set<Entry>()).add(entry));
    }
  }

  #memory({ payload }: Entry, now: number): Memory {
    return { now, windowMs: this.#policy.dedupWindowMs?.(payload) ?? 0, scope: this.dedupScope };
  }

  #remove(entry: Entry, state: 'sent' | 'cancelled'): void {
    this.entries.delete(entry.randomId);
    this.stopped.delete(entry);
    if (entry.mergeKey && this.#mergeTargets.get(mergeSlot(entry)) === entry)
      this.#mergeTargets.delete(mergeSlot(entry));
    this.bytes -= entry.size;
    this.lanes.dequeue(entry);
    for (const randomId of parentsOf(entry)) this.#dropDependent(entry, randomId);
    this.#changes.changed.delete(entry);
    this.#noteRemoval(entry, { randomId: entry.randomId, state, result: entry.result });
  }

  #noteRemoval(entry: Entry, settlement: Settlement): void {
    this.#changes.removed.set(entry, settlement);
    if (!this.#justRemoved.has(entry.randomId)) this.#justRemoved.set(entry.randomId, settlement);
  }

  /** Those that were reported as failed come back only with the user's retry. */
  #bringDependents(entry: Entry, now: number, isRetry: boolean): void {
    for (const dependent of this.#dependentsOf(entry)) {
      const hasFailedParent = parentsOf(dependent).some((id) => this.entries.get(id)?.state === 'failed');
      if (dependent.state !== 'failed') this.#keepBehind(dependent, entry);
      else if (isRetry && !hasFailedParent) this.retry(dependent, now);
    }
  }

  /** One that is in doubt did not fail with its parent. Left ahead of it, it would hold up the lane for ever. */
  #keepBehind(dependent: Entry, parent: Entry): void {
    if (dependent.order > parent.order || dependent.state === 'sent') return;
    this.lanes.dequeue(dependent);
    this.update(dependent, { order: this.#nextOrder++ });
    this.lanes.enqueue(dependent);
    for (const next of this.#dependentsOf(dependent))
      if (next.state !== 'failed') this.#keepBehind(next, dependent);
  }

  #dependentsOf({ randomId }: Pick<Entry, 'randomId'>): Entry[] {
    const dependents = this.#dependents.get(randomId);
    return dependents ? [...dependents] : [];
  }

  #resolve(entry: Entry, randomId: string, result: Json | undefined): void {
    const id = idOf(result);
    if (id === undefined) {
      this.stop(entry, NO_PARENT_ID);
      return;
    }
    this.update(entry, withParentId(entry, randomId, id));
    this.#dropDependent(entry, randomId);
  }

  #orphan(entry: Entry, randomId: string): void {
    if (entry.parent?.bound && entry.parent.randomId === randomId) this.discard(entry);
    else this.stop(entry, PARENT_FAILED);
  }

  #dropDependent(entry: Entry, randomId: string): void {
    const siblings = this.#dependents.get(randomId);
    siblings?.delete(entry);
    if (!siblings?.size) this.#dependents.delete(randomId);
  }
}
