import type { Module, Sql } from 'tabpost/server';
import * as v from 'valibot';
import type { App } from './todos.ts';

/** Each account reads and writes only its own rows, so every handler is allowed. */
export const todosModule: Module<App> = {
  name: 'todos',
  migrations: [
    'CREATE TABLE todos (account TEXT, id TEXT, title TEXT, done INTEGER, place INTEGER, PRIMARY KEY (account, id))',
  ],
  operations: {
    todo: {
      input: v.object({
        id: v.pipe(v.string(), v.uuid()),
        title: v.pipe(v.string(), v.maxLength(500)),
        done: v.boolean(),
      }),
      allow: () => true,
      async run(tx, { id, title, done }) {
        await tx.sql.run(
          `INSERT INTO todos VALUES (?, ?, ?, ?, (SELECT count(*) FROM todos WHERE account = ?))
           ON CONFLICT (account, id) DO UPDATE SET title = excluded.title, done = excluded.done`,
          [tx.account, id, title, Number(done), tx.account],
        );
        tx.publish({ account: tx.account }, { type: 'todo', id, title, done });
      },
    },
  },
  queries: {
    todos: {
      allow: () => true,
      async run({ sql, account }) {
        const rows = await sql.all<{ id: string; title: string; done: number }>(
          'SELECT id, title, done FROM todos WHERE account = ? ORDER BY place',
          [account],
        );
        return rows.map((row) => ({ type: 'todo', ...row, done: row.done === 1 }));
      },
    },
  },
};

export async function openTitles(sql: Sql, account: string): Promise<string[]> {
  const rows = await sql.all<{ title: string }>(
    'SELECT title FROM todos WHERE account = ? AND done = 0 ORDER BY place',
    [account],
  );
  return rows.map(({ title }) => title);
}
