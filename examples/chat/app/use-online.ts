import { useSyncExternalStore } from 'react';
import { useDemoClient } from './session.ts';

/** Unlike `useStatus`, it causes no render when only the number of waiting sends changes. */
export function useOnline(): boolean {
  const client = useDemoClient();
  return useSyncExternalStore(client.onStatus, () => client.status.connection === 'online');
}
