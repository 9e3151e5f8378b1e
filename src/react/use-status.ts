import type { Client, Schema, Status } from '../client/index.ts';
import { useStore } from './use-store.ts';

const CONNECTING: Status = { connection: 'connecting', waiting: 0, bytes: 0, stalled: false };

export function useStatus<S extends Schema>(client: Client<S> | undefined): Status {
  return useStore(client?.onStatus, () => client?.status, CONNECTING);
}
