import type { Failure } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import type { Attempt } from '../protocol/wire.ts';
import { backoffMs, RETRY } from './backoff.ts';
import { isInDoubt, type Memory, safeForMs } from './doubt.ts';
import { type Entry, needsUpload, toAttempt } from './entry.ts';
import { waitsForParent } from './parents.ts';

/** How long an operation that the server doesn't know waits for a newer server. */
export const DEPLOY_WAIT_MS = 300_000;
/** One lane's share of the socket. More would only delay the other lanes. */
const MAX_IN_FLIGHT = 2048;
const MAX_BYTES_IN_FLIGHT = 4 * 1024 * 1024;

/** What the transport can promise. See `Transport`. */
export interface Policy {
  pipelined?: boolean;
  cancels?: boolean;
  dedupWindowMs?(payload: Json): number;
}

/** What an entry in flight is waiting for: the transport's check, an attempt that opened its doubt, or a repeat. */
export type Flight = 'check' | 'first' | 'repeat';

/** Why a lane goes no further, as of its last turn. `entry` is the one whose turn it is, and holds up the rest. */
export interface Wait {
  entry: Entry;
  /**
   * `doubt`: it is `unknown`, so the user must retry or discard it. `connection`: there is none, or sending is paused.
   * `upload`, `parent`: it lacks a file's or another send's id. `asked`: the server or the transport named a time.
   * `backoff`: an attempt has failed. `check`: the transport's check is running. `replies`: attempts are in flight.
   */
  reason: 'doubt' | 'connection' | 'upload' | 'parent' | 'asked' | 'backoff' | 'check' | 'replies';
  /** When `asked` or `backoff` ends. */
  until?: number;
}

export interface Lane {
  /** Absent when every entry is in flight. */
  wait?: Wait;
  /** Queued and unknown entries, in sending order. */
  queue: Set<Entry>;
  flying: Map<Entry, Flight>;
  /** An attempt must be repeated. The lane rewinds once everything else in flight is answered. */
  halted?: boolean;
  /** Has passed the transport's check, for one attempt. */
  checked?: Entry;
  failures: number;
  retryAt: number;
  /** Entries that meet the same old server share one wait for its successor. */
  unsupportedSince?: number;
}

export interface Work {
  attempts: Attempt[];
  checks: Attempt[];
  /** The entries whose doubt these attempts opened. */
  first: Entry[];
}

/** The connection, as far as lanes care: absent when nothing can be sent. */
export type Route = { checks: boolean } | undefined;

interface Verdicts {
  memory(entry: Entry, now: number): Memory;
  attempted(entry: Entry, memory: Memory): void;
  stopped(entry: Entry, error: Failure): void;
}

const EXPIRED: Failure = {
  code: 'expired',
  message: 'It waited too long. Retry if it should still be sent.',
};
const MAY_HAVE_BEEN_SENT: Failure = {
  code: 'may-have-been-sent',
  message: 'It may have been sent. Retry or discard it.',
};

/** Decides whose turn it is. Each lane goes first in, first out, and knows nothing of the others. */
export class Lanes {
  readonly #lanes = new Map<string, Lane>();
  readonly #due = new Set<Lane>();
  readonly #sleeping = new Map<Lane, number>();
  readonly #policy: Policy;
  readonly #verdicts: Verdicts;

  constructor(policy: Policy, verdicts: Verdicts) {
    this.#policy = policy;
    this.#verdicts = verdicts;
  }

  get(name: string): Lane | undefined {
    return this.#lanes.get(name);
  }

  get busy(): boolean {
    return this.#lanes.size > 0;
  }

  /** Whether an attempt is on its way, or will follow without the user. As of the last `take`. */
  get isTrying(): boolean {
    for (const { flying, wait } of this.#lanes.values())
      if (flying.size > 0 || (wait?.reason !== 'doubt' && wait?.reason !== 'parent')) return true;
    return false;
  }

  *flying(): Iterable<Entry> {
    for (const lane of this.#lanes.values()) yield* lane.flying.keys();
  }

  /** When `take` may next have work, if nothing else happens. */
  get deadline(): number {
    let deadline = Infinity;
    for (const time of this.#sleeping.values()) deadline = Math.min(deadline, time);
    return deadline;
  }

  enqueue(entry: Entry): void {
    const lane = this.#lanes.get(entry.lane) ?? {
      queue: new Set(),
      flying: new Map(),
      failures: 0,
      retryAt: 0,
    };
    this.#lanes.set(entry.lane, lane);
    lane.queue.add(entry);
    this.#due.add(lane);
  }

  /** `answered` means that the server has just dealt with the entry, which ends the lane's backoff. */
  dequeue(entry: Entry, answered?: boolean): void {
    const lane = this.#lanes.get(entry.lane);
    if (!lane?.queue.delete(entry)) return;
    lane.flying.delete(entry);
    if (answered) lane.failures = lane.retryAt = 0;
    if (lane.queue.size === 0) this.#lanes.delete(entry.lane);
    this.#due.add(lane);
  }

  /** Something that the entry was waiting for may have happened. */
  reconsider(entry: Entry, skipBackoff?: boolean): void {
    const lane = this.#lanes.get(entry.lane);
    if (!lane) return;
    if (skipBackoff) lane.retryAt = 0;
    this.#due.add(lane);
  }

  passedCheck(entry: Entry): void {
    const lane = this.#lanes.get(entry.lane);
    if (!lane?.flying.delete(entry)) return;
    lane.checked = entry;
    this.#due.add(lane);
  }

  /** Only the first temporary failure of a round counts: those behind it were refused on its account. */
  backOff(entry: Entry, now: number, jitter: number): void {
    const lane = this.#lanes.get(entry.lane);
    if (!lane?.flying.delete(entry)) return;
    if (!lane.halted) lane.retryAt = now + backoffMs(RETRY, ++lane.failures, jitter);
    lane.halted = true;
    this.#due.add(lane);
  }

  /** Ends every backoff. A wait that the server asked for stays, since it is on the entry. */
  wake(): void {
    for (const lane of this.#lanes.values()) {
      lane.retryAt = 0;
      this.#due.add(lane);
    }
  }

  /** The connection is gone, and with it every answer still to come. */
  rewind(): void {
    for (const lane of this.#lanes.values()) {
      lane.flying.clear();
      lane.checked = undefined;
      this.#due.add(lane);
    }
  }

  take(now: number, route: Route): Work {
    for (const [lane, time] of this.#sleeping) if (time <= now) this.#due.add(lane);
    const work: Work = { attempts: [], checks: [], first: [] };
    for (const lane of this.#due) {
      this.#due.delete(lane);
      this.#sleeping.delete(lane);
      lane.halted &&= lane.flying.size > 0;
      lane.wait = this.#advance(lane, now, route, work);
      if (lane.wait?.until) this.#sleeping.set(lane, lane.wait.until);
    }
    return work;
  }

  #advance(lane: Lane, now: number, route: Route, work: Work): Wait | undefined {
    let previous: Entry | undefined;
    let bytes = 0;
    for (const entry of lane.queue) {
      if (!lane.flying.has(entry)) {
        const full =
          !this.#policy.pipelined || lane.flying.size >= MAX_IN_FLIGHT || bytes >= MAX_BYTES_IN_FLIGHT;
        if (entry.state === 'unknown') return { entry, reason: 'doubt' };
        if (lane.halted || (previous && full)) return { entry, reason: 'replies' };

        const memory = this.#verdicts.memory(entry, now);
        const obstacle = this.#obstacle(entry, memory);
        if (obstacle) {
          // Stopping the entry makes the lane due again, so `take` comes back for those behind it.
          if (!previous) this.#verdicts.stopped(entry, obstacle);
          return { entry, reason: 'replies' };
        }
        if (!route) return { entry, reason: 'connection' };
        if (!entry.cancelling && needsUpload(entry)) return { entry, reason: 'upload' };
        if (!entry.cancelling && waitsForParent(entry)) return { entry, reason: 'parent' };

        const until = Math.max(lane.retryAt, entry.notBefore ?? 0);
        if (until > now) return { entry, reason: until === entry.notBefore ? 'asked' : 'backoff', until };
        if (route.checks && lane.checked !== entry) {
          if (previous) return { entry, reason: 'replies' };
          lane.flying.set(entry, 'check');
          const waitedMs = now - entry.createdAt;
          work.checks.push({ ...toAttempt(entry, undefined), ...termsOf(entry, memory), waitedMs });
        } else {
          lane.checked = undefined;
          const isRepeat = entry.doubt?.open !== undefined;
          lane.flying.set(entry, isRepeat ? 'repeat' : 'first');
          if (!isRepeat) work.first.push(entry);
          work.attempts.push(Object.assign(toAttempt(entry, previous), termsOf(entry, memory)));
          this.#verdicts.attempted(entry, memory);
        }
      }
      if (lane.flying.get(entry) === 'check') return { entry, reason: 'check' };
      previous = entry;
      bytes += entry.size;
    }
    return undefined;
  }

  /** Why the entry must not be attempted, if there is a reason. */
  #obstacle(entry: Entry, memory: Memory): Failure | undefined {
    if (entry.cancelling && !this.#policy.cancels) return MAY_HAVE_BEEN_SENT;
    if (safeForMs(entry.doubt, memory) <= 0) return MAY_HAVE_BEEN_SENT;
    if (entry.cancelling) return undefined;
    const hasExpired = !entry.doubt?.open && memory.now - entry.createdAt > (entry.maxAgeMs ?? Infinity);
    return entry.uploadError ?? (hasExpired ? EXPIRED : undefined);
  }
}

/** What the transport must know of the attempts before this one. */
function termsOf(entry: Entry, memory: Memory): Partial<Attempt> {
  const { doubt, unsupportedSince = Infinity } = entry;
  const withinMs = safeForMs(doubt, memory);
  return {
    lastTry: memory.now - unsupportedSince >= DEPLOY_WAIT_MS || undefined,
    inDoubt: isInDoubt(entry) || undefined,
    repeatWithinMs: withinMs < Infinity ? withinMs : undefined,
    scope: doubt?.open ? doubt.open.scope : memory.scope,
  };
}
