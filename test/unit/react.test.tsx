import { renderToString } from 'react-dom/server';
import { connect } from 'tabpost';
import { useChat, useClient, useOutbox, useStatus } from 'tabpost/react';
import { expect, test, vi } from 'vitest';

function Summary({ client }) {
  const { messages, loaded } = useChat(client, 'general');
  return `${useStatus(client).connection}, ${messages.length} shown, ${useOutbox(client).length} queued, loaded ${loaded}`;
}

function App({ worker }) {
  return <Summary client={useClient({ account: 'ann', worker })} />;
}

test('on the server useClient gives no client, and the other hooks give their empty state', () => {
  const worker = vi.fn();
  expect(renderToString(<App worker={worker} />)).toBe('connecting, 0 shown, 0 queued, loaded false');
  expect(worker).not.toHaveBeenCalled();
});

test('what a client holds never reaches server markup, so hydration matches', () => {
  const client = connect({ account: 'ann', worker: vi.fn() });
  client.chat('general').send('private');
  expect(client.chat('general').messages).toHaveLength(1);
  expect(renderToString(<Summary client={client} />)).toBe('connecting, 0 shown, 0 queued, loaded false');
});
