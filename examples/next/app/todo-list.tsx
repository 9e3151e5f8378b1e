import type { Client } from 'tabpost';
import { useView } from 'tabpost/react';
import { type App, type Todo, todos } from '../lib/todos.ts';
import { EntryForm } from './entry-form.tsx';
import { NotSent } from './not-sent.tsx';

export function TodoList({ client }: { client: Client<App> | undefined }) {
  const { value, status, entries } = useView(client, todos, 'mine');
  const save = (todo: Todo) => client?.send('todos', todo);
  const add = (title: string) => save({ type: 'todo', id: crypto.randomUUID(), title, done: false });
  const waiting = new Set(
    entries.filter(({ state }) => state === 'pending').map(({ payload }) => payload.id),
  );

  return (
    <section>
      <h2>To-dos</h2>
      <ul aria-label="To-dos">
        {value.map((todo) => (
          <li key={todo.id} className={waiting.has(todo.id) ? 'pending' : undefined}>
            <label dir="auto">
              <input
                type="checkbox"
                checked={todo.done}
                onChange={() => save({ ...todo, done: !todo.done })}
              />
              {todo.title}
            </label>
          </li>
        ))}
        {status === 'ready' && value.length === 0 && <li className="empty">Nothing to do yet.</li>}
      </ul>
      {entries.map(
        ({ key, state, error }) =>
          client && state === 'failed' && <NotSent key={key} client={client} id={key} error={error} />,
      )}
      <EntryForm label="To-do" action="Add" onEnter={client && add} />
    </section>
  );
}
