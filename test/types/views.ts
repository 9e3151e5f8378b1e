import { type Client, defineList, defineView } from 'tabpost';
import { useView } from 'tabpost/react';
import { startWorker, webSocketTransport } from 'tabpost/worker';
import { expectTypeOf } from 'vitest';
import type { Add, App, Change, Listing, Remove, Todo } from './app.ts';

declare const client: Client<App>;
const common = { name: 'todos', version: 1, keyOf: () => 'all' };

const count = defineView<App & { state: number; params: { text: string } }>({
  ...common,
  initial: () => 0,
  apply(state, update) {
    expectTypeOf(update).toEqualTypeOf<Change | Listing>();
    return state;
  },
  overlay(state, { payload, result }) {
    expectTypeOf(payload).toEqualTypeOf<Add | Remove>();
    expectTypeOf(result).toEqualTypeOf<Todo | null | undefined>();
    return state;
  },
  async load(_key, params, { query }) {
    // @ts-expect-error: no such query
    query('find');
    return { state: params ? (await query('search', params)).length : await query('count') };
  },
});
expectTypeOf(client.view(count, 'all').value).toEqualTypeOf<number>();
export const useCount = () => expectTypeOf(useView(client, count, 'all').value).toEqualTypeOf<number>();
// @ts-expect-error: wrong parameters
client.view(count, 'all').load({ before: 1 });

const list = defineList<App & { item: Todo }>({
  ...common,
  idOf: (data) => ('id' in data ? data.id : undefined),
  apply: (todo, update) => (update.type === 'added' ? update.todo : todo),
  overlay: (todo, { payload }) => (payload.type === 'remove' ? undefined : todo),
  load: async (_key, _params, { query }) => ({
    updates: [{ type: 'list', todos: await query('search', { text: '' }) }],
  }),
});
expectTypeOf(client.view(list, 'all').value).toEqualTypeOf<readonly Todo[]>();

startWorker({ transport: webSocketTransport({ url: '/sync' }), views: [count, list] });

// Where operations are updates too, `apply` serves as the overlay.
const counter = { ...common, initial: () => 0, apply: (state: number) => state + 1 };
defineView<{ state: number; update: Change }>(counter);
// @ts-expect-error: `apply` would get operations
defineView<App & { state: number }>(counter);
// @ts-expect-error: `apply` would get operations
defineList<App & { item: Todo }>({ ...common, idOf: () => 1, apply: (todo) => todo });
// @ts-expect-error: nothing makes the value
defineView<{ state: number; update: Change; value: string }>(counter);
// @ts-expect-error: not the state
defineView<{ state: number; update: Change }>({ ...counter, apply: () => 'one' });
