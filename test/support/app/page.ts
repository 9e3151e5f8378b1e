/** The smallest app on the public API. Tests steer it by its query string and by the globals that it sets. */
import { connect } from 'tabpost';
import * as features from 'tabpost/chat';
import * as views from './views.ts';

const query = new URLSearchParams(location.search);
const workerUrl = `/worker.js?build=${query.get('build') ?? 1}${query.has('features') ? '&features' : ''}`;
if (query.has('noSharedWorker')) delete globalThis.SharedWorker;

const app = {
  ...features,
  views,
  errors: [],
  events: [],
  tokenRequests: [],
  getToken: (account) => account,

  connect(account) {
    const getToken = ({ refresh }) => {
      app.tokenRequests.push(refresh);
      return app.getToken(account, refresh);
    };
    return connect({
      account,
      getToken: query.has('cookie') ? undefined : getToken,
      worker: () =>
        new SharedWorker(workerUrl, { type: 'module', extendedLifetime: query.has('extendedLifetime') }),
      fallback: query.has('noFallback') ? undefined : () => new Worker(workerUrl, { type: 'module' }),
    });
  },

  start() {
    globalThis.client = app.connect(query.get('user') ?? 'ann');
    globalThis.chat = client.chat(query.get('chat') ?? 'general');
    client.subscribe((event) => app.events.push(event));
  },
};

globalThis.app = app;
addEventListener('error', ({ message }) => app.errors.push(message));
addEventListener('unhandledrejection', ({ reason }) => app.errors.push(`unhandled: ${reason}`));
if (!query.has('manual')) app.start();
