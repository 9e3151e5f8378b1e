import assert from 'node:assert/strict';
import { median } from '../harness/statistics.ts';
import { makeTexts } from '../harness/texts.ts';
import { assertShows, openChat, REPEATS, timeOpening } from './steps.ts';

/** From the first tab's send until the last tab shows it as sent, on the clock that all tabs share. */
async function timeSpread(tabs, texts: string[]) {
  function watch(text) {
    const isThere = (message) => message?.body.text === text && message.state === 'sent';
    const shown = app.until(chat.subscribe, () => isThere(chat.messages.at(-1)));
    globalThis.shownAt = shown.then(() => performance.timeOrigin + performance.now());
  }
  function send(texts) {
    const start = performance.timeOrigin + performance.now();
    return app.allSettle(texts.map((text) => chat.send({ text }))).then(() => start);
  }
  await Promise.all(tabs.map((tab) => tab.evaluate(watch, texts.at(-1))));
  const start = await tabs[0].evaluate(send, texts);
  const ends = await Promise.all(tabs.map((tab) => tab.evaluate(() => shownAt)));
  return { ms: Math.max(...ends) - start };
}

export const tabs = {
  unit: 'tabs',
  sizes: [1, 5, 50],
  async run({ visit, size, flat, linear }) {
    const tabs = [];
    while (tabs.length < size) tabs.push(await openChat(visit));
    const singles = makeTexts(REPEATS);
    const burst = makeTexts(1000);
    await linear('one send, shown in all', async () => {
      const times = [];
      for (const text of singles) times.push((await timeSpread(tabs, [text])).ms);
      return { ms: median(times) };
    });
    await linear('1,000 sends, shown in all', () => timeSpread(tabs, burst));
    const another = await visit.openTab();
    await flat('open another', () => timeOpening(visit, another, burst.at(-1)));

    for (const tab of tabs) await assertShows(tab, [...singles, ...burst]);
    await visit.assertServerHas([...singles, ...burst]);
    assert.equal(await visit.server.sockets(), 1);
  },
};
