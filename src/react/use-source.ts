import { useMemo, useSyncExternalStore } from 'react';
import type { Source } from '../bindings/source.ts';

/** Follows the source that `make` gives for these inputs, while the component is mounted. */
export function useSource<Inputs extends unknown[], State>(
  make: (...inputs: Inputs) => Source<State>,
  ...inputs: Inputs
): State {
  // biome-ignore lint/correctness/useExhaustiveDependencies: each input is a dependency, not their array
  const source = useMemo(() => make(...inputs), [make, ...inputs]);
  return useSyncExternalStore(source.subscribe, source.read, () => source.empty);
}
