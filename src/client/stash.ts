/**
 * A message posted from a closing tab is often lost, and a synchronous write to localStorage is not.
 * So a closing tab leaves its unsaved commands there, and another tab hands them to the owner.
 */
import type { Failure } from '../protocol/errors.ts';
import { isName } from '../protocol/json.ts';
import { accountScope } from '../protocol/names.ts';
import type { Command } from '../worker/api.ts';

/** Of the stored form. A stash that names none is at version 1. */
const STASH_VERSION = 1;
/** In front of the key of a stash that was set aside. */
const UNREADABLE = 'unreadable:';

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

/** Oldest first. The owner checks the commands themselves. With `report`, it also deals with unreadable stashes. */
export function readStashes(account: string, report?: (problem: Failure) => void): Stash[] {
  const stashes: Stash[] = [];
  for (const key of withStorage(Object.keys) ?? []) {
    const json = isStashKey(account, key) ? withStorage((storage) => storage.getItem(key)) : undefined;
    if (!json) continue;
    const { version = 1, tab, order, commands } = withStorage(() => JSON.parse(json)) ?? {};
    if (version === STASH_VERSION && isName(tab) && order > 0 && Array.isArray(commands)) {
      stashes.push({ key, tab, order, commands });
    } else if (version > STASH_VERSION) {
      report?.({
        code: 'stash-newer',
        message: `A newer version of this app left sends at ${key}. Reload the page.`,
      });
    } else {
      report?.(setAside(key));
    }
  }
  return stashes.sort((a, b) => a.order - b.order);
}

/** Keeps what may be someone's text, where no tab offers it again. */
export function setAside(key: string): Failure {
  withStorage((storage) => {
    const json = storage.getItem(key);
    storage.removeItem(key);
    if (json) storage.setItem(UNREADABLE + key, json);
  });
  return {
    code: 'stash-unreadable',
    message: `A closed tab's sends can't be read. They are kept in localStorage at ${UNREADABLE + key}.`,
  };
}

export function eraseUnreadable(account: string): void {
  for (const key of withStorage(Object.keys) ?? []) {
    if (key.startsWith(UNREADABLE + prefix(account))) removeStash({ key });
  }
}

/** Keeps as many of the first commands as there is room for. Files can't be kept. */
export function writeStash(account: string, tab: string, commands: Command[]): void {
  const order = (readStashes(account).at(-1)?.order ?? 0) + 1;
  const kept = commands
    .filter((command) => command.t !== 'set' || !command.local.blob)
    .map((command) => ({ ...command, blobs: undefined, staged: undefined }));
  for (; kept.length > 0; kept.length = Math.floor(kept.length * 0.75)) {
    // The last number is in the key, so that removing a stash never removes a later one from the same tab.
    const key = `${prefix(account)}${tab}:${kept.at(-1)?.n}`;
    const json = JSON.stringify({ version: STASH_VERSION, tab, order, commands: kept });
    if (withStorage((storage) => storage.setItem(key, json) ?? true)) return;
  }
}

export function removeStash({ key }: Pick<Stash, 'key'>): void {
  withStorage((storage) => storage.removeItem(key));
}
