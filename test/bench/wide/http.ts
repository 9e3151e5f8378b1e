import { makeTexts } from '../harness/texts.ts';
import { joinChannels, REPEATS } from './steps.ts';

const LANES = 100;

async function connect(options) {
  app.connect(options);
  globalThis.post = (id, text) => client.send(id, { chat: id, body: { text } });
  await app.untilStatus(({ connection }) => connection === 'online');
}

function burst(ids, texts) {
  return app.time(() => app.allSettle(texts.map((text, i) => post(ids[i % ids.length], text))));
}

function oneByOne(id, texts) {
  return app.timeEach(texts, (text) => app.allSettle([post(id, text)]));
}

export const http = {
  unit: 'sends over HTTP',
  sizes: [200, 2000],
  async run({ visit, size, flat, linear }) {
    const [first, ...others] = await joinChannels(visit, 1 + LANES);
    const tab = await visit.openTab();
    await tab.evaluate(connect, { account: visit.account, chat: visit.chat, worker: 'http-worker' });
    const [inOne, inMany, singles] = [makeTexts(size), makeTexts(size), makeTexts(REPEATS)];
    await linear('in one lane', () => tab.evaluate(burst, [first], inOne));
    await linear(`in ${LANES} lanes`, () => tab.evaluate(burst, others, inMany));
    await flat('one more', () => tab.evaluate(oneByOne, first, singles));
    await visit.assertServerHas([...inOne, ...singles]);
    for (const [id, own] of Map.groupBy(inMany, (_, i) => others[i % LANES]))
      await visit.assertServerHas(own, id);
  },
};
