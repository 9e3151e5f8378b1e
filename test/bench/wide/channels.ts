import { assertSameTexts, makeTexts } from '../harness/texts.ts';
import { goOffline, joinChannels, REPEATS, restartOffline, timeEachSend, timeOpening } from './steps.ts';

async function connectOffline(options) {
  app.connect(options);
  await app.untilStatus(({ connection }) => connection === 'offline');
}

function firstSync(count) {
  return app.time(() => {
    const streams = new Set();
    app.networkIsBack();
    return new Promise((resolve) =>
      client.subscribe(({ stream }) => {
        if (stream?.startsWith('channel:') && streams.add(stream).size === count) resolve();
      }),
    );
  });
}

function reconnect() {
  return app.time(() => {
    app.networkIsBack();
    return app.untilStatus(({ connection }) => connection === 'online');
  });
}

async function catchUp(count) {
  globalThis.received = new Map();
  const arrived = Promise.withResolvers();
  await new Promise((subscribed) =>
    client.subscribe(({ updates = [] }) => {
      subscribed();
      for (const { data } of updates) received.set(data.chat, data.message.body.text);
      if (received.size === count) arrived.resolve();
    }),
  );
  return app.time(() => {
    app.networkIsBack();
    return arrived.promise;
  });
}

export const channels = {
  unit: 'channels',
  sizes: [1000, 10_000],
  async run({ visit, size, flat, linear }) {
    const ids = await joinChannels(visit, size);
    await visit.server.postToEach(ids, makeTexts(size));
    const tab = await visit.openTab();
    // The worker is started beforehand, from the cache, so that it can be profiled.
    await tab.evaluate(async () => void (await (await fetch('/worker.js')).text()));
    await visit.setReachable(false);
    await tab.evaluate(connectOffline, { account: visit.account, chat: visit.chat });
    await visit.setReachable(true);
    await linear('first sync', () => tab.evaluate(firstSync, size));

    await goOffline(visit, tab);
    await visit.setReachable(true);
    await linear('reconnect', () => tab.evaluate(reconnect));

    const missed = makeTexts(size);
    await goOffline(visit, tab);
    await visit.server.postToEach(ids, missed);
    await visit.setReachable(true);
    await linear('catch up on one update in each', () => tab.evaluate(catchUp, size));
    assertSameTexts('The page', await tab.evaluate((ids) => ids.map((id) => received.get(id)), ids), missed);

    const sent = makeTexts(REPEATS);
    await flat('one send', () => timeEachSend(tab, sent));
    await tab.waitForFunction(() => client.outbox.entries.length === 0);
    const fresh = await restartOffline(visit, tab);
    await flat('open one cold and offline', () => timeOpening(visit, fresh, sent.at(-1)));
  },
};
