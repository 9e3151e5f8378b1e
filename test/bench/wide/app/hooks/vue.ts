import { createApp, h } from 'vue';
import { useChat, useOutbox, useStatus, useView } from '../../../../../src/vue/index.ts';
import { describeMessage, describeStatus, newest } from '../rows.ts';

const messageRow = (message) => h('li', { key: message.key }, describeMessage(message));
const todoRow = (todo) => h('li', { key: todo.id }, todo.title);

export function mount(target, { client, id, todos }) {
  function setup() {
    const { messages } = useChat(client, id);
    const { value: list } = useView(client, todos, 'all');
    const [status, entries] = [useStatus(client), useOutbox(client)];
    return () => [
      h('p', describeStatus(status.value, entries.value)),
      h('ul', newest(messages.value).map(messageRow)),
      h('ol', newest(list.value).map(todoRow)),
    ];
  }
  createApp({ setup }).mount(target);
}
