import type { Client, Schema } from '../client/index.ts';
import { useStore } from './use-store.ts';

const EMPTY: readonly never[] = [];

/** The entries of all tabs, in sending order. For their number alone, `useStatus().waiting` costs less. */
export function useOutbox<S extends Schema>(client: Client<S> | undefined): Client<S>['outbox']['entries'] {
  return useStore(client?.outbox.subscribe, () => client?.outbox.entries, EMPTY);
}
