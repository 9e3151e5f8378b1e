import pLimit, { type LimitFunction } from 'p-limit';
import { getOrCreate } from './collections.ts';
import { RetryError } from './errors.ts';
import type { Shares } from './fairness/shares.ts';
import type { Awaitable } from './handlers.ts';
import { Handling, type HandlingSettings, sqlOf } from './handling.ts';
import type { Database, Sql } from './sql/database.ts';
import { sleep, withDeadline } from './timers.ts';

/** Two, so that one slow statement does not hold up everything else of its account. */
const READS_PER_ACCOUNT = 2;

export interface ReadOptions {
  /** Whose turn and share it takes. Without one, it is the app's own. */
  account?: string;
  /** Asked when its turn comes. If nobody wants the answer any more, it fails with `abandoned`. */
  isWanted?(): boolean;
}

/** Runs the app's reads. Accounts take turns, and leave the database connections that sends need. */
export class Reader {
  readonly #database: Database;
  readonly #shares: Shares;
  readonly #settings: HandlingSettings;
  readonly #connections: LimitFunction;
  readonly #accounts = new Map<string, { limit: LimitFunction; reads: number }>();

  constructor(database: Database, shares: Shares, settings: HandlingSettings) {
    this.#database = database;
    this.#shares = shares;
    this.#settings = settings;
    this.#connections = pLimit(database.maxReads);
  }

  /** `work` sees one committed state. It runs a second time if it has to give way to others and that state is gone. */
  async read<T>(work: (sql: Sql) => Awaitable<T>, options: ReadOptions = {}): Promise<T> {
    const handling: Handling<Sql> = new Handling(this.#settings, () => work(sqlOf(handling, (sql) => sql)));
    try {
      for (;;) {
        const stop = await this.#visit(options, (sql) =>
          handling.attend(sql, this.#database.readAllowanceMs),
        );
        if (stop === 'spoilt') break;
        await handling.stirred();
        if (handling.isOver) return handling.value() as T;
      }
    } finally {
      handling.end();
    }
    const hold = (sql: Sql) => withDeadline(work(sql), this.#settings.timeoutMs, 'A handler');
    return this.#visit(options, hold, true);
  }

  /** Runs `work` once the account has rested, and has few enough other reads under way. */
  async inTurn<T>(account: string, work: () => Promise<T>): Promise<T> {
    const turns = getOrCreate(this.#accounts, account, () => ({
      limit: pLimit(READS_PER_ACCOUNT),
      reads: 0,
    }));
    turns.reads += 1;
    try {
      return await turns.limit(async () => {
        const restMs = this.#shares.restMs(account);
        if (restMs > 0) await sleep(restMs);
        return work();
      });
    } finally {
      if (--turns.reads === 0) this.#accounts.delete(account);
    }
  }

  /** `inTurn`, for work whose time the account pays for. */
  atCost<T>(account: string, work: () => Promise<T>): Promise<T> {
    return this.inTurn(account, () => {
      const startedAt = Date.now();
      return work().finally(() => this.#shares.charge(account, Date.now() - startedAt));
    });
  }

  #visit<T>(
    { account, isWanted }: ReadOptions,
    work: (sql: Sql) => Promise<T>,
    mayTakeLong = false,
  ): Promise<T> {
    const charged = async (sql: Sql) => {
      const startedAt = Date.now();
      try {
        return await work(sql);
      } finally {
        if (account !== undefined)
          this.#shares.charge(account, Date.now() - startedAt - this.#database.linkMs);
      }
    };
    const visit = () =>
      this.#connections(() => {
        if (isWanted?.() === false) throw new RetryError('abandoned', 'Nobody waits for this answer.');
        return this.#database.read(charged, { mayTakeLong });
      });
    return account === undefined ? visit() : this.inTurn(account, visit);
  }
}
