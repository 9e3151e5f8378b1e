/** The real server on SQLite in memory, with the app's handlers, its logins and its file store. */
import { DatabaseSync } from 'node:sqlite';
import type { WebSocket } from './network.ts';
import { Process } from './process.ts';
import { realm } from './scheduler.ts';
import type { World } from './world.ts';

export const ACCOUNTS = ['ann', 'bob'];
export const CHANNELS = ['one', 'two'];
/** Each account's direct chat is with `cy`, who has no device, so the other account must never see it. */
export const directChat = (account: string) => `direct:${account}:cy`;

/** One for all schedules, emptied for each: preparing its statements costs more than running them. */
const sqlite = new DatabaseSync(':memory:');
const statements = new Map();
const database = {
  exec: (text: string) => sqlite.exec(text),
  prepare: (text: string) => statements.get(text) ?? statements.set(text, sqlite.prepare(text)).get(text),
};
export const select = (text: string, ...params) => database.prepare(text).all(...params);

let tables: string[] = [];

/** A copy of every log row, from which the checker learns what took effect, whatever is pruned. */
const audit = {
  name: 'audit',
  migrations: [
    `CREATE TABLE audit (stream TEXT, previous TEXT, owners TEXT, updates TEXT);
     CREATE TRIGGER audit_log AFTER INSERT ON tabpost_log
     BEGIN INSERT INTO audit VALUES (new.stream, new.previous, new.owners, new.updates); END`,
  ],
};

function rollBack(): void {
  if (sqlite.isTransaction) sqlite.exec('ROLLBACK');
}

function emptyTables(): void {
  rollBack();
  for (const table of tables) database.prepare(`DELETE FROM ${table}`).run();
}

export class Backend {
  readonly sockets = new Set<WebSocket>();
  readonly chat;
  process: Process;
  /** Absent while the server is down. */
  sync;
  /** Who uploaded each file that is still there. */
  readonly media = new Map<string, string>();
  /** How many of the next handlers or uploads meet each trouble. */
  readonly next = { retry: 0, wait: 0, reject: 0, throw: 0, slow: 0, uploadRetry: 0, uploadReject: 0 };
  /** A chat whose messages are all put off. */
  blockedChat: string | undefined;
  /** Older tokens have expired. */
  tokenSeries = 1;
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
    emptyTables();
    this.chat = world.product.createChatModule({
      checkBody: (body, { chat }) => this.#judge(body, chat),
      checkFile: ({ media }, { account }) => this.media.get(media) === account,
    });
  }

  /** `prepare` runs before the first socket is accepted. */
  start(prepare?: (transaction) => Promise<void>): void {
    const { product, history } = this.#world;
    this.process = new Process(this.#world, 'server');
    this.process.setImmediate(async () => {
      const sync = await product.createSyncServer({
        database,
        authenticate: (credentials) => this.#authenticate(credentials),
        modules: [this.chat, audit],
        operations: { note: { allow: () => true, run: (tx, note) => this.#note(tx, note) } },
        log: ({ message, error }) => {
          if (error?.message !== 'Planned.') this.#world.fail('server error', `${message} ${error?.stack}`);
        },
        onMetric: ({ name }) => {
          if (name !== 'commit') return;
          for (const row of select('DELETE FROM audit RETURNING *')) history.record(row);
        },
      });
      if (tables.length === 0) {
        const all = select(
          "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'tabpost_schema'",
        );
        tables = all.map(({ name }) => name);
      }
      await sync.transaction(async (tx) => {
        await this.#furnish(tx);
        await prepare?.(tx);
      });
      this.sync = sync;
    });
  }

  crash(): void {
    if (sqlite.isTransaction) this.#world.count('state: server died inside a transaction');
    this.sync = undefined;
    this.process.kill();
    rollBack();
  }

  /** Runs in the server's process, unless that is down. */
  run(action: (sync) => unknown): void {
    this.process.setImmediate(() => this.sync && action(this.sync));
  }

  /** Returns a function that brings this state back, or nothing if a transaction is open. */
  backUp(): (() => void) | undefined {
    if (sqlite.isTransaction) return undefined;
    const rows = tables.map((table) => select(`SELECT * FROM ${table}`));
    return () => {
      emptyTables();
      for (const [index, table] of tables.entries()) {
        for (const values of rows[index].map(Object.values))
          database.prepare(`INSERT INTO ${table} VALUES (${values.map(() => '?')})`).run(...values);
      }
      database.prepare('DELETE FROM audit').run();
    };
  }

  wipe(): void {
    emptyTables();
  }

  /** The app's `upload`. It runs in a worker. */
  readonly upload = async (blob, { account, signal, resume, remember, progress }) => {
    const world = this.#world;
    const worker = realm.scope;
    if (resume) world.count('state: upload resumed');
    for (const loaded of resume ? [1000] : [500, 1000]) {
      await worker.sleep(world.random.spread(2, 1500));
      if (signal.aborted) throw signal.reason;
      if (worker.device.trouble.offline || this.#takes('uploadRetry')) throw new TypeError('Failed to fetch');
      if (this.#takes('uploadReject')) throw new Error('This file is not allowed.');
      progress(loaded);
      remember({ loaded });
    }
    const media = `${blob.name}/${worker.randomUUID()}`;
    this.media.set(media, account);
    return media;
  };

  async #furnish(tx): Promise<void> {
    for (const id of CHANNELS) {
      if (!(await this.chat.createChannel(tx, id))) return;
      for (const account of this.#world.accounts) await this.chat.join(tx, id, account);
    }
    for (const account of this.#world.accounts) await this.chat.openDirect(tx, account, 'cy');
  }

  #authenticate({ token, request }): string | undefined {
    if (!token) return request.headers.cookie;
    const [account, series] = token.split(':');
    return Number(series) === this.tokenSeries ? account : undefined;
  }

  async #note(tx, note) {
    await this.#judge(note, undefined);
    tx.publish({ account: tx.account }, note);
    return { id: note.mark };
  }

  async #judge({ mark }, chat: string | undefined): Promise<void> {
    const { product, random } = this.#world;
    if (this.#takes('slow')) await this.process.sleep(random.spread(5, 9000));
    if ((chat && chat === this.blockedChat) || this.#takes('retry'))
      throw new product.RetryError('busy', `Not now: ${mark}.`);
    if (this.#takes('wait'))
      throw new product.RetryError('rate-limited', 'Wait.', { waitMs: random.int(100, 5000) });
    if (this.#takes('reject')) throw new product.RejectError('refused', `Never: ${mark}.`);
    if (this.#takes('throw')) throw new Error('Planned.');
  }

  #takes(trouble: string): boolean {
    if (this.next[trouble] === 0 || this.#world.random.chance(0.3)) return false;
    this.next[trouble] -= 1;
    this.#world.note(`state: handler or upload met ${trouble}`);
    return true;
  }
}
