/** `disconnect()` across processes. A notification can be lost, so it only says that the table is worth reading. */
import pLimit from 'p-limit';
import { getOrCreate } from './collections.ts';
import type { Monitor } from './monitor.ts';
import type { Peers } from './peers.ts';
import { randomTag } from './random.ts';
import type { Database } from './sql/database.ts';
import { background, sleep } from './timers.ts';

const RETRY_MS = 500;
const RECORD = `INSERT INTO tabpost_disconnects (account, process, serial) VALUES (?, ?, ?)
  ON CONFLICT (account) DO UPDATE SET process = excluded.process, serial = excluded.serial`;
const READ_AFTER =
  'SELECT account, process, serial FROM tabpost_disconnects WHERE serial > ? ORDER BY serial';
const READ_LATEST = 'SELECT MAX(serial) AS serial FROM tabpost_disconnects';

interface Environment {
  database: Database;
  peers: Peers;
  monitor: Monitor;
}

/** A socket or a follower, from before its credentials are checked. */
export interface Revocable {
  revoke(): void;
}

export class Disconnects {
  readonly #environment: Environment;
  readonly #process = randomTag();
  readonly #recording = new Set<Promise<void>>();
  readonly #holders = new Map<string, Set<Revocable>>();
  readonly #readings = pLimit(1);
  #seen = 0;
  /** The reading that has yet to begin. */
  #next: Promise<void> | undefined;
  #isClosed = false;

  constructor(environment: Environment) {
    this.#environment = environment;
  }

  /** Earlier disconnects concern no socket of a process that has only now started. */
  async start(): Promise<void> {
    const [latest] = await this.#environment.database.read((sql) => sql.all<Serial>(READ_LATEST));
    this.#seen = latest?.serial ?? 0;
  }

  watch(account: string, holder: Revocable): void {
    getOrCreate(this.#holders, account, () => new Set()).add(holder);
  }

  unwatch(account: string, holder: Revocable): void {
    const holders = this.#holders.get(account);
    if (holders?.delete(holder) && holders.size === 0) this.#holders.delete(account);
  }

  /** Takes effect here at once. Resolves when it is stored, for which it waits out a database that is down. */
  announce(account: string): Promise<void> {
    this.#revoke(account);
    const recording = this.#record(account).finally(() => this.#recording.delete(recording));
    this.#recording.add(recording);
    return recording;
  }

  /** Applies what other processes have announced since the last time. */
  check(): Promise<void> {
    this.#next ??= this.#readings(() => {
      this.#next = undefined;
      return this.#read();
    });
    return this.#next;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#recording, this.check()]);
  }

  #revoke(account: string): void {
    for (const holder of [...(this.#holders.get(account) ?? [])]) holder.revoke();
  }

  async #read(): Promise<void> {
    const { database, monitor } = this.#environment;
    if (this.#isClosed) return;
    try {
      const rows = await database.read((sql) =>
        sql.all<{ account: string; process: string; serial: number }>(READ_AFTER, [this.#seen]),
      );
      for (const { account, process, serial } of rows) {
        if (process !== this.#process) this.#revoke(account);
        this.#seen = serial;
      }
    } catch (error) {
      monitor.error('Could not read the disconnects. Trying again.', error);
      background(() => this.check(), RETRY_MS);
    }
  }

  async #record(account: string): Promise<void> {
    const { database, peers, monitor } = this.#environment;
    for (;;) {
      try {
        return await database.write(async (connection) => {
          // Under one lock, serials rise in commit order, and a reader that has seen one has seen all below it.
          await connection.lock(['disconnects']);
          const [latest] = await connection.all<Serial>(READ_LATEST);
          // The clock takes part so that they go on rising after a backup is restored.
          await connection.run(RECORD, [
            account,
            this.#process,
            Math.max((latest?.serial ?? 0) + 1, Date.now()),
          ]);
          await connection.notify(() => [peers.encode({ t: 'disconnect', account })]);
        });
      } catch (error) {
        monitor.error('Could not tell other processes of a disconnect.', error, account);
        if (this.#isClosed || !database.isTransient(error)) return;
        await sleep(RETRY_MS);
      }
    }
  }
}

type Serial = { serial: number | null };
