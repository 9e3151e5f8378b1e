import { createElement as h, memo } from 'react';
import { createRoot } from 'react-dom/client';
import { useChat, useOutbox, useStatus, useView } from '../../../../../src/react/index.ts';
import { describeMessage, describeStatus, newest } from '../rows.ts';

const Message = memo(({ message }) => h('li', null, describeMessage(message)));
const Todo = memo(({ todo }) => h('li', null, todo.title));

function Page({ client, id, todos }) {
  const { messages } = useChat(client, id);
  const { value } = useView(client, todos, 'all');
  const messageRows = newest(messages).map((message) => h(Message, { key: message.key, message }));
  const todoRows = newest(value).map((todo) => h(Todo, { key: todo.id, todo }));
  const status = describeStatus(useStatus(client), useOutbox(client));
  return h('main', null, h('p', null, status), h('ul', null, messageRows), h('ol', null, todoRows));
}

export const mount = (target, props) => createRoot(target).render(h(Page, props));
