import { type ChatOperation, connect, type Json } from 'tabpost';
import { useOutbox } from 'tabpost/react';
import { expectTypeOf } from 'vitest';
import type { Add, App, Change, Listing, Remove, Todo } from './app.ts';

const options = {
  account: 'ann',
  worker: () => new SharedWorker('/worker.js', { type: 'module', extendedLifetime: true }),
};
const client = connect<App>(options);

expectTypeOf(client.send('todos', { type: 'add', title: 'Milk' }).result).toEqualTypeOf<Todo | undefined>();
expectTypeOf(client.send('todos', { type: 'remove', id: 1 }).result).toEqualTypeOf<null | undefined>();
// @ts-expect-error: no such operation
client.send('todos', { type: 'rename', title: 'Milk' });
// @ts-expect-error: a field is missing
client.send('todos', { type: 'add' });

for (const entry of client.outbox.entries) {
  expectTypeOf(entry.payload).toEqualTypeOf<Add | Remove>();
  expectTypeOf(entry.result).toEqualTypeOf<Todo | null | undefined>();
}

export const useEntries = () => expectTypeOf(useOutbox(client)).toEqualTypeOf(client.outbox.entries);

client.subscribe((event) => {
  if (event.type === 'updates') expectTypeOf(event.updates.map(({ data }) => data)).toEqualTypeOf<Change[]>();
  else if (event.stream !== undefined) expectTypeOf(event.snapshot).toEqualTypeOf<Listing[]>();
});

expectTypeOf(await client.query('search', { text: 'milk' })).toEqualTypeOf<Todo[]>();
// @ts-expect-error: no such query
client.query('find');
// @ts-expect-error: wrong parameters
client.query('search', { text: 1 });

client.onSignal((data) => expectTypeOf(data).toEqualTypeOf<App['signal']>());
// @ts-expect-error: no such signal
client.signal({ type: 'waving' });

// With a body, chat's own data comes through the same calls, and has to be told from the app's.
const withChat = connect<App & { body: { text: string } }>(options);
expectTypeOf(withChat.chat('general').messages[0]?.body).toEqualTypeOf<{ text: string } | undefined>();
// @ts-expect-error: not a body
withChat.chat('general').send('Hello');
withChat.subscribe((event) => {
  if (event.type !== 'updates') return;
  // @ts-expect-error: it may be chat's
  event.updates.map(({ data }): Change => data);
});
for (const { payload } of withChat.outbox.entries)
  expectTypeOf(payload).toEqualTypeOf<Add | Remove | ChatOperation<{ text: string }>>();

// With no declaration, everything is JSON.
const plain = connect(options);
expectTypeOf(plain.send('lane', { any: ['json'] }).result).toEqualTypeOf<Json | undefined>();
expectTypeOf(await plain.query('anything')).toEqualTypeOf<Json>();
// @ts-expect-error: not JSON
plain.send('lane', new Date());
