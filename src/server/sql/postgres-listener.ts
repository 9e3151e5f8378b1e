/**
 * Hears what other processes commit. A pooler in transaction mode accepts LISTEN and then delivers nothing, so a
 * connection counts as listening only while it hears the probes that are sent to it through another one. The rest of
 * the time, the database is polled.
 */
import type { Monitor } from '../monitor.ts';
import { randomTag } from '../random.ts';
import { background, type Timer, withDeadline } from '../timers.ts';
import type { Watcher } from './database.ts';
import type { PostgresPool } from './postgres.ts';
import type { PostgresClient } from './postgres-connection.ts';

const PROBE_EVERY_MS = 10_000;
const PROBE_TIMEOUT_MS = 2000;
const QUERY_TIMEOUT_MS = 5000;
const RECONNECT_MS = 250;
const RECONNECT_DEAF_MS = 60_000;
const POLL_MS = 200;
/** It changes whenever a transaction that has written ends. */
const READ_STATE = 'SELECT txid_current_snapshot()::text AS state';
const DEAF =
  'LISTEN hears nothing, as behind PgBouncer in transaction mode. Updates from other processes are polled for every ' +
  `${POLL_MS} ms, and their signals do not arrive. Pass a pool with a direct connection as listenOn.`;

interface Settings {
  pool: PostgresPool;
  listenOn: PostgresPool;
  channel: string;
  watcher: Watcher;
  monitor: Monitor;
}

export class PostgresListener {
  readonly #settings: Settings;
  #client: PostgresClient | undefined;
  #state: 'unproven' | 'hearing' | 'stopped' = 'unproven';
  /** The notification that the client has yet to hear. */
  #probe: string | undefined;
  #hasWarnedOfDeafness = false;
  #timer: Timer | undefined;
  #pollTimer: Timer | undefined;
  #seen: unknown;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  async start(): Promise<void> {
    await this.#connect();
    this.#pollSoon();
  }

  stop(): void {
    this.#state = 'stopped';
    clearTimeout(this.#pollTimer);
    this.#disconnect();
  }

  async #connect(): Promise<void> {
    const client = await this.#settings.listenOn.connect();
    if (this.#state === 'stopped') return client.release();
    this.#client = client;
    client.on('error', (error) => this.#lose(client, error));
    client.on('notification', ({ payload = '' }) => this.#hear(client, payload));
    try {
      await withDeadline(client.query(`LISTEN ${this.#settings.channel}`), QUERY_TIMEOUT_MS, 'LISTEN');
      void this.#sendProbe(client);
    } catch (error) {
      this.#lose(client, error);
    }
  }

  async #sendProbe(client: PostgresClient): Promise<void> {
    if (this.#client !== client) return;
    const { pool, channel } = this.#settings;
    const probe = `probe ${randomTag()}`;
    this.#probe = probe;
    try {
      await withDeadline(
        pool.query('SELECT pg_notify($1, $2)', [channel, probe]),
        QUERY_TIMEOUT_MS,
        'NOTIFY',
      );
      if (this.#probe === probe) this.#timer = background(() => this.#hearNothing(client), PROBE_TIMEOUT_MS);
    } catch (error) {
      this.#lose(client, error);
    }
  }

  #hear(client: PostgresClient, text: string): void {
    const { watcher } = this.#settings;
    if (text === this.#probe && this.#client === client) {
      this.#probe = undefined;
      clearTimeout(this.#timer);
      this.#timer = background(() => this.#sendProbe(client), PROBE_EVERY_MS);
      if (this.#state === 'unproven') watcher.missed();
      this.#state = 'hearing';
    } else {
      watcher.message(text);
    }
  }

  #hearNothing(client: PostgresClient): void {
    if (this.#state === 'hearing') {
      this.#lose(client, new Error('It no longer hears notifications.'));
      return;
    }
    if (!this.#hasWarnedOfDeafness) this.#settings.monitor.log({ level: 'warn', message: DEAF });
    this.#hasWarnedOfDeafness = true;
    this.#disconnect();
    this.#reconnect(RECONNECT_DEAF_MS);
  }

  #lose(client: PostgresClient, error: unknown): void {
    if (this.#client !== client) return;
    this.#settings.monitor.log({
      level: 'warn',
      message: 'The LISTEN connection broke. Reconnecting.',
      error,
    });
    this.#state = 'unproven';
    this.#disconnect();
    this.#reconnect(RECONNECT_MS);
  }

  #reconnect(delayMs: number): void {
    if (this.#state === 'stopped') return;
    this.#timer = background(() => this.#connect().catch(() => this.#reconnect(RECONNECT_MS)), delayMs);
  }

  #disconnect(): void {
    clearTimeout(this.#timer);
    this.#client?.release(true);
    this.#client = undefined;
    this.#probe = undefined;
  }

  #pollSoon(): void {
    if (this.#state === 'stopped') return;
    this.#pollTimer = background(() => this.#poll().then(() => this.#pollSoon()), POLL_MS);
  }

  async #poll(): Promise<void> {
    if (this.#state !== 'unproven') return;
    const { pool, watcher } = this.#settings;
    try {
      const { rows } = await withDeadline(pool.query(READ_STATE), QUERY_TIMEOUT_MS, 'A poll');
      if (rows[0]?.state !== this.#seen && this.#state === 'unproven') watcher.missed();
      this.#seen = rows[0]?.state;
    } catch {
      // The next poll asks again, and reads and writes report the database's trouble.
    }
  }
}
