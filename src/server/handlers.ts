/** What an app's handlers look like, and what they are handed. */
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Json, JsonObject } from '../protocol/json.ts';
import type { Field, QueryName, Schema } from '../protocol/schema.ts';
import type { Confirmation, SentFile } from '../protocol/wire.ts';
import type { Sql, Table, TableRow } from './sql/database.ts';

export type Awaitable<T> = T | Promise<T>;

/** An account's own stream, an account's `seq` stream, or a channel's stream. */
export type Target = { account: string } | { seq: string } | { channel: string };

/** A value for each key, which the handlers of one commit read once and then share. */
export interface Lookup<Value> {
  /** One value for each key, in order. */
  load(sql: Sql, keys: string[]): Promise<Value[]>;
}

export type Prefetch = [lookup: Lookup<unknown>, key: string];

/** Text, or text and a whole number. Numbers that count up with a stream's updates take the least space. */
export type Subject = string | [name: string, serial: number];

export interface PublishOptions {
  /** Names it, so that it can be revised later. */
  subject?: Subject;
  /** With `false` it does not carry the `randomId` of the send that caused it, because it is someone else's word. */
  confirms?: boolean;
  /** What `JSON.stringify` makes of the data, for a caller that has it already. */
  json?: string;
}

/** The server, for work that a module does outside a handler. The first three are as on `SyncServer`. */
export interface ModuleHost {
  transaction<T>(
    work: (tx: Transaction) => Awaitable<T>,
    options?: { locks?: string[]; account?: string },
  ): Promise<T>;
  read<T>(work: (sql: Sql) => Awaitable<T>): Promise<T>;
  signal(target: Target, data: unknown): void;
  logError(message: string, error: unknown): void;
  /** Aborted when the server begins to close. */
  readonly closing: AbortSignal;
}

/** Everything done through it commits together, or not at all. It is unusable once its handler has returned. */
export interface Transaction<S extends Schema = Schema> {
  readonly sql: Sql;
  /** Appends an update to a stream. */
  publish(target: Target, data: Field<S, 'update'>, options?: PublishOptions): void;
  /** Replaces, in the log, the data of the stream's latest update with this subject. Nothing is pushed. */
  revise(target: Target, subject: Subject, data: Field<S, 'update'>): void;
  /** Lets the account read the channel, and tells it so on `seq`, with `data`. False if it already could. */
  join(account: string, channel: string, data?: Field<S, 'update'>): Promise<boolean>;
  /** The opposite of `join`. False if the account was not a member. */
  leave(account: string, channel: string, data?: Field<S, 'update'>): Promise<boolean>;
  isMember(account: string, channel: string): Promise<boolean>;
  /** Gives up one claim on an uploaded file. A file with none left expires. */
  releaseFile(media: Json): Promise<void>;
  /** Waits for other processes' transactions that locked the same name, and holds it until the commit. */
  lock(name: string): Promise<void>;
  /** Inserts a row in one statement with other handlers' rows. Any later SQL sees it. */
  insert(table: Table, row: TableRow): void;
  /** The key's value, after `change` if there is one. Whoever changes the value in SQL must change it here too. */
  lookUp<Value>(lookup: Lookup<Value>, key: string, change?: (value: Value) => Value): Awaitable<Value>;
  /**
   * Starts `task` after the commit, and never if this run is undone. A crash in between loses it. What it throws is
   * logged, and `close()` waits for it.
   */
  afterCommit(task: (host: ModuleHost) => unknown): void;
  /** The `pg` client or SQLite handle that this transaction runs on, for a query builder. */
  connection(): Promise<unknown>;
}

export interface SendContext<S extends Schema = Schema> extends Transaction<S> {
  readonly account: string;
  readonly randomId: string;
  readonly files: SentFile[];
}

export interface ReadContext {
  readonly account: string;
  /** Sees one committed state throughout. */
  readonly sql: Sql;
}

export interface SignalContext<S extends Schema = Schema> extends ReadContext {
  /** Delivers to the target's open sockets, in every process. */
  signal(target: Target, data: Field<S, 'signal'>, options?: { except?: string }): void;
}

export interface SnapshotContext extends ReadContext {
  /** `account`, `seq` or `channel:<id>`. The account may read it. */
  readonly stream: string;
  /** A new device is not looking at this stream, one of many. The snapshot may leave out what a view's `load` fetches. */
  readonly brief: boolean;
  /** Names a send of this account whose effect is in the snapshot. */
  confirm(confirmation: Confirmation): void;
}

/** A validator need not repeat the `type` that chose its handler. Where nothing is declared, any validator fits. */
type Validated<Input> = JsonObject extends Input
  ? unknown
  : Input extends { type: string }
    ? Omit<Input, 'type'>
    : Input;

export interface Handler<Context, Input = Json, Result = unknown> {
  /** A Standard Schema validator, as zod and valibot make. Without one, the client's input arrives unchecked. */
  input?: StandardSchemaV1<unknown, Validated<Input>>;
  /** Anything but `true` refuses with `forbidden`. */
  allow(context: Context, input: Input): Awaitable<boolean>;
  run(context: Context, input: Input): Awaitable<Result>;
}

export interface Operation<Payload = JsonObject, S extends Schema = Schema, Result = unknown>
  extends Handler<SendContext<S>, Payload, Result> {
  /**
   * Names for all the state that it shares with other accounts. It then runs beside other processes' operations that
   * name none of the same. Without this, it runs beside none.
   */
  locks?(payload: Payload): string[];
  /** What it will look up. The lookups of a whole batch are loaded together, after its locks are taken. */
  prefetch?(payload: Payload, account: string): Prefetch[];
  /** It never writes through the app's own SQLite handle, so it needs no savepoint until it runs SQL. */
  usesOnlyTx?: boolean;
}

type Typed = { type: string };

/** The members of a union that may have this `type`. */
type OfType<Union, Type> = Union extends Typed ? (Type extends Union['type'] ? Union : never) : never;

/** A handler with an input type of its own, where the declaration has none. */
interface SelfTyped {
  input?: StandardSchemaV1;
  allow: CallableFunction;
  run: CallableFunction;
}

type Operations<S extends Schema> = unknown extends S['operation']
  ? Record<string, Operation<JsonObject, S> | SelfTyped>
  : {
      [Type in Extract<S['operation'], Typed>['type']]?: Operation<
        OfType<S['operation'], Type>,
        S,
        Field<S['results'], Type>
      >;
    };

type Queries<S extends Schema> =
  string extends QueryName<S>
    ? Record<string, Handler<ReadContext> | SelfTyped>
    : {
        [Name in keyof S['queries']]?: Handler<
          ReadContext,
          Field<S['queries'][Name], 'params', Json>,
          Field<S['queries'][Name], 'result'>
        >;
      };

type Signals<S extends Schema> = unknown extends S['signal']
  ? Record<string, Handler<SignalContext<S>, JsonObject> | SelfTyped>
  : { [Type in Extract<S['signal'], Typed>['type']]?: Handler<SignalContext<S>, OfType<S['signal'], Type>> };

export interface Handlers<S extends Schema = Schema> {
  /** By the payload's `type`. What `run` returns is the send's result. */
  operations?: Operations<S>;
  /** By the query's name. */
  queries?: Queries<S>;
  /** By the data's `type`. */
  signals?: Signals<S>;
  /** The stream's present state as a list of items, for a client that has no usable cursor. */
  snapshot?(context: SnapshotContext): Awaitable<Field<S, 'snapshot', Field<S, 'update'>>[]>;
}

export interface MigrationContext {
  readonly sql: Sql;
  /** Visits each update in the log, a stream's newest first, and stores the data or subject that `visit` returns. */
  rewriteLog(
    visit: (data: Json, stream: string) => Awaitable<{ data?: unknown; subject?: Subject } | undefined>,
  ): Promise<void>;
}

/** An SQL script, or a function. */
export type Migration = string | ((context: MigrationContext) => Promise<void>);

/** Handlers with tables of their own. */
export interface Module<S extends Schema = Schema> extends Handlers<S> {
  name: string;
  /** Each runs once per database, in order, so only ever append. */
  migrations?: Migration[];
  /** Called once for each server, after the migrations. */
  start?(host: ModuleHost): void;
  /** Called in each `tx.leave`, whoever makes it. */
  onLeave?(tx: Transaction, account: string, channel: string): Awaitable<void>;
  /** Called in each `tx.releaseFile`. */
  onReleaseFile?(tx: Transaction, media: Json): Awaitable<void>;
}
