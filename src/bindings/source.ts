/** What the hooks of React, Vue and Svelte have in common. Each framework adds only how it follows a `Source`. */

/** Something to render. Making one opens nothing, so a render may do it and then be abandoned. */
export interface Source<State> {
  /** Stands in on the server, during hydration and without a client, so that the markup matches. */
  readonly empty: State;
  /** The same object for as long as nothing in it has changed. */
  read(): State;
  subscribe(listener: () => void): () => void;
}

type Store<Fields> = Fields & Pick<Source<unknown>, 'subscribe'>;

export const NONE: readonly never[] = [];

export function constant<State>(empty: State): Source<State> {
  return { empty, read: () => empty, subscribe: () => () => undefined };
}

/** Something to do while a component is shown, with nothing to render. `start` returns what stops it. */
export function effect(start: () => (() => void) | undefined): Source<undefined> {
  return { ...constant(undefined), subscribe: () => start() ?? (() => undefined) };
}

/** Follows one field of a store. */
export function fieldOf<Name extends string, Value>(
  store: Store<Record<Name, NoInfer<Value>>> | undefined,
  name: Name,
  empty: Value,
): Source<Value> {
  if (!store) return constant(empty);
  return { empty, read: () => store[name], subscribe: (listener) => store.subscribe(listener) };
}

/** Follows those fields of a store that `blank` has. The state also holds `handle`, which is there to act on. */
export function fieldsOf<Fields extends object, Handle extends object>(
  store: Store<NoInfer<Fields>> | undefined,
  blank: Fields,
  handle: Handle,
): Source<Fields & Handle> {
  const empty = { ...blank, ...handle };
  if (!store) return constant(empty);
  const names = Object.keys(blank) as (keyof Fields)[];
  let last = empty;
  return {
    empty,
    subscribe: (listener) => store.subscribe(listener),
    read() {
      if (!names.every((name) => Object.is(last[name], store[name])))
        last = { ...last, ...Object.fromEntries(names.map((name) => [name, store[name]])) };
      return last;
    },
  };
}
