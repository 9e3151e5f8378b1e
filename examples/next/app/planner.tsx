'use client';

import { useClient, useStatus } from 'tabpost/react';
import type { App } from '../lib/todos.ts';
import { Assistant } from './assistant.tsx';
import { TodoList } from './todo-list.tsx';

export function Planner({ account }: { account: string }) {
  const client = useClient<App>({
    account,
    worker: () => new SharedWorker(new URL('./sync.worker.ts', import.meta.url), { type: 'module' }),
    fallback: () => new Worker(new URL('./sync.worker.ts', import.meta.url), { type: 'module' }),
  });
  const { connection, waiting } = useStatus(client);

  return (
    <main>
      <header>
        <h1>Planner</h1>
        <p role="status" className={connection}>
          {connection}
          {connection === 'offline' && waiting > 0 && `, ${waiting} waiting`}
        </p>
      </header>
      <TodoList client={client} />
      <Assistant client={client} account={account} />
    </main>
  );
}
