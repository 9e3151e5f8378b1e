/** The app's own types. One declaration serves `connect`, a transport and the server's modules. */
import type { Json } from './json.ts';

/** Whatever is left out is any JSON. */
export interface Schema {
  /** What `client.send()` takes, and a handler gets. */
  operation?: unknown;
  /** What a send resolves to, by the `type` of its operation. */
  results?: object;
  /** The `data` of an update. */
  update?: unknown;
  /** An item of a snapshot. Defaults to `update`. */
  snapshot?: unknown;
  /** Each query's `params` and `result`, by name. */
  queries?: object;
  signal?: unknown;
  /** Of a chat message. */
  body?: unknown;
}

type Field<Holder, Key, Default> = Key extends keyof Holder
  ? unknown extends Holder[Key]
    ? Default
    : Holder[Key]
  : Default;

export type Declared<S extends Schema, Key extends keyof Schema> = Field<S, Key, Json>;

export type SnapshotItem<S extends Schema> = Field<S, 'snapshot', Declared<S, 'update'>>;

export type ResultOf<S extends Schema, Operation> = Operation extends { type: infer Type }
  ? Field<Field<S, 'results', unknown>, Type, Json>
  : Json;

type Queries<S extends Schema> = Field<S, 'queries', unknown>;

export type QueryName<S extends Schema> = [keyof Queries<S>] extends [never]
  ? string
  : keyof Queries<S> & string;
export type QueryParams<S extends Schema, Name> = Field<Field<Queries<S>, Name, unknown>, 'params', unknown>;
export type QueryResult<S extends Schema, Name> = Field<Field<Queries<S>, Name, unknown>, 'result', Json>;
