/**
 * A reload can restart the worker, which would send before a viewer could tell it again to stay offline.
 * So the page writes the viewer's faults down as it goes, and the next page sets them with its first call.
 */
import type { Faults } from './model.ts';

/** How long a viewer's faults wait for it to come back through the reloaded page. */
export const RELOAD_MS = 3000;
const KEY = 'tabpost-faults:';
/** Longer than a reload takes. */
const MAX_AGE_MS = 10_000;

export interface Carried {
  viewer: string;
  faults: Partial<Faults>;
  /** Present if the viewer is in DevTools. */
  panel?: string;
}

/** `name` tells the viewers and accounts of one tab apart. */
export function carryFaults(name: string, carried: Carried): void {
  // These may have been used up. A panel knows, and sets them again if not.
  const faults = { ...carried.faults, loseNextReply: undefined, dropNextUpdate: undefined };
  sessionStorage.setItem(KEY + name, JSON.stringify({ ...carried, faults, at: Date.now() }));
}

export function takeCarriedFaults(name: string): Carried | undefined {
  try {
    const stored = JSON.parse(sessionStorage.getItem(KEY + name) ?? 'null');
    sessionStorage.removeItem(KEY + name);
    return stored && Date.now() - stored.at < MAX_AGE_MS ? stored : undefined;
  } catch {
    // Storage is blocked. Opting in must not break the app for that.
    return undefined;
  }
}
