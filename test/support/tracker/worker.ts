import { httpTransport, serverSentEvents, startWorker } from 'tabpost/worker';
import { likes, tasks } from './views.ts';

const updates = serverSentEvents({
  request: ({ cursors }) => ({
    url: '/api/events',
    headers: cursors.main && { 'last-event-id': cursors.main.tag },
  }),
  receive: ({ data, id }, host) => host.append('main', [JSON.parse(data)], id),
});

startWorker({
  views: [tasks, likes],
  transport: httpTransport({
    url: '/api/changes',
    dedupWindowMs: Infinity,
    updates: location.search === '?live' ? updates : undefined,
  }),
});
