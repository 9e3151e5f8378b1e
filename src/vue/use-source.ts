import { type ComputedRef, computed, type MaybeRefOrGetter, shallowRef, toValue, watchEffect } from 'vue';
import type { Source } from '../bindings/source.ts';
import { useLive } from './use-live.ts';

export type Input<Value> = MaybeRefOrGetter<Value>;

/** A read-only ref for each field, so that the result can be destructured. */
export type Refs<State> = { readonly [Name in keyof State]: ComputedRef<State[Name]> };

/** Follows the source that `make` gives for these inputs, until the component or the effect scope ends. */
export function useSource<Inputs extends unknown[], State>(
  make: (...inputs: Inputs) => Source<State>,
  ...inputs: NoInfer<{ [Index in keyof Inputs]: Input<Inputs[Index]> }>
): ComputedRef<State> {
  // One by one, so that a getter that runs again and gives the same key does not open its view again.
  const values = inputs.map((input) => computed(() => toValue(input)));
  const source = computed(() => make(...(values.map(({ value }) => value) as Inputs)));
  const isLive = useLive();
  const state = shallowRef<{ of: Source<State>; value: State }>();

  watchEffect((onCleanup) => {
    if (!isLive.value) return;
    const of = source.value;
    const update = () => {
      state.value = { of, value: of.read() };
    };
    onCleanup(of.subscribe(update));
    update();
  });

  // The effect runs a moment after an input changes. Meanwhile the last key's or account's state must not show.
  return computed(() => (state.value?.of === source.value ? state.value.value : source.value.empty));
}

export function toFieldRefs<State extends object>(state: ComputedRef<State>): Refs<State> {
  const names = Object.keys(state.value) as (keyof State)[];
  return Object.fromEntries(names.map((name) => [name, computed(() => state.value[name])])) as Refs<State>;
}
