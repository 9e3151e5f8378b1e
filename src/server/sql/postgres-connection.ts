import {
  type Connection,
  cacheByText,
  type SqlParams,
  type Table,
  type TableRow,
  transactionEnded,
} from './database.ts';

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

const BIGINT_TYPE = 20;
const NOTIFY = 'SELECT pg_notify(?, message) FROM unnest(?::text[]) AS message';
// DO UPDATE locks an existing row even when its condition is false, and then writes nothing.
const LOCK = `INSERT INTO tabpost_locks (name) SELECT unnest(?::text[])
  ON CONFLICT (name) DO UPDATE SET name = excluded.name WHERE false`;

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
  readonly native: PostgresClient;
  readonly #channel: string;
  /** `pg` takes one statement at a time, and a handler may use `Promise.all`. */
  #turn: Promise<unknown> = Promise.resolve();
  #hasEnded = false;

  constructor(client: PostgresClient, channel: string) {
    this.native = client;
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

  async insert({ name, columns, onConflict = '' }: Table, rows: TableRow[]): Promise<void> {
    if (rows.length === 0) return;
    const types = Object.values(columns);
    await this.#query(
      `INSERT INTO ${name} (${Object.keys(columns)})
       SELECT * FROM unnest(${types.map((type) => `?::${type}[]`)}) ${onConflict}`,
      types.map((_, column) => rows.map((row) => row[column])),
    );
  }

  async lock(names: Iterable<string>): Promise<void> {
    const sorted = [...new Set(names)].sort();
    if (sorted.length > 0) await this.#query(LOCK, [sorted]);
  }

  async notify(messages: () => string[]): Promise<void> {
    await this.#query(NOTIFY, [this.#channel, messages()]);
  }

  #query(text: string, params: readonly unknown[] = []): Promise<Result> {
    if (this.#hasEnded) throw transactionEnded();
    const numbered = params.length > 0 ? numberPlaceholders(text) : text;
    const result = this.#turn.then(() =>
      this.native.query(numbered, params.length > 0 ? [...params] : undefined),
    );
    this.#turn = result.catch(() => {});
    return result;
  }
}
