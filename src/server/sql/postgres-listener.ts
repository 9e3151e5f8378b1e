import type { Monitor } from '../monitor.ts';
import { background, type Timer, withDeadline } from '../timers.ts';
import type { Watcher } from './database.ts';
import type { PostgresPool } from './postgres.ts';
import type { PostgresClient } from './postgres-connection.ts';

const CHECK_EVERY_MS = 10_000;
const CHECK_TIMEOUT_MS = 5000;
const RECONNECT_MS = 250;

/** Keeps one connection listening. Notifications sent while it was down are gone, so it then reports `missed`. */
export class PostgresListener {
  readonly #pool: PostgresPool;
  readonly #channel: string;
  readonly #watcher: Watcher;
  readonly #monitor: Monitor;
  #client: PostgresClient | undefined;
  #timer: Timer | undefined;
  #isStopped = false;

  constructor(pool: PostgresPool, channel: string, watcher: Watcher, monitor: Monitor) {
    this.#pool = pool;
    this.#channel = channel;
    this.#watcher = watcher;
    this.#monitor = monitor;
  }

  async start(): Promise<void> {
    const client = await this.#pool.connect();
    if (this.#isStopped) return client.release();
    this.#client = client;
    client.on('error', (error) => this.#lose(client, error));
    client.on('notification', ({ payload }) => this.#watcher.message(payload ?? ''));
    await this.#listen(client);
    this.#watcher.missed();
  }

  stop(): void {
    this.#isStopped = true;
    this.#disconnect();
  }

  /** Repeating LISTEN changes nothing, and finds a connection that died without a word. */
  async #listen(client: PostgresClient): Promise<void> {
    try {
      await withDeadline(client.query(`LISTEN ${this.#channel}`), CHECK_TIMEOUT_MS, 'LISTEN');
      if (this.#client === client) this.#timer = background(() => this.#listen(client), CHECK_EVERY_MS);
    } catch (error) {
      this.#lose(client, error);
    }
  }

  #lose(client: PostgresClient, error: unknown): void {
    if (this.#client !== client) return;
    this.#monitor.log({ level: 'warn', message: 'The LISTEN connection broke. Reconnecting.', error });
    this.#disconnect();
    this.#reconnectSoon();
  }

  #reconnectSoon(): void {
    if (this.#isStopped) return;
    this.#timer = background(() => this.start().catch(() => this.#reconnectSoon()), RECONNECT_MS);
  }

  #disconnect(): void {
    clearTimeout(this.#timer);
    this.#client?.release(true);
    this.#client = undefined;
  }
}
