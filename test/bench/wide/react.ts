import { makeTexts } from '../harness/texts.ts';
import { assertShows, openChat } from './steps.ts';

const SENDS_PER_TASK = 10;

function render() {
  const onCommit = app.renderChat(client, chat.id);
  const lastRow = () => document.querySelector('li:last-child')?.textContent;
  globalThis.untilDrawn = (text) =>
    app.until(onCommit, () => lastRow() === `sent ${text}` && client.outbox.entries.length === 0);
}

function sendInTasks(texts, perTask) {
  return app.time(async () => {
    for (let start = 0; start < texts.length; start += perTask) {
      for (const text of texts.slice(start, start + perTask)) chat.send({ text });
      await scheduler.postTask(() => undefined);
    }
    await untilDrawn(texts.at(-1));
  });
}

export const react = {
  unit: 'messages through the hooks',
  sizes: [1000, 10_000],
  async run({ visit, size, linear }) {
    const tab = await openChat(visit);
    await tab.evaluate(render);
    const [atOnce, spread, incoming] = [makeTexts(size), makeTexts(size), makeTexts(size)];
    await linear('send in one task', () => tab.evaluate(sendInTasks, atOnce, size));
    await linear(`send ${SENDS_PER_TASK} a task`, () => tab.evaluate(sendInTasks, spread, SENDS_PER_TASK));
    await linear('receive', async () => {
      const drawn = tab.evaluate((text) => app.time(() => untilDrawn(text)), incoming.at(-1));
      await visit.server.post(visit.chat, incoming);
      return drawn;
    });
    await visit.assertServerHas([...atOnce, ...spread, ...incoming]);
    await assertShows(tab, incoming.slice(-10_000));
  },
};
