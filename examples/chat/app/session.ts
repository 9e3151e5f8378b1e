import { createContext, useContext } from 'react';
import type { Client, ConnectOptions } from 'tabpost';
import type { DemoSchema } from '../shared/types.ts';

export type DemoClient = Client<DemoSchema>;

export const ClientContext = createContext<DemoClient | undefined>(undefined);

export function useDemoClient(): DemoClient {
  return useContext(ClientContext) as DemoClient;
}

export function connectOptions(account: string): ConnectOptions {
  return {
    account,
    // FOR THE DEMO ONLY: the token is the name. A real app returns its session's token.
    getToken: () => new URLSearchParams({ user: account }).toString(),
    worker: () => new SharedWorker(new URL('./sync.worker.ts', import.meta.url), { type: 'module' }),
    fallback: () => new Worker(new URL('./sync.worker.ts', import.meta.url), { type: 'module' }),
  };
}

/** Images and downloads can't send the token, so they go by a cookie. */
export function setSignedIn(account: string, signedIn: boolean): void {
  const lifetime = signedIn ? '' : '; max-age=0';
  // biome-ignore lint/suspicious/noDocumentCookie: it must be in place before the first image is requested
  document.cookie = `user.${encodeURIComponent(account)}=1; path=/; samesite=strict${lifetime}`;
}
