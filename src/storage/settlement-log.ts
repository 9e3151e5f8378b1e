import type { Settlement } from '../core/entry.ts';
import { idOf } from '../core/parents.ts';
import type { Database, Write } from './database.ts';
import { VIEWS } from './view-cache.ts';

/** About 30,000 settlements. */
const KEEP_LENGTH = 2 * 1024 * 1024;
/** Of a longer result, only the id is kept. */
const MAX_RESULT_LENGTH = 1024;

/** Each stored record, oldest first. Its key is the feed's position when it was written. */
export type SettlementIndex = [at: number, length: number][];

/**
 * How entries left the outbox. The feed says so too, but other people's updates soon push that out, and a tab that
 * was away must still learn that its send arrived.
 */
export class SettlementLog {
  readonly index: SettlementIndex;
  #unwritten: Settlement[] = [];

  constructor(index: SettlementIndex) {
    this.index = index;
  }

  add(settlement: Settlement): void {
    this.#unwritten.push(settlement);
  }

  /** Oldest first. */
  async read(database: Database): Promise<Settlement[]> {
    const records = await database.getAll<string>(VIEWS, IDBKeyRange.bound(1, Infinity));
    return [...records.flatMap((json): Settlement[] => JSON.parse(json)), ...this.#unwritten];
  }

  write(at: number, writes: Write[]): void {
    if (this.#unwritten.length === 0) return;
    const json = JSON.stringify(this.#unwritten.splice(0).map(shorten));
    writes.push([VIEWS, at, json]);
    this.index.push([at, json.length]);
    let length = this.index.reduce((sum, [, each]) => sum + each, 0);
    while (length > KEEP_LENGTH && this.index.length > 1) {
      const [oldest, oldestLength] = this.index.shift() as SettlementIndex[number];
      length -= oldestLength;
      writes.push([VIEWS, IDBKeyRange.bound(1, oldest)]);
    }
  }
}

function shorten({ randomId, state, result }: Settlement): Settlement {
  const isLong = JSON.stringify(result ?? null).length > MAX_RESULT_LENGTH;
  return { randomId, state, result: isLong ? { id: idOf(result) } : result };
}
