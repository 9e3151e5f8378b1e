import {
  type Connection,
  cacheByText,
  type SqlParams,
  type Table,
  type TableRow,
  transactionEnded,
} from './database.ts';
import { lend } from './lend.ts';
import { toTextArray } from './postgres-array.ts';

interface Result {
  rows: Record<string, unknown>[];
  rowCount: number | null;
  command: string;
  fields: { name: string; dataTypeID: number }[];
}

export interface PostgresClient {
  query(text: string, values?: unknown[]): Promise<Result>;
  release(destroy?: boolean): void;
  on(event: 'error', listener: (error: Error) => void): unknown;
  on(event: 'notification', listener: (notification: { payload?: string }) => void): unknown;
  off(event: 'error', listener: (error: Error) => void): unknown;
}

type Statement = [text: string, params: unknown[]];

const BIGINT_TYPE = 20;
const NOTIFY = 'SELECT pg_notify(?, message) FROM unnest(?::text[]) AS message';
// DO UPDATE locks an existing row even when its condition is false, and then writes nothing.
const LOCK = `INSERT INTO tabpost_locks (name) SELECT unnest(?::text[])
  ON CONFLICT (name) DO UPDATE SET name = excluded.name WHERE false`;
// A row that this transaction added or locked goes on excluding others after it is deleted, until the commit.
const FORGET_LOCKS = 'DELETE FROM tabpost_locks WHERE name = ANY(?)';

/** Numbers each `?` outside quotes and comments. A text that has `$1` is left alone, so jsonb's `?` stays usable. */
const numberPlaceholders = cacheByText((text) => {
  let count = 0;
  let isNumbered = false;
  const numbered = text.replace(/'[^']*'|"[^"]*"|--.*|\/\*[\s\S]*?\*\/|\$1|\?/g, (match) => {
    isNumbered ||= match === '$1';
    return match === '?' ? `$${++count}` : match;
  });
  return isNumbered ? text : numbered;
});

export class PostgresConnection implements Connection {
  readonly #client: PostgresClient;
  readonly #channel: string;
  /** `pg` takes one statement at a time, and a handler may use `Promise.all`. */
  #turn: Promise<unknown> = Promise.resolve();
  readonly #locked = new Set<string>();
  /** By table. */
  readonly #deferred = new Map<string, Statement>();
  #messages: string[] = [];
  #hasEnded = false;

  constructor(client: PostgresClient, channel: string) {
    this.#client = client;
    this.#channel = channel;
  }

  /** Waits for statements that a handler started and did not await. */
  async end(): Promise<void> {
    this.#hasEnded = true;
    await this.#turn;
  }

  async all<Row>(text: string, params?: SqlParams): Promise<Row[]> {
    const { rows, fields } = await this.#query(text, params);
    // `pg` gives a bigint as text, and SQLite as a number.
    for (const { name, dataTypeID } of fields) {
      if (dataTypeID !== BIGINT_TYPE) continue;
      for (const row of rows) {
        const value = Number(row[name] ?? Number.NaN);
        if (Number.isSafeInteger(value)) row[name] = value;
      }
    }
    return rows as Row[];
  }

  async run(text: string, params?: SqlParams): Promise<number> {
    return (await this.#query(text, params)).rowCount ?? 0;
  }

  async script(text: string): Promise<void> {
    await this.#query(text);
  }

  async insert(table: Table, rows: TableRow[]): Promise<void> {
    if (rows.length > 0) await this.#query(...insertOf(table, rows));
  }

  async insertSoon(table: Table, rows: TableRow[]): Promise<void> {
    if (rows.length === 0) return;
    // The parts of one statement don't see each other's rows.
    if (this.#deferred.has(table.name)) await this.#writeDeferred();
    this.#deferred.set(table.name, insertOf(table, rows));
  }

  async lock(names: Iterable<string>): Promise<void> {
    const sorted = [...new Set(names)].sort();
    if (sorted.length > 0) await this.#query(LOCK, [sorted]);
    for (const name of sorted) this.#locked.add(name);
  }

  /** To be called before the commit. It also keeps the table of locks empty. */
  async finish(): Promise<void> {
    if (this.#locked.size > 0) this.#deferred.set('tabpost_locks', [FORGET_LOCKS, [[...this.#locked]]]);
    await this.#writeDeferred(this.#messages);
  }

  lend(beforeUse: () => void): unknown {
    return lend(this.#client, beforeUse);
  }

  openSavepoint(): Promise<void> {
    return this.script('SAVEPOINT tabpost_step');
  }

  releaseSavepoint(): Promise<void> {
    return this.script('RELEASE tabpost_step');
  }

  undoSavepoint(): Promise<void> {
    return this.script('ROLLBACK TO tabpost_step; RELEASE tabpost_step');
  }

  // Only a handler that was lent the client can reach this transaction, so nobody else needs keeping out.
  hasUnseenWrites(): boolean {
    return false;
  }

  suspend(): void {}

  resume(): void {}

  async notify(messages: () => string[]): Promise<void> {
    this.#messages = this.#messages.concat(messages());
  }

  /** In one statement, since each takes a round trip and a turn of the event loop. */
  async #writeDeferred(messages: string[] = []): Promise<void> {
    const statements = [...this.#deferred.values()];
    this.#deferred.clear();
    if (statements.length + messages.length === 0) return;
    const parts = statements.map(([text], index) => `part${index} AS (${text})`);
    const params = [...statements.flatMap(([, each]) => each), this.#channel, messages];
    await this.#send(parts.length > 0 ? `WITH ${parts} ${NOTIFY}` : NOTIFY, params);
  }

  #query(text: string, params: readonly unknown[] = []): Promise<Result> {
    if (this.#deferred.size === 0) return this.#send(text, params);
    return this.#writeDeferred().then(() => this.#send(text, params));
  }

  #send(text: string, params: readonly unknown[]): Promise<Result> {
    if (this.#hasEnded) throw transactionEnded();
    const numbered = params.length > 0 ? numberPlaceholders(text) : text;
    const result = this.#turn.then(() =>
      this.#client.query(numbered, params.length > 0 ? [...params] : undefined),
    );
    this.#turn = result.catch(() => {});
    return result;
  }
}

function insertOf({ name, columns, onConflict = '' }: Table, rows: TableRow[]): Statement {
  const types = Object.values(columns);
  return [
    `INSERT INTO ${name} (${Object.keys(columns)})
     SELECT * FROM unnest(${types.map((type) => `?::${type}[]`)}) ${onConflict}`,
    types.map((type, column) => {
      const values = rows.map((row) => row[column] ?? null);
      return type === 'text' ? toTextArray(values) : values;
    }),
  ];
}
