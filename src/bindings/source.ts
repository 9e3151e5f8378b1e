/** What the hooks of React, Vue and Svelte have in common. Each framework adds only how it follows a `Source`. */

/** Something to render. Making one opens nothing, so a render may do it and then be abandoned. */
export interface Source<State> {
  /** Stands in on the server, during hydration and without a client, so that the markup matches. */
  readonly empty: State;
  /** The same object for as long as nothing in it has changed. */
  read(): State;
  subscribe(listener: () => void): () => void;
}

export const NONE: readonly never[] = Object.freeze([]);

export function constant<State>(empty: State): Source<State> {
  return { empty, read: () => empty, subscribe: () => () => undefined };
}

/** Follows those fields of a store that `blank` has. The state also holds `handle`, which is there to act on. */
export function fieldsOf<Fields extends object, Handle extends object>(
  store: (NoInfer<Fields> & Pick<Source<unknown>, 'subscribe'>) | undefined,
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
