/** What tabs and workers of different builds must agree on to find each other. */

/** Of the messages between a tab and the owner. A tab with another version is told to reload. */
export const TAB_PROTOCOL_VERSION = 1;

/** Names an account's database, owner lock and BroadcastChannel. */
export function accountScope(account: string): string {
  return `tabpost:${account}`;
}

/** Held by a tab or a worker for as long as it lives, so that others can wait for its death. */
export function lifeLock(instance: string): string {
  return `tabpost-life:${instance}`;
}

/** 8 random bytes as 16 hex digits. */
export function randomId(): string {
  let id = '';
  for (const byte of crypto.getRandomValues(new Uint8Array(8))) id += (byte + 256).toString(16).slice(1);
  return id;
}
