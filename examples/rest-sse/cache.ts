/** Keeps a TanStack Query cache current from tabpost's updates. */
import { QueryClient, queryOptions } from '@tanstack/react-query';
import { connect, type Update } from 'tabpost';
import { applyChange, type Change, type TodoList } from './todos.ts';

const account = new URLSearchParams(location.search).get('user') || 'ann';

export const client = connect<{ operation: Change; update: Change }>({
  account,
  getToken: () => account,
  worker: () => new SharedWorker('/worker.js', { type: 'module' }),
  fallback: () => new Worker('/worker.js', { type: 'module' }),
});

export const queryClient = new QueryClient();

/** Updates that arrived during the running fetch. Its answer may be older than they are. */
let overtaking: Update<Change>[][] | undefined;

export const todosQuery = queryOptions({
  queryKey: ['todos', account],
  staleTime: Infinity,
  retry: true,
  retryDelay: 1000,
  async queryFn({ signal }): Promise<TodoList> {
    const batches: Update<Change>[][] = [];
    overtaking = batches;
    const response = await fetch('/api/todos', { headers: { authorization: `Bearer ${account}` }, signal });
    if (!response.ok) throw new Error(`The server answered with status ${response.status}.`);
    const list: TodoList = await response.json();
    if (overtaking === batches) overtaking = undefined;
    return batches.reduce(advance, list);
  },
});

/** Skips the updates that the list already includes. */
function advance(list: TodoList, updates: Update<Change>[]): TodoList {
  return updates
    .filter(({ pts }) => pts > list.pts)
    .reduce(({ todos }, { pts, data }) => ({ pts, todos: applyChange(todos, data) }), list);
}

client.subscribe(async (event) => {
  const { queryKey } = todosQuery;
  if (event.type === 'updates') {
    overtaking?.push(event.updates);
    queryClient.setQueryData(queryKey, (list) => list && advance(list, event.updates));
  } else {
    // A first fetch that is still running would not be restarted by the invalidation alone.
    await queryClient.cancelQueries({ queryKey });
    await queryClient.invalidateQueries({ queryKey });
  }
});
