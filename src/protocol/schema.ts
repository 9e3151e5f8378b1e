/** The app's own types. One declaration serves `connect`, views, a transport and the server's modules. */
import type { Json } from './json.ts';

/** Whatever is left out is any JSON. */
export interface Schema {
  /** What `client.send()` takes, and a handler gets. */
  operation?: unknown;
  /** What a send resolves to, by the `type` of its operation. */
  results?: object | undefined;
  /** The `data` of an update. */
  update?: unknown;
  /** An item of a snapshot. Defaults to `update`. */
  snapshot?: unknown;
  /** Each query's `params` and `result`, by name. */
  queries?: object | undefined;
  signal?: unknown;
  /** Of a chat message. */
  body?: unknown;
}

/** The declared type of `Key`, or else `Default`. */
export type Field<Holder, Key, Default = unknown> = Key extends keyof Holder
  ? unknown extends Holder[Key]
    ? Default
    : Holder[Key]
  : Default;

export type Declared<S extends Schema, Key extends keyof Schema> = Field<S, Key, Json>;

export type SnapshotItem<S extends Schema> = Field<S, 'snapshot', Declared<S, 'update'>>;

export type ResultOf<S extends Schema, Operation> = Operation extends { type: infer Type }
  ? Field<Field<S, 'results', unknown>, Type, Json>
  : unknown extends Operation
    ? unknown
    : Json;

/** The result of any of the app's operations. */
export type AnyResult<S extends Schema> = ResultOf<S, Declared<S, 'operation'>>;

type Queries<S extends Schema> = Field<S, 'queries', unknown>;

export type QueryName<S extends Schema> = [keyof Queries<S>] extends [never]
  ? string
  : keyof Queries<S> & string;
export type QueryParams<S extends Schema, Name, Default = unknown> = Field<
  Field<Queries<S>, Name, unknown>,
  'params',
  Default
>;
export type QueryResult<S extends Schema, Name> = Field<Field<Queries<S>, Name, unknown>, 'result', Json>;

/** Where no query is declared, the caller may name the result's type. */
export type UndeclaredQuery<S extends Schema> = string extends QueryName<S> ? string : never;

export type QueryFunction<S extends Schema> = {
  <Name extends QueryName<S>>(name: Name, params?: QueryParams<S, Name>): Promise<QueryResult<S, Name>>;
  <Result>(name: UndeclaredQuery<S>, params?: unknown): Promise<Result>;
};
