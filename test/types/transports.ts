import {
  httpTransport,
  type Json,
  longPolling,
  serverSentEvents,
  startWorker,
  type Transport,
  webSocketTransport,
} from 'tabpost/worker';
import { expectTypeOf } from 'vitest';
import type { Add, App, Remove, Todo } from './app.ts';

declare const todo: Todo;

const own: Transport<App> = {
  dedupWindowMs: (payload) => (payload.type === 'add' ? 0 : Infinity),
  open(host) {
    host.append('main', [{ data: { type: 'added', todo }, result: todo }], 'cursor');
    host.reset('main', 'cursor', [{ type: 'list', todos: [todo] }]);
    // @ts-expect-error: not an update
    host.updates([{ stream: 'main', pts: 1, data: todo }]);
    // @ts-expect-error: not a snapshot's item
    host.reset('main', 'cursor', [todo]);
    // @ts-expect-error: not a result
    host.outcomes([{ status: 'sent', randomId: '', result: 'ok' }]);
    return {
      send: (attempts) =>
        expectTypeOf(attempts.map(({ payload }) => payload)).toEqualTypeOf<(Add | Remove)[]>(),
    };
  },
};
startWorker({ transport: own });

const http = httpTransport<App>({
  request: ({ payload }) => ({ url: payload.type === 'add' ? '/todos' : `/todos/${payload.id}` }),
  queries: {
    search: ({ text }) => [{ id: 1, title: text }],
    // @ts-expect-error: not its result
    count: () => 'many',
  },
  // A source takes the declaration from its transport.
  updates: serverSentEvents({
    request: () => ({ url: '/events' }),
    receive(_event, host) {
      host.append('main', [{ data: { type: 'added', todo } }], 'cursor');
      // @ts-expect-error: not an update
      host.append('main', [{ data: 'added' }], 'cursor');
    },
  }),
});
startWorker({ transport: http });

httpTransport<App>({
  url: '/todos',
  updates: longPolling({
    request: () => ({ url: '/poll' }),
    receive: () => undefined,
    difference: async () => ({
      type: 'tooLong',
      cursor: { pts: 1, tag: '' },
      snapshot: [{ type: 'list', todos: [todo] }],
    }),
  }),
});

startWorker<App>({ transport: webSocketTransport({ url: '/sync' }) });
startWorker({
  transport: {
    open: () => ({ send: ([attempt]) => expectTypeOf(attempt?.payload).toEqualTypeOf<Json | undefined>() }),
  },
});
