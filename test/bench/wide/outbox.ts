import assert from 'node:assert/strict';
import { makeTexts } from '../harness/texts.ts';
import { goOffline, joinChannels, openChat, REPEATS, restartOffline } from './steps.ts';

/** Deals the texts out to the chats in turn, and keeps the handles in the page. */
function timeFilling(tab, ids: string[], texts: string[]) {
  async function fill(ids, texts) {
    const chats = ids.map(app.follow);
    for (const each of chats) await app.until(each.subscribe, () => each.loaded);
    return app.time(() => {
      globalThis.handles = texts.map((text, i) => chats[i % chats.length].send({ text }));
      return Promise.all(handles.map(({ saved }) => saved));
    });
  }
  return tab.evaluate(fill, ids, texts);
}

function cancelEach(count) {
  return app.timeEach(handles.splice(-count), ({ key }) => client.outbox.cancel(key));
}

function sendEach(texts) {
  return app.timeEach(texts, (text) => {
    handles.push(chat.send({ text }));
    return handles.at(-1).saved;
  });
}

function cancelAll() {
  return app.time(() => {
    for (const { key } of handles) void client.outbox.cancel(key);
    return app.allSettle(handles, 'cancelled');
  });
}

function start(options, count) {
  return app.time(() => {
    app.connect(options);
    return app.untilStatus(({ waiting }) => waiting === count);
  });
}

function drain() {
  return app.time(() => {
    app.networkIsBack();
    return app.untilStatus(({ waiting }) => waiting === 0);
  });
}

function fullOutbox(lanes: number) {
  return async ({ visit, size, flat, linear }) => {
    const ids = await joinChannels(visit, lanes);
    const tab = await openChat(visit);
    await tab.evaluate((ids) => Promise.all(ids.map((id) => client.chat(id).loadOlder())), ids);
    await goOffline(visit, tab);

    // Room is left for the single sends, because the larger size is the outbox's limit.
    await linear('fill', () => timeFilling(tab, ids, makeTexts(size - REPEATS)));
    await flat('save one more', () => tab.evaluate(sendEach, makeTexts(REPEATS)));
    await flat('cancel one', () => tab.evaluate(cancelEach, REPEATS));
    await linear('cancel all', () => tab.evaluate(cancelAll));
    assert.equal(await tab.evaluate(async () => (await client.outbox.list()).length), 0);

    const texts = makeTexts(size);
    await timeFilling(tab, ids, texts);
    const fresh = await restartOffline(visit, tab);
    await linear('start', () => fresh.evaluate(start, { account: visit.account, chat: visit.chat }, size));
    await goOffline(visit, fresh);
    await visit.setReachable(true);
    await linear('drain', () => fresh.evaluate(drain));
    for (const [id, own] of Map.groupBy(texts, (_, i) => ids[i % lanes]))
      await visit.assertServerHas(own, id);
  };
}

export const outbox = { unit: 'entries in one lane', sizes: [10_000, 100_000], run: fullOutbox(1) };

export const lanes = { unit: 'entries in 1,000 lanes', sizes: [10_000, 100_000], run: fullOutbox(1000) };
