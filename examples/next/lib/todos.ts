/** The app's types and its view. The page, the worker and the server all import this file. */
import { defineList } from 'tabpost';

export interface Todo {
  type: 'todo';
  id: string;
  title: string;
  done: boolean;
}

export interface App {
  operation: Todo;
  update: Todo;
  body: { text: string };
}

/** Sending a to-do adds or replaces it, so one reducer serves for the server's updates and for the outbox. */
export const todos = defineList<App & { item: Todo }>({
  name: 'todos',
  version: 1,
  keyOf: (data) => (data.type === 'todo' ? 'mine' : undefined),
  idOf: (todo) => todo.id,
  apply: (_last, todo) => todo,
  idempotent: true,
  load: async (_key, _params, { query }) => ({ updates: await query<Todo[]>('todos') }),
});
