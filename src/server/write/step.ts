import type { Json } from '../../protocol/json.ts';
import type { SentFile } from '../../protocol/wire.ts';
import { inThisContext } from '../async-context.ts';
import type { Awaitable, Lookup, Module, PublishOptions, SendContext, Subject, Target } from '../handlers.ts';
import { Handling, type HandlingSettings, sqlOf } from '../handling.ts';
import { checkDataLength, toJson } from '../sizes.ts';
import { type Sql, type Table, type TableRow, transactionEnded } from '../sql/database.ts';
import type { Change, Draft } from '../streams/log.ts';
import { addMember, readJoins, removeMember } from '../streams/members.ts';
import { keyOfTarget } from '../streams/names.ts';
import { checkSubject } from '../streams/subjects.ts';
import type { Task } from '../tasks.ts';
import type { Job } from './job.ts';
import type { Savepoint } from './savepoint.ts';

export interface StepEnvironment {
  handling: HandlingSettings;
  modules: Module[];
}

/** One run of a job's handler, and the transaction that the handler sees. It may move from batch to batch. */
export class Step implements SendContext {
  readonly account: string;
  readonly randomId: string;
  readonly files: SentFile[];
  readonly handling: Handling<Savepoint>;
  readonly changes: Change[] = [];
  readonly tasks: Task[] = [];
  /** It keeps its transaction while it waits, because what it did could not be repeated in another. */
  mustHold = false;
  readonly #modules: Module[];
  #sql: Sql | undefined;

  constructor({ handling, modules }: StepEnvironment, job: Job) {
    this.account = job.account ?? '';
    this.randomId = job.attempt?.randomId ?? '';
    this.files = job.attempt?.files ?? [];
    this.handling = new Handling(handling, () => job.context?.runInAsyncScope(job.run, job, this));
    this.#modules = modules;
  }

  get sql(): Sql {
    this.#sql ??= sqlOf(this.handling, (savepoint) => savepoint.enter());
    return this.#sql;
  }

  publish(target: Target, data: unknown, options?: PublishOptions): void {
    const subject = options?.subject === undefined ? undefined : checkSubject(options.subject);
    const isForeign = options?.confirms === false;
    this.#add({
      key: keyOfTarget(target),
      fields: `"data":${toData(data, options?.json)}`,
      owner: '',
      subject,
      isForeign,
      pts: 0,
    });
  }

  afterCommit(task: Task): void {
    this.#checkOpen();
    this.tasks.push(inThisContext(task));
  }

  revise(target: Target, subject: Subject, data: unknown): void {
    this.#add({ key: keyOfTarget(target), subject: checkSubject(subject), json: toData(data) });
  }

  async join(account: string, channel: string, data: unknown = null): Promise<boolean> {
    const draft = membershipDraft(account, channel, data, true);
    const hasJoined = await addMember(this.sql, account, draft.membership.key);
    if (hasJoined) this.#add(draft);
    return hasJoined;
  }

  async leave(account: string, channel: string, data: unknown = null): Promise<boolean> {
    const draft = membershipDraft(account, channel, data, false);
    const hasLeft = await removeMember(this.sql, account, draft.membership.key);
    if (hasLeft) this.#add(draft);
    for (const module of this.#modules) await module.onLeave?.(this, account, channel);
    return hasLeft;
  }

  async isMember(account: string, channel: string): Promise<boolean> {
    return (await readJoins(this.sql, account, [keyOfTarget({ channel })])).size > 0;
  }

  async releaseFile(media: Json): Promise<void> {
    for (const module of this.#modules) await module.onReleaseFile?.(this, media);
  }

  lock(name: string): Promise<void> {
    return this.handling.call(async (savepoint) => (await savepoint.enter()).lock([namedLock(name)]));
  }

  insert(table: Table, row: TableRow): void {
    this.#checkOpen();
    const insert = (savepoint: Savepoint) => savepoint.insert(table, row);
    if (this.handling.freePlace) this.handling.callAtOnce(insert);
    // It is refused only if the run is given up.
    else this.handling.call(insert).catch(() => {});
  }

  lookUp<Value>(lookup: Lookup<Value>, key: string, change?: (value: Value) => Value): Awaitable<Value> {
    const lookUp = (savepoint: Savepoint) => savepoint.lookUp(lookup, key, change);
    const { handling } = this;
    return handling.freePlace?.has(lookup, key) ? handling.callAtOnce(lookUp) : handling.call(lookUp);
  }

  async connection(): Promise<unknown> {
    let lent: unknown;
    // The object itself stays out of the journal: this step never moves again, so it is never compared.
    await this.handling.call(async (savepoint) => {
      this.mustHold = true;
      lent = (await savepoint.enter()).lend(() => {
        this.#checkOpen();
        this.handling.stir();
      });
    });
    return lent;
  }

  #add(change: Change): void {
    this.#checkOpen();
    this.changes.push(change);
  }

  #checkOpen(): void {
    if (this.handling.isOver) throw transactionEnded();
  }
}

/** Keeps the app's lock names apart from the server's own, and within what an index accepts. */
export function namedLock(name: string): string {
  return `name ${JSON.stringify(name.slice(0, 300))}`;
}

/** The log has one update to a line. */
function toData(data: unknown, json?: string): string {
  return checkDataLength(json === undefined || json.includes('\n') ? toJson(data) : json, 'An update');
}

function membershipDraft(account: string, channel: string, data: unknown, isMember: boolean) {
  const key = keyOfTarget({ channel });
  const fields = `"data":${toData(data)},"${isMember ? 'join' : 'leave'}":${JSON.stringify(key)}`;
  const membership = { account, key, isMember };
  return { key: keyOfTarget({ seq: account }), fields, owner: '', membership, pts: 0 } satisfies Draft;
}
