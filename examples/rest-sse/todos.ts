/** What the server, the worker and the page agree on. */

export interface Todo {
  id: string;
  title: string;
  done: boolean;
}

/** Both what a tab sends and what an update reports. */
export type Change =
  | { type: 'add'; id: string; title: string }
  | { type: 'mark'; id: string; done: boolean }
  | { type: 'remove'; id: string };

/** The list as of one pts of the account's stream. */
export interface TodoList {
  pts: number;
  todos: Todo[];
}

export const MAX_TITLE_LENGTH = 200;

export function applyChange(todos: Todo[], change: Change): Todo[] {
  const { id } = change;
  if (change.type === 'remove') return todos.filter((todo) => todo.id !== id);
  if (change.type === 'mark')
    return todos.map((todo) => (todo.id === id ? { ...todo, done: change.done } : todo));
  return todos.some((todo) => todo.id === id) ? todos : [...todos, { id, title: change.title, done: false }];
}
