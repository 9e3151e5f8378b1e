import { TabpostError } from '../../protocol/errors.ts';
import type { SentFile } from '../../protocol/wire.ts';
import { getOrCreate } from '../collections.ts';
import {
  type Connection,
  type Sql,
  type SqlParams,
  type Table,
  type TableRow,
  transactionEnded,
} from '../sql/database.ts';
import type { Draft } from '../streams/log.ts';
import { addMember, isMember, removeMember } from '../streams/members.ts';
import { keyOfTarget } from '../streams/names.ts';
import type { SendContext, Target } from '../types.ts';
import type { Job } from './job.ts';

/** What the steps of one batch share. */
export class Workspace {
  readonly connection: Connection;
  /** Their locks are held from the start. */
  readonly jobs: Job[];
  /** For modules to remember what they read and buffered. It is emptied when a step's SQL is undone. */
  readonly cache = new Map<string, unknown>();
  readonly #rows = new Map<Table, TableRow[]>();

  constructor(connection: Connection, jobs: Job[]) {
    this.jobs = jobs;
    this.connection = connection;
  }

  buffer(table: Table, row: TableRow): void {
    getOrCreate(this.#rows, table, () => []).push(row);
  }

  async flush(): Promise<void> {
    const tables = [...this.#rows];
    this.#rows.clear();
    for (const [table, rows] of tables) await this.connection.insert(table, rows);
  }
}

/** One job's part of a batch. Its updates and rows are buffered, and its SQL runs in a savepoint. */
export class Step implements SendContext {
  readonly account: string;
  readonly randomId: string;
  readonly files: SentFile[];
  readonly workspace: Workspace;
  readonly drafts: Draft[] = [];
  readonly #rows: [Table, TableRow][] = [];
  #savepoint: Promise<unknown> | undefined;
  #hasEnded = false;

  constructor(workspace: Workspace, job: Job) {
    const attempt = job.account === undefined ? undefined : job.attempt;
    this.workspace = workspace;
    this.account = job.account ?? '';
    this.randomId = attempt?.randomId ?? '';
    this.files = attempt?.files ?? [];
  }

  get sql(): Sql {
    return {
      all: async <Row>(text: string, params?: SqlParams) => (await this.enter()).all<Row>(text, params),
      run: async (text, params) => (await this.enter()).run(text, params),
    };
  }

  publish(target: Target, data: unknown): void {
    this.publishJson(keyOfTarget(target), toJson(data));
  }

  publishJson(key: string, json: string): void {
    this.#draft(key, `"data":${json}`);
  }

  async join(account: string, channel: string, data: unknown = null): Promise<boolean> {
    const [seq, key, json] = [keyOfTarget({ seq: account }), keyOfTarget({ channel }), toJson(data)];
    const hasJoined = await addMember(this.sql, account, key);
    if (hasJoined) this.#draft(seq, `"data":${json},"join":${JSON.stringify(key)}`);
    return hasJoined;
  }

  async leave(account: string, channel: string, data: unknown = null): Promise<boolean> {
    const [seq, key, json] = [keyOfTarget({ seq: account }), keyOfTarget({ channel }), toJson(data)];
    const hasLeft = await removeMember(this.sql, account, key);
    if (hasLeft) this.#draft(seq, `"data":${json},"leave":${JSON.stringify(key)}`, key);
    return hasLeft;
  }

  isMember(account: string, channel: string): Promise<boolean> {
    return isMember(this.sql, account, keyOfTarget({ channel }));
  }

  async lock(name: string): Promise<void> {
    await (await this.enter()).lock([namedLock(name)]);
  }

  async connection(): Promise<unknown> {
    return (await this.enter()).native;
  }

  /** Inserts a row in bulk with the batch's others. Any later SQL through a step sees it. */
  insertLater(table: Table, row: TableRow): void {
    this.#checkOpen();
    this.#rows.push([table, row]);
  }

  /** Opens the savepoint. Earlier steps' rows are written before it, so that undoing this step keeps them. */
  async enter(): Promise<Connection> {
    this.#checkOpen();
    const { workspace } = this;
    this.#savepoint ??= workspace.flush().then(() => workspace.connection.run('SAVEPOINT tabpost_step'));
    await this.#savepoint;
    this.#checkOpen();
    this.#handOverRows();
    await workspace.flush();
    this.#checkOpen();
    return workspace.connection;
  }

  /** Returns a promise only if there is a savepoint to release. */
  keep(): Promise<void> | undefined {
    this.#hasEnded = true;
    if (this.#savepoint) return this.#release().then(() => this.#handOverRows());
    this.#handOverRows();
    return undefined;
  }

  async undo(): Promise<void> {
    this.#hasEnded = true;
    if (!this.#savepoint) return;
    await this.#savepoint;
    await this.workspace.connection.run('ROLLBACK TO tabpost_step');
    this.workspace.cache.clear();
    await this.#release();
  }

  async #release(): Promise<void> {
    await this.#savepoint;
    await this.workspace.connection.run('RELEASE tabpost_step');
  }

  #handOverRows(): void {
    for (const [table, row] of this.#rows) this.workspace.buffer(table, row);
    this.#rows.length = 0;
  }

  #draft(key: string, fields: string, leave?: string): void {
    this.#checkOpen();
    this.drafts.push({ key, fields, owner: '', leave, pts: 0 });
  }

  #checkOpen(): void {
    if (this.#hasEnded) throw transactionEnded();
  }
}

/** Keeps the app's lock names apart from the server's own, and within what an index accepts. */
export function namedLock(name: string): string {
  return `name ${JSON.stringify(name.slice(0, 300))}`;
}

export function toJson(data: unknown): string {
  const json = JSON.stringify(data);
  if (json === undefined)
    throw new TabpostError('invalid-data', `Data must be JSON, but it is ${typeof data}.`);
  return json;
}
