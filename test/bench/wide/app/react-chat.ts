import { createElement, memo, useEffect } from 'react';
import { createRoot } from 'react-dom/client';
import { useChat, useOutbox, useStatus } from '../../../../src/react/index.ts';

/** As many as a virtual list would draw. */
const ROWS = 50;

const Row = memo(({ message }) => createElement('li', null, `${message.state} ${message.body.text}`));

function ChatView({ client, id, onCommit }) {
  const { messages } = useChat(client, id);
  const { connection } = useStatus(client);
  const entries = useOutbox(client);
  useEffect(onCommit);
  const rows = messages.slice(-ROWS).map((message) => createElement(Row, { key: message.key, message }));
  return createElement(
    'main',
    null,
    `${connection}, ${entries.length} waiting`,
    createElement('ul', null, rows),
  );
}

/** Returns a function that subscribes to React's commits. */
export function renderChat(client, id: string) {
  const listeners = new Set<() => void>();
  const onCommit = () => {
    for (const listener of listeners) listener();
  };
  const root = createRoot(document.body.appendChild(document.createElement('div')));
  root.render(createElement(ChatView, { client, id, onCommit }));
  return (listener) => {
    listeners.add(listener);
    return () => listeners.delete(listener);
  };
}
