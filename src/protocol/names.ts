/** What tabs and workers of different builds must agree on to find each other. */

/** Of the messages between a tab and the owner. A tab with another version is told to reload. */
export const TAB_PROTOCOL_VERSION = 2;

/** Names an account's database, owner lock and BroadcastChannel. */
export function accountScope(account: string): string {
  return `tabpost:${account}`;
}

/** Held by a tab or a worker for as long as it lives, so that others can wait for its death. */
export function lifeLock(instance: string): string {
  return `tabpost-life:${instance}`;
}

const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, '0'));
/** Asking for random bytes costs by the call, so one call serves many ids. */
const pool = new Uint8Array(1024);
let used = pool.length;

/** 8 random bytes as 16 hex digits. */
export function randomId(): string {
  if (used === pool.length) {
    crypto.getRandomValues(pool);
    used = 0;
  }
  let id = '';
  for (const end = used + 8; used < end; used++) id += HEX[pool[used] as number];
  return id;
}
