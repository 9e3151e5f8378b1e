import { notifyManager, QueryClientProvider, useQuery } from '@tanstack/react-query';
import { type SyntheticEvent, useSyncExternalStore } from 'react';
import { createRoot } from 'react-dom/client';
import type { OutboxEntry } from 'tabpost';
import { client, queryClient, todosQuery } from './cache.ts';
import { applyChange, type Change, MAX_TITLE_LENGTH, type Todo } from './todos.ts';

const { outbox } = client;
const send = (change: Change) => client.send('todos', change);
const changeOf = (entry: OutboxEntry) => entry.payload as Change;
const isStopped = ({ state }: OutboxEntry) => state === 'failed' || state === 'unknown';

function App() {
  const { data } = useQuery(todosQuery);
  const entries = useSyncExternalStore(outbox.subscribe, () => outbox.entries);
  const { connection } = useSyncExternalStore(client.onStatus, () => client.status);

  // The cache holds only what the server has said. The outbox is laid over it, so nothing needs rolling back.
  const shown = entries.filter((entry) => !isStopped(entry) || changeOf(entry).type === 'add');
  const todos = shown.map(changeOf).reduce(applyChange, data?.todos ?? []);
  const unsettled = new Map(entries.map((entry) => [changeOf(entry).id, entry]));

  function add(event: SyntheticEvent<HTMLFormElement>) {
    event.preventDefault();
    const title = String(new FormData(event.currentTarget).get('title')).trim();
    event.currentTarget.reset();
    if (title) send({ type: 'add', id: crypto.randomUUID(), title });
  }

  return (
    <main>
      <header>
        <h1>To-dos</h1>
        <p role="status" className={connection}>
          {connection}
        </p>
      </header>
      <p className="note">REST, Server-Sent Events and TanStack Query. Try a second tab.</p>
      <form onSubmit={add} autoComplete="off">
        <input name="title" aria-label="New to-do" placeholder="New to-do" maxLength={MAX_TITLE_LENGTH} />
        <button type="submit">Add</button>
      </form>
      <ul>
        {todos.map((todo) => (
          <Row key={todo.id} todo={todo} entry={unsettled.get(todo.id)} />
        ))}
      </ul>
      {!data && <p className="note">Waiting for the server’s list…</p>}
      {data && todos.length === 0 && <p className="note">Nothing to do.</p>}
    </main>
  );
}

function Row({ todo: { id, title, done }, entry }: { todo: Todo; entry: OutboxEntry | undefined }) {
  const stopped = entry && isStopped(entry) ? entry : undefined;
  return (
    <li data-state={entry?.state ?? 'synced'}>
      <label>
        <input type="checkbox" checked={done} onChange={() => send({ type: 'mark', id, done: !done })} />
        <span dir="auto">{title}</span>
      </label>
      {entry?.state === 'pending' && <small>Waiting</small>}
      <button
        type="button"
        aria-label={`${stopped ? 'Discard the change to' : 'Remove'} ${title}`}
        onClick={() => (stopped ? outbox.discard(stopped.key) : send({ type: 'remove', id }))}
      >
        ×
      </button>
      {stopped && (
        <small role="alert">
          {stopped.error?.message}
          <button type="button" onClick={() => outbox.retry(stopped.key)}>
            Retry
          </button>
        </small>
      )}
    </li>
  );
}

// An entry leaves the outbox in the same task as its update arrives, so the cache must not tell React later.
notifyManager.setScheduler(queueMicrotask);

createRoot(document.getElementById('app') as HTMLElement).render(
  <QueryClientProvider client={queryClient}>
    <App />
  </QueryClientProvider>,
);
