/**
 * A message posted from a closing tab is often lost, and a synchronous write to localStorage is not.
 * So a closing tab leaves its unsaved commands there, and another tab hands them to the owner.
 */
import { accountScope } from '../protocol/names.ts';
import type { Command } from '../worker/api.ts';

export interface Stash {
  key: string;
  tab: string;
  /** Orders stashes without trusting the clock. */
  order: number;
  commands: Command[];
}

/** Quoted, so that no account's prefix is the start of another's. */
const prefix = (account: string) => `${accountScope(JSON.stringify(account))}:`;

/** Where the browser denies localStorage, nothing is stashed, and only the posted message is left. */
function withStorage<Value>(use: (storage: Storage) => Value): Value | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

export function isStashKey(account: string, key: string | null): boolean {
  return key?.startsWith(prefix(account)) ?? false;
}

export function readStashes(account: string): Stash[] {
  const stashes: Stash[] = [];
  for (const key of withStorage(Object.keys) ?? []) {
    const stash =
      isStashKey(account, key) && withStorage((storage) => JSON.parse(storage.getItem(key) ?? ''));
    if (Array.isArray(stash?.commands)) stashes.push({ ...stash, key });
  }
  return stashes.sort((a, b) => a.order - b.order);
}

/** Keeps as many of the first commands as there is room for. Files can't be kept. */
export function writeStash(account: string, tab: string, commands: Command[]): void {
  const order = (readStashes(account).at(-1)?.order ?? 0) + 1;
  const kept = commands.map((command) => ({ ...command, blobs: undefined }));
  for (; kept.length > 0; kept.length = Math.floor(kept.length * 0.75)) {
    // The last number is in the key, so that removing a stash never removes a later one from the same tab.
    const key = `${prefix(account)}${tab}:${kept.at(-1)?.n}`;
    const json = JSON.stringify({ tab, order, commands: kept });
    if (withStorage((storage) => storage.setItem(key, json) ?? true)) return;
  }
}

export function removeStash({ key }: Stash): void {
  withStorage((storage) => storage.removeItem(key));
}
