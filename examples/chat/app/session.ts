import { createContext, useContext } from 'react';
import type { Client, ConnectOptions } from 'tabpost';
import type { DemoSchema } from '../shared/types.ts';
import { isSignedIn } from './accounts.ts';

export type DemoClient = Client<DemoSchema>;

export const ClientContext = createContext<DemoClient | undefined>(undefined);

export function useDemoClient(): DemoClient {
  const client = useContext(ClientContext);
  if (!client) throw new Error('This component must be inside a ClientContext.');
  return client;
}

export function connectOptions(account: string): ConnectOptions {
  return {
    account,
    // FOR THE DEMO ONLY: the token is the name. A real app returns its session's token.
    getToken() {
      if (!isSignedIn(account)) throw new Error('This account has signed out.');
      return new URLSearchParams({ user: account }).toString();
    },
    worker: () => new SharedWorker(new URL('./sync.worker.ts', import.meta.url), { type: 'module' }),
    fallback: () => new Worker(new URL('./sync.worker.ts', import.meta.url), { type: 'module' }),
  };
}
