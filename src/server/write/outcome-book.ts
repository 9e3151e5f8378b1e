import { getOrCreate } from '../collections.ts';
import type { Connection } from '../sql/database.ts';
import { type Change, isDraft } from '../streams/log.ts';
import { keepReadable } from '../streams/members.ts';
import { scoped, streamOfKey } from '../streams/names.ts';
import type { Job, KeyedJob } from './job.ts';
import { readOutcomes, type StoredOutcome, writeOutcomes } from './outcomes.ts';

/** The outcomes that a batch needs and those that it adds. */
export class OutcomeBook {
  readonly #connection: Connection;
  /** By account and key. A key that has no outcome yet is there too. */
  readonly #outcomes = new Map<string, Map<string, StoredOutcome | undefined>>();
  readonly #fresh = new Set<StoredOutcome>();
  readonly #replaced: string[] = [];
  readonly #published: { account: string; stored: StoredOutcome; changes: Change[] }[] = [];
  /** By account: those of the streams that it has published to which it may read. */
  #readable = new Map<string, Set<string>>();

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Reads the jobs' own outcomes, and those of the sends that they follow. */
  async read(jobs: Job[]): Promise<void> {
    const ids = this.#listIds(jobs);
    const found = await readOutcomes(this.#connection, ids);
    if (found.size === 0) return;
    for (const [account, outcomes] of this.#outcomes)
      for (const key of outcomes.keys()) outcomes.set(key, found.get(scoped(account, key)));
  }

  find(account: string, key: string): StoredOutcome | undefined {
    return this.#outcomes.get(account)?.get(key);
  }

  store(
    { id, account, attempt, fingerprint }: KeyedJob,
    status: StoredOutcome['status'],
    detail: StoredOutcome['detail'],
    changes?: Change[],
  ): StoredOutcome {
    const stored = { id, status, generation: attempt.generation ?? 0, fingerprint, detail };
    const earlier = this.find(account, attempt.randomId);
    if (earlier && !this.#fresh.delete(earlier)) this.#replaced.push(id);
    this.#outcomes.get(account)?.set(attempt.randomId, stored);
    this.#fresh.add(stored);
    if (changes) this.#published.push({ account, stored, changes });
    return stored;
  }

  /** To be called after the last handler. */
  async readAccess(): Promise<void> {
    this.#readable = await keepReadable(this.#connection, this.#listStreams());
  }

  /** To be called once the changes have their pts. */
  async write(): Promise<void> {
    this.#place();
    await writeOutcomes(this.#connection, this.#fresh, this.#replaced);
  }

  #listIds(jobs: Job[]): string[] {
    const ids: string[] = [];
    for (const job of jobs) {
      if (!job.attempt) continue;
      const { randomId, after } = job.attempt;
      const outcomes = getOrCreate(this.#outcomes, job.account, () => new Map());
      if (after !== undefined && !outcomes.has(after)) {
        outcomes.set(after, undefined);
        ids.push(scoped(job.account, after));
      }
      outcomes.set(randomId, undefined);
      ids.push(job.id);
    }
    return ids;
  }

  #listStreams(): Map<string, Set<string>> {
    const streams = new Map<string, Set<string>>();
    for (const { account, changes } of this.#published) {
      const keys = getOrCreate(streams, account, () => new Set());
      for (const { key } of changes) keys.add(key);
    }
    return streams;
  }

  /** Sets each result's `at`. It must be on a stream that the sender reads, or its entry would wait for ever. */
  #place(): void {
    for (const { account, stored, changes } of this.#published) {
      const keys = this.#readable.get(account);
      const last = changes.findLast((change) => isDraft(change) && keys?.has(change.key));
      if (last && isDraft(last)) stored.detail.at = { stream: streamOfKey(last.key), pts: last.pts };
    }
  }
}
