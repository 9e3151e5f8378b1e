import { useSyncExternalStore } from 'react';

type Subscribe = (listener: () => void) => () => void;

const never: Subscribe = () => () => undefined;

/** `initial` stands in on the server, during hydration and without a client, so that the markup matches. */
export function useStore<Value>(
  subscribe: Subscribe | undefined,
  read: () => Value | undefined,
  initial: Value,
): Value {
  return useSyncExternalStore(
    subscribe ?? never,
    () => read() ?? initial,
    () => initial,
  );
}
