import { getOrCreate } from '../collections.ts';
import type { Awaitable, Lookup } from '../handlers.ts';
import type { Connection, Table, TableRow } from '../sql/database.ts';

/** What the jobs of one batch share: rows that wait to be inserted together, and the values of lookups. */
export class Workspace {
  readonly connection: Connection;
  readonly #values = new Map<Lookup<unknown>, Map<string, unknown>>();
  readonly #rows = new Map<Table, TableRow[]>();
  #flushed: Promise<void> | undefined;

  constructor(connection: Connection) {
    this.connection = connection;
  }

  valuesOf(lookup: Lookup<unknown>): Map<string, unknown> {
    return getOrCreate(this.#values, lookup, () => new Map());
  }

  async load(lookup: Lookup<unknown>, keys: string[]): Promise<void> {
    const loaded = await lookup.load(this.connection, keys);
    const values = this.valuesOf(lookup);
    for (const [index, key] of keys.entries()) values.set(key, loaded[index]);
  }

  buffer(table: Table, row: TableRow): void {
    getOrCreate(this.#rows, table, () => []).push(row);
  }

  /** A failure repeats, and so fails the batch: the rows may be those of a job that counts as done. */
  async flush(): Promise<void> {
    await this.#flushed;
    if (this.#rows.size === 0) return;
    this.#flushed = this.#insert([...this.#rows]);
    this.#rows.clear();
    await this.#flushed;
  }

  async #insert(tables: [Table, TableRow[]][]): Promise<void> {
    for (const [table, rows] of tables) await this.connection.insert(table, rows);
  }
}

/** What one job has done in one batch, which can be kept or undone. It costs no SQL until the job runs some. */
export class Savepoint {
  readonly #workspace: Workspace;
  readonly #rows: { table: Table; row: TableRow }[] = [];
  /** Each puts a lookup's value back as the job found it. */
  readonly #restores: (() => void)[] = [];
  #isOpen = false;

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
  }

  /** Earlier jobs' rows are written before the savepoint opens, so that undoing this job keeps them. */
  async enter(): Promise<Connection> {
    const workspace = this.#workspace;
    if (!this.#isOpen) {
      await workspace.flush();
      await workspace.connection.openSavepoint();
      this.#isOpen = true;
    }
    this.#handOverRows();
    await workspace.flush();
    return workspace.connection;
  }

  insert(table: Table, row: TableRow): void {
    this.#rows.push({ table, row });
  }

  has(lookup: Lookup<unknown>, key: string): boolean {
    return this.#workspace.valuesOf(lookup).has(key);
  }

  /** Returns the value after `change`, if there is one. */
  lookUp<Value>(lookup: Lookup<Value>, key: string, change?: (value: Value) => Value): Awaitable<Value> {
    const values = this.#workspace.valuesOf(lookup);
    if (!values.has(key)) return this.#load(lookup, key, change);
    const value = values.get(key) as Value;
    if (!change) return value;
    const changed = change(value);
    values.set(key, changed);
    this.#restores.push(() => values.set(key, value));
    return changed;
  }

  keep(): Awaitable<void> {
    if (!this.#isOpen) return this.#handOverRows();
    return this.#workspace.connection.releaseSavepoint().then(() => {
      this.#isOpen = false;
      this.#handOverRows();
    });
  }

  async undo(): Promise<void> {
    for (const restore of this.#restores.splice(0).reverse()) restore();
    if (this.#isOpen) await this.#workspace.connection.undoSavepoint();
    this.#isOpen = false;
  }

  async #load<Value>(lookup: Lookup<Value>, key: string, change?: (value: Value) => Value): Promise<Value> {
    await this.enter();
    await this.#workspace.load(lookup, [key]);
    // What was loaded may include this job's own rows.
    this.#restores.push(() => this.#workspace.valuesOf(lookup).delete(key));
    return this.lookUp(lookup, key, change);
  }

  #handOverRows(): void {
    for (const { table, row } of this.#rows) this.#workspace.buffer(table, row);
    this.#rows.length = 0;
  }
}
