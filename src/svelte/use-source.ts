import { onMount, untrack } from 'svelte';
import { createSubscriber } from 'svelte/reactivity';
import { toStore } from 'svelte/store';
import type { Source } from '../bindings/source.ts';

/** A value that changes, in the form of Svelte's own `MediaQuery` and `fromStore`. */
export interface Current<Value> {
  readonly current: Value;
}

/** Give what can change as a function, such as `() => id`. */
export type Input<Value> = Value | Current<Value> | (() => Value);

export function read<Value>(input: Input<Value>): Value {
  if (typeof input === 'function') return (input as () => Value)();
  return typeof input === 'object' && input !== null && 'current' in input ? input.current : input;
}

/** Follows the source that `make` gives for these inputs, for as long as a template or an effect reads it. */
export function useSource<Inputs extends unknown[], State>(
  make: (...inputs: Inputs) => Source<State>,
  ...inputs: NoInfer<{ [Index in keyof Inputs]: Input<Inputs[Index]> }>
): Current<State> {
  let last: { values: Inputs; source: Source<State>; track(): void } | undefined;
  return {
    get current() {
      const values = inputs.map(read) as Inputs;
      if (!last?.values.every((value, index) => value === values[index])) {
        const source = make(...values);
        last = { values, source, track: createSubscriber(source.subscribe) };
      }
      last.track();
      return typeof document === 'undefined' ? last.source.empty : last.source.read();
    },
  };
}

/** Reads the input while the component is mounted, as `$effect` would, which needs Svelte's compiler. */
export function watch<Value>(input: Input<Value>, changed: () => void = () => undefined): void {
  onMount(() => toStore(() => read(input)).subscribe(() => untrack(changed)));
}

/** An object with a getter for each field. */
export function toFields<State extends object>(state: Current<State>): State {
  const fields = {} as State;
  for (const name of Object.keys(untrack(() => state.current)) as (keyof State)[])
    Object.defineProperty(fields, name, { enumerable: true, get: () => state.current[name] });
  return fields;
}
