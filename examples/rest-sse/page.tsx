import type { SyntheticEvent } from 'react';
import { createRoot } from 'react-dom/client';
import { connect } from 'tabpost';
import { useStatus, useView } from 'tabpost/react';
import { tokenOf, userOfPage } from '../shared/users.ts';
import { type App, type Change, isStopped, MAX_TITLE_LENGTH, type Todo, todos } from './todos.ts';

const account = userOfPage();
const client = connect<App>({
  account,
  getToken: () => tokenOf(account),
  worker: () => new SharedWorker('/worker.js', { type: 'module' }),
  fallback: () => new Worker('/worker.js', { type: 'module' }),
});
const { outbox } = client;
const send = (change: Change) => client.send('todos', change);

function Page() {
  const { value, status } = useView(client, todos, 'all');
  const { connection } = useStatus(client);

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
      <p className="note">
        Over REST and Server-Sent Events. Try a second tab, or stop the server and reload.
      </p>
      <form onSubmit={add} autoComplete="off">
        <input name="title" aria-label="New to-do" placeholder="New to-do" maxLength={MAX_TITLE_LENGTH} />
        <button type="submit">Add</button>
      </form>
      <ul>
        {value.map((todo) => (
          <Row key={todo.id} todo={todo} />
        ))}
      </ul>
      {status === 'loading' && <p className="note">Waiting for the server’s list…</p>}
      {status === 'ready' && value.length === 0 && <p className="note">Nothing to do.</p>}
    </main>
  );
}

function Row({ todo: { id, title, done, entry } }: { todo: Todo }) {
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

createRoot(document.body.appendChild(document.createElement('div'))).render(<Page />);
