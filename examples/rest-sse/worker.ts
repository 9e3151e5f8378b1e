import { httpTransport, serverSentEvents, startWorker } from 'tabpost/worker';
import { type App, todos } from './todos.ts';

const transport = httpTransport<App>({
  request({ payload: { type, ...fields } }) {
    if (type === 'add') return { url: '/api/todos', json: fields };
    const url = `/api/todos/${fields.id}`;
    return type === 'mark' ? { url, method: 'PATCH', json: fields } : { url, method: 'DELETE' };
  },

  // `sync.idempotent` keeps each key for good.
  dedupWindowMs: Infinity,

  // The reply names its update, so one that was lost is fetched without waiting for the next.
  outcome({ headers }, { usual }) {
    const pts = Number(headers.get('todos-pts'));
    return usual.status === 'sent' && pts ? { ...usual, at: { stream: 'account', pts } } : usual;
  },

  updates: serverSentEvents({
    request: () => ({ url: '/api/events' }),
    receive({ type, data }, host) {
      if (type === 'updates') host.updates(JSON.parse(data));
      else if (type === 'heads') host.heads(JSON.parse(data));
    },
    streams: ['account'],
    async difference(_stream, cursor, { account, token, signal }) {
      const query = new URLSearchParams(cursor && { pts: String(cursor.pts), tag: cursor.tag });
      const headers = { authorization: `Bearer ${token}`, 'tabpost-account': encodeURIComponent(account) };
      const response = await fetch(`/api/difference?${query}`, { headers, signal });
      return response.json();
    },
  }),
});

startWorker({ transport, views: [todos] });
