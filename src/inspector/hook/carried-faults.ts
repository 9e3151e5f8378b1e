/**
 * A reload can restart the worker, which would send before the panel could tell it again to stay offline.
 * So the page writes the panel's faults down as it goes, and the next page sets them with its first call.
 */
import type { Faults } from './model.ts';

const KEY = 'tabpost-devtools:';
/** Longer than a reload takes. */
const MAX_AGE_MS = 10_000;

export interface Carried {
  panel: string;
  viewer: string;
  faults: Partial<Faults>;
}

export function carryFaults(account: string, carried: Carried): void {
  // These may have been used up. The panel knows, and sets them again if not.
  const faults = { ...carried.faults, loseNextReply: undefined, dropNextUpdate: undefined };
  sessionStorage.setItem(KEY + account, JSON.stringify({ ...carried, faults, at: Date.now() }));
}

export function takeCarriedFaults(account: string): Carried | undefined {
  try {
    const stored = JSON.parse(sessionStorage.getItem(KEY + account) ?? 'null');
    sessionStorage.removeItem(KEY + account);
    return stored && Date.now() - stored.at < MAX_AGE_MS ? stored : undefined;
  } catch {
    // Storage is blocked. Opting in must not break the app for that.
    return undefined;
  }
}
