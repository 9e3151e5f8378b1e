import { describeMessage, describeStatus, newest } from '../rows.ts';

const toRow = (textContent) => Object.assign(document.createElement('li'), { textContent });

export function mount(target, { client, id, todos }) {
  target.innerHTML = '<p></p><ul></ul><ol></ol>';
  const [line, messages, items] = target.children;
  const [chat, list] = [client.chat(id), client.view(todos, 'all')];
  const drawStatus = () => line.replaceChildren(describeStatus(client.status, client.outbox.entries));
  client.onStatus(drawStatus);
  client.outbox.subscribe(drawStatus);
  chat.subscribe(() => messages.replaceChildren(...newest(chat.messages).map(describeMessage).map(toRow)));
  list.subscribe(() => items.replaceChildren(...newest(list.value).map(({ title }) => toRow(title))));
}
