import { useSyncExternalStore } from 'react';
import { startOfDay } from './format.ts';

/** A timer set for midnight would be late after the machine has slept, or has changed its time zone. */
const CHECK_MS = 1000;

function subscribe(listener: () => void): () => void {
  const timer = setInterval(listener, CHECK_MS);
  return () => clearInterval(timer);
}

/** When today began. It changes at midnight. */
export function useToday(): number {
  return useSyncExternalStore(subscribe, () => startOfDay(Date.now()));
}
