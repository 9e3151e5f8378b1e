/** The smallest app on the hooks. It is rendered on the server too, and hydrated under StrictMode. */
import { createElement as h, StrictMode, useEffect, useState } from 'react';
import { useChat, useClient, useOutbox, useStatus } from 'tabpost/react';

export const CHAT = 'room';

function App({ first }) {
  const [account, setAccount] = useState(first);
  const client = useClient(
    account && {
      account,
      getToken: async ({ refresh }) => (await fetch(`/token?account=${account}&refresh=${refresh}`)).text(),
      worker: () => new SharedWorker('/worker.js', { type: 'module' }),
    },
  );
  const { chat, messages, loaded } = useChat(client, CHAT);
  const { connection } = useStatus(client);
  const entries = useOutbox(client);

  useEffect(() => {
    Object.assign(window, { client, chat, setAccount });
    window.commits ??= [];
    window.commits.push({ account, client, messages });
  });

  return h(
    'main',
    null,
    h('p', null, `${connection}, ${loaded ? 'loaded' : 'loading'}, ${entries.length} in the outbox`),
    messages.map(({ key, state, body }) => h('li', { key }, `${state}: ${body}`)),
  );
}

export const page = (account: string) => h(StrictMode, null, h(App, { first: account }));
