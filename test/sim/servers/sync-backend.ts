/** The real server on SQLite in memory, with chat and the app's own handler for notes. */
import { DatabaseSync } from 'node:sqlite';
import { type Note, QUERIES } from '../app/notes.ts';
import type { Exchange } from '../network/fetch.ts';
import { serveRoute } from '../network/route.ts';
import type { World } from '../world.ts';
import { Backend, CHANNELS, directChat } from './backend.ts';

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

const readNotes = async (sql, account: string) =>
  (await sql.all('SELECT note, random_id FROM notes WHERE account = ? ORDER BY rowid', [account])).map(
    ({ note, random_id: randomId }) => ({ note: JSON.parse(note), randomId }),
  );

function toQuery(answer) {
  const run = async ({ sql, account }, params) => {
    const notes = (await readNotes(sql, account)).map(({ note }) => note);
    return answer(
      notes.filter(({ list }) => list === params.list),
      params,
    );
  };
  return { allow: () => true, run };
}

/** What the app's views read. */
const notesModule = {
  name: 'notes',
  migrations: ['CREATE TABLE notes (account TEXT, note TEXT, random_id TEXT)'],
  queries: Object.fromEntries(Object.entries(QUERIES).map(([name, answer]) => [name, toQuery(answer)])),
  async snapshot({ sql, account, stream, confirm }) {
    const rows = stream === 'account' ? await readNotes(sql, account) : [];
    for (const { note, randomId } of rows) if (randomId) confirm({ randomId, result: { id: note.noteId } });
    return rows.map(({ note }) => note);
  },
};

async function addNote(tx, account: string, sent: Note) {
  const note = { ...sent, noteId: sent.mark };
  await tx.sql.run('INSERT INTO notes VALUES (?, ?, ?)', [
    account,
    JSON.stringify(note),
    tx.randomId ?? null,
  ]);
  tx.publish({ account }, note);
  return { id: note.noteId };
}

function rollBack(): void {
  if (sqlite.isTransaction) sqlite.exec('ROLLBACK; PRAGMA query_only = OFF');
}

function emptyTables(): void {
  rollBack();
  for (const table of tables) database.prepare(`DELETE FROM ${table}`).run();
}

export class SyncBackend extends Backend {
  readonly hasChat = true;
  readonly hasUpdates = true;
  readonly hasOpaqueCursor = false;
  readonly namesSends = true;
  readonly forgetsKeys = false;
  chat;
  sync;
  /** Messages that the first channel has before any tab opens. */
  #olderMessages = this.world.random.pick([0, 0, 2, 6]);

  constructor(world: World) {
    super(world);
    emptyTables();
  }

  transport() {
    const { product, carrier } = this.world;
    const fallback = carrier === 'socket' ? undefined : product.routeTransport({ url: '/sync' });
    return carrier === 'route' ? fallback : product.webSocketTransport({ url: '/sync', fallback });
  }

  serve(exchange: Exchange): Promise<void> {
    return serveRoute(exchange, this.sync);
  }

  async ask(name: string, params: object, { query }) {
    return { value: await query(name, params) };
  }

  protected async boot(): Promise<void> {
    const { world } = this;
    const note = { allow: () => true, run: (tx, payload) => this.#note(tx, payload) };
    this.chat = world.product.createChatModule({
      checkBody: (body, { chat }) => this.#judge(body, chat),
      checkFile: ({ media }, { account }) => this.media.get(media) === account,
      onMessage: this.bot?.onMessage,
    });
    const sync = await world.product.createSyncServer({
      database,
      authenticate: ({ token, request }) => this.authenticate(token, request.headers.cookie),
      modules: [this.chat, notesModule, audit],
      operations: this.isOld ? {} : { note },
      log: ({ message, error }) => {
        if (error?.message !== 'Planned.') world.fail('server error', `${message} ${error?.stack}`);
      },
      onMetric: ({ name }) => {
        if (name === 'commit') for (const row of select('DELETE FROM audit RETURNING *')) this.#record(row);
      },
    });
    if (tables.length === 0) {
      const all = select("SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'tabpost_schema'");
      tables = all.map(({ name }) => name);
    }
    await sync.transaction((tx) => this.#furnish(tx));
    this.sync = sync;
  }

  override crash(): void {
    if (sqlite.isTransaction) this.world.count('state: server died inside a transaction');
    super.crash();
    rollBack();
  }

  postNotes(account: string, notes: Note[]): void {
    this.change(async (tx) => {
      for (const note of notes) await addNote(tx, account, note);
    });
  }

  postMessages(account: string, marks: string[]): void {
    const chat = this.world.random.pick([CHANNELS[0], directChat(account)]);
    this.change(async (tx) => {
      for (const mark of marks) await this.chat.post(tx, chat, { from: 'cy', body: { mark } });
    });
  }

  prune(): void {
    this.sync.prune({ olderThanMs: 0 });
  }

  disconnect(account: string): void {
    this.sync.disconnect(account);
  }

  /** A transaction of the app's own. */
  change(work: (transaction) => Promise<unknown>): void {
    this.sync.transaction(work).catch((error) => {
      if (error.code !== 'shutting-down') throw error;
    });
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

  async #furnish(tx): Promise<void> {
    for (const id of CHANNELS) {
      if (!(await this.chat.createChannel(tx, id))) return;
      for (const account of this.world.accounts) await this.chat.join(tx, id, account);
    }
    for (const account of this.world.accounts) await this.chat.openDirect(tx, account, 'cy');
    for (; this.#olderMessages > 0; this.#olderMessages--)
      await this.chat.post(tx, CHANNELS[0], { from: 'cy', body: { mark: `cy-${this.#olderMessages}` } });
  }

  #record({ stream, previous, owners, updates }): void {
    const authors = owners.split('\n').map((line) => line && JSON.parse(line.split('\t')[0]));
    let tag = previous;
    for (const [index, line] of updates.split('\n').entries()) {
      const update = JSON.parse(line);
      this.world.history.record(stream, update, tag, authors[index]);
      tag = update.tag;
    }
  }

  async #note(tx, note) {
    await this.#judge(note, note.list);
    return addNote(tx, tx.account, note);
  }

  async #judge({ mark }, lane: string): Promise<void> {
    const { product, random } = this.world;
    const trouble = await this.meetTrouble(lane);
    if (trouble === 'retry') throw new product.RetryError('busy', `Not now: ${mark}.`);
    if (trouble === 'wait')
      throw new product.RetryError('rate-limited', 'Wait.', { waitMs: random.int(100, 5000) });
    if (trouble === 'reject') throw new product.RejectError('refused', `Never: ${mark}.`);
    if (trouble === 'throw') throw new Error('Planned.');
  }
}
