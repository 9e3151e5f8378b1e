/** Small things kept in Web Storage under the account's name, until it signs out. */
import { useState } from 'react';

const prefix = (account: string) => `demo:${encodeURIComponent(account)}:`;

export function readStored(storage: Storage, account: string, name: string): string | undefined {
  return storage.getItem(prefix(account) + name) ?? undefined;
}

export function writeStored(storage: Storage, account: string, name: string, value: string): void {
  try {
    if (value) storage.setItem(prefix(account) + name, value);
    else storage.removeItem(prefix(account) + name);
  } catch {
    // The storage is full.
  }
}

export function forgetStored(account: string): void {
  for (const storage of [localStorage, sessionStorage]) {
    for (const key of Object.keys(storage)) if (key.startsWith(prefix(account))) storage.removeItem(key);
  }
}

/** A switch that outlasts a reload of this tab. It starts off. */
export function useTabSwitch(account: string, name: string): [on: boolean, set: (on: boolean) => void] {
  const [on, setOn] = useState(() => readStored(sessionStorage, account, name) !== undefined);
  const set = (next: boolean) => {
    writeStored(sessionStorage, account, name, next ? 'on' : '');
    setOn(next);
  };
  return [on, set];
}
