import { getOrCreate } from '../collections.ts';
import type { Lookup } from '../handlers.ts';
import type { Connection, Table, TableRow } from '../sql/database.ts';

/** What the jobs of one batch share: rows that wait to be inserted together, and the values of lookups. */
export class Workspace {
  readonly connection: Connection;
  readonly #values = new Map<Lookup<unknown>, Map<string, unknown>>();
  readonly #rows = new Map<Table, TableRow[]>();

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

  async flush(): Promise<void> {
    if (this.#rows.size === 0) return;
    const tables = [...this.#rows];
    this.#rows.clear();
    for (const [table, rows] of tables) await this.connection.insert(table, rows);
  }
}

/** What one job has done in one batch, which can be kept or undone. It costs no SQL until the job runs some. */
export class Savepoint {
  readonly #workspace: Workspace;
  readonly #rows: [Table, TableRow][] = [];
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
    this.#rows.push([table, row]);
  }

  has(lookup: Lookup<unknown>, key: string): boolean {
    return this.#workspace.valuesOf(lookup).has(key);
  }

  /** Returns the value after `change`, if there is one. */
  lookUp<Value>(
    lookup: Lookup<Value>,
    key: string,
    change?: (value: Value) => Value,
  ): Value | Promise<Value> {
    const values = this.#workspace.valuesOf(lookup);
    if (!values.has(key)) return this.#load(lookup, key).then(() => this.lookUp(lookup, key, change));
    const value = values.get(key) as Value;
    if (!change) return value;
    const changed = change(value);
    values.set(key, changed);
    this.#restores.push(() => values.set(key, value));
    return changed;
  }

  async keep(): Promise<void> {
    if (this.#isOpen) await this.#workspace.connection.releaseSavepoint();
    this.#isOpen = false;
    this.#handOverRows();
  }

  async undo(): Promise<void> {
    for (const restore of this.#restores.splice(0).reverse()) restore();
    if (this.#isOpen) await this.#workspace.connection.undoSavepoint();
    this.#isOpen = false;
  }

  async #load(lookup: Lookup<unknown>, key: string): Promise<void> {
    await this.enter();
    await this.#workspace.load(lookup, [key]);
    // What was loaded may include this job's own rows.
    this.#restores.push(() => this.#workspace.valuesOf(lookup).delete(key));
  }

  #handOverRows(): void {
    for (const [table, row] of this.#rows) this.#workspace.buffer(table, row);
    this.#rows.length = 0;
  }
}
