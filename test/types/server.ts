import { createChatModule, createSyncServer, type Module, type ServerOptions } from 'tabpost/server';
import * as v from 'valibot';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';
import type { Add, App, Todo } from './app.ts';

declare const database: ServerOptions['database'];
declare const todo: Todo;
const allow = () => true;

const todos: Module<App> = {
  name: 'todos',
  operations: {
    add: {
      input: z.object({ title: z.string() }),
      allow,
      async run(tx, payload) {
        expectTypeOf(payload).toEqualTypeOf<Add>();
        tx.publish({ account: tx.account }, { type: 'added', todo });
        // @ts-expect-error: not an update
        tx.publish({ account: tx.account }, payload);
        // @ts-expect-error: not an update
        await tx.join(tx.account, 'team', 'joined');
        return todo;
      },
    },
    remove: { input: v.object({ id: v.number() }), allow, run: () => null },
  },
  queries: { search: { allow, run: (_context, { text }) => [{ id: 1, title: text }] } },
  snapshot: () => [{ type: 'list', todos: [todo] }],
};

await createSyncServer<App>({ database, authenticate: () => 'ann', modules: [todos, createChatModule()] });

export const wrong: Omit<Module<App>, 'name'>[] = [
  // @ts-expect-error: no such operation
  { operations: { rename: { allow, run: () => null } } },
  // @ts-expect-error: not its result
  { operations: { add: { allow, run: () => null } } },
  // @ts-expect-error: the validator lets another type through
  { operations: { add: { input: z.object({ title: z.number() }), allow, run: () => todo } } },
  // @ts-expect-error: not its result
  { queries: { count: { allow, run: () => 'many' } } },
  // @ts-expect-error: not a snapshot's item
  { snapshot: () => [todo] },
];
