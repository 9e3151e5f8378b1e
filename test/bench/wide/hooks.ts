/** The same page in each framework, and in none, which shows what the hooks add. */
import { makeTexts } from '../harness/texts.ts';
import { assertShows, openChat, REPEATS } from './steps.ts';

const SENDS_PER_TASK = 10;

async function render(framework: string) {
  const target = document.body.appendChild(document.createElement('div'));
  const { mount } = await import(`/hooks/${framework}.js`);
  mount(target, { client, id: chat.id, todos: app.todos });
  const onDraw = (listener) => {
    const observer = new MutationObserver(listener);
    observer.observe(target, { subtree: true, childList: true, characterData: true });
    return () => observer.disconnect();
  };
  const read = (selector) => target.querySelector(selector)?.textContent;
  const isDrawn = (list, text) => read(`${list} li:last-child`) === text && read('p') === 'online, 0 waiting';
  const untilDrawn = (list, text) =>
    app.until(onDraw, () => isDrawn(list, text) && client.status.waiting === 0);
  globalThis.untilMessage = (text) => untilDrawn('ul', `sent ${text}`);
  globalThis.untilTodo = (title) => untilDrawn('ol', title);
}

function sendInTasks(texts, perTask) {
  return app.time(async () => {
    for (let start = 0; start < texts.length; start += perTask) {
      for (const text of texts.slice(start, start + perTask)) chat.send({ text });
      await scheduler.postTask(() => undefined);
    }
    await untilMessage(texts.at(-1));
  });
}

const sendEach = (texts) =>
  app.timeEach(texts, (text) => {
    chat.send({ text });
    return untilMessage(text);
  });

const addTodos = (titles) =>
  app.time(() => {
    for (const [id, title] of titles.entries()) client.send('todos', { type: 'todo', id: `${id}`, title });
    return untilTodo(titles.at(-1));
  });

const renameTodo = (id, titles) =>
  app.timeEach(titles, (title) => {
    client.send('todos', { type: 'todo', id, title });
    return untilTodo(title);
  });

export const hooks = (framework: string) => ({
  unit: 'messages, and items of a list',
  sizes: [1000, 10_000],
  async run({ visit, size, flat, linear }) {
    const tab = await openChat(visit, { worker: 'views-worker' });
    await tab.evaluate(render, framework);
    const [atOnce, spread, incoming] = [makeTexts(size), makeTexts(size), makeTexts(size)];
    const single = makeTexts(REPEATS);
    await linear('send in one task', () => tab.evaluate(sendInTasks, atOnce, size));
    await linear(`send ${SENDS_PER_TASK} a task`, () => tab.evaluate(sendInTasks, spread, SENDS_PER_TASK));
    await linear('receive', async () => {
      const drawn = tab.evaluate((text) => app.time(() => untilMessage(text)), incoming.at(-1));
      await visit.server.post(visit.chat, incoming);
      return drawn;
    });
    await assertShows(tab, incoming.slice(-10_000));
    await flat('send one', () => tab.evaluate(sendEach, single));
    await visit.assertServerHas([...atOnce, ...spread, ...incoming, ...single]);

    await linear('fill a list', () => tab.evaluate(addTodos, makeTexts(size)));
    await flat('change one item', () => tab.evaluate(renameTodo, `${size - 1}`, makeTexts(REPEATS)));
  },
});
