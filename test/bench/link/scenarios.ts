/** Functions passed to `evaluate` run in the page of wide/app/page.ts. Times are `Date.now()`, which the proxy shares. */
import { setTimeout as sleep } from 'node:timers/promises';
import { median } from '../harness/statistics.ts';
import { assertSameTexts, makeSentences, makeTexts } from '../harness/texts.ts';
import type { Visit } from '../harness/visit.ts';
import { assertShows, goOffline, joinChannels, openChat } from '../wide/steps.ts';

export const ROUND_TRIP_MS = 200;
export const MB_A_SECOND = 1e6;

const trips = (from: number, to: number) => (to - from) / ROUND_TRIP_MS;
const bytesOf = ({ proxy }: Visit) => proxy.bytes.up + proxy.bytes.down;

export function slowDown({ proxy }: Visit, bytesPerSecond = Infinity) {
  Object.assign(proxy, { delayMs: ROUND_TRIP_MS / 2, delaysHandshake: true, bytesPerSecond });
  Object.assign(proxy.bytes, { up: 0, down: 0 });
}

/** Counts what a subscriber gets, in the page's `heard`. */
function listen() {
  globalThis.heard = { resets: 0, texts: [] };
  globalThis.untilHeard = (test) =>
    app
      .until(
        (changed) => client.subscribe(changed),
        () => test(heard),
      )
      .then(Date.now);
  client.subscribe(({ stream, updates = [] }) => {
    if (stream?.startsWith('channel:')) heard.resets += 1;
    for (const { data } of updates)
      if (data.message?.from === 'bob') heard.texts.push(data.message.body.text);
  });
}

function sendWaiting() {
  globalThis.waiting = chat.send({ text: 'waiting' });
}

/** A tab that has every stream's snapshot, and then loses its connection. */
async function goAway(visit: Visit, channels: number) {
  const ids = await joinChannels(visit, channels);
  const tab = await visit.openTab();
  await tab.evaluate(
    `app.connect(${JSON.stringify({ account: visit.account, chat: visit.chat })}); (${listen})()`,
  );
  await tab.evaluate((count) => untilHeard(({ resets }) => resets === count), channels);
  await goOffline(visit, tab);
  return { tab, ids };
}

/** Gives the time of the new socket's SYN, and what `watch` resolved to. */
async function comeBack(visit: Visit, tab, bytesPerSecond: number, watch, ...args) {
  // So that no try of the worker's own is under way.
  visit.proxy.offline();
  await visit.setReachable(true);
  slowDown(visit, bytesPerSecond);
  const watched = tab.evaluate(watch, ...args);
  await sleep(50);
  visit.proxy.online();
  const { accepted } = visit.proxy;
  await tab.evaluate(() => app.networkIsBack());
  const times = await watched;
  if (visit.proxy.accepted !== accepted + 1) throw new Error('The link broke during the measurement.');
  return { syn: visit.proxy.acceptedAt, ...times };
}

const firstOpen = (channels: number, messages: number) => async (visit: Visit) => {
  const ids = await joinChannels(visit, channels);
  for (let round = 0; round < messages; round++) await visit.server.postToEach(ids, makeSentences(channels));
  const [newest] = makeSentences(1);
  await visit.server.post(visit.chat, [newest]);
  const tab = await visit.openTab();
  await tab.evaluate(async () => void (await (await fetch('/worker.js')).text()));
  slowDown(visit, MB_A_SECOND);
  await tab.evaluate(
    `app.connect(${JSON.stringify({ account: visit.account, chat: visit.chat })}); (${listen})()`,
  );
  const shown = await tab.evaluate((text) => app.untilShown(text).then(Date.now), newest);
  const figures = { 'the open chat shows': trips(visit.proxy.acceptedAt, shown) };
  await tab.evaluate((count) => untilHeard(({ resets }) => resets === count), channels);
  return { ...figures, 'kB in all': bytesOf(visit) / 1000 };
};

async function quietReconnect(visit: Visit) {
  const { tab } = await goAway(visit, 1000);
  await tab.evaluate(sendWaiting);
  const { syn, sent } = await comeBack(visit, tab, MB_A_SECOND, async () => {
    await app.allSettle([waiting]);
    const sent = Date.now();
    await app.untilStatus(({ connection }) => connection === 'online');
    return { sent };
  });
  await sleep(2 * ROUND_TRIP_MS);
  return { 'a waiting send is confirmed': trips(syn, sent), 'kB in all': bytesOf(visit) / 1000 };
}

async function changedChannels(visit: Visit) {
  const { tab, ids } = await goAway(visit, 1000);
  const missed = makeSentences(ids.length);
  await visit.server.postToEach(ids, missed);
  const watch = async (text, count) => ({
    shown: await app.untilShown(text).then(Date.now),
    all: await untilHeard(({ texts }) => texts.length === count),
  });
  const { syn, shown, all } = await comeBack(visit, tab, MB_A_SECOND, watch, missed[0], ids.length);
  assertSameTexts('The subscriber', (await tab.evaluate(() => heard.texts)).sort(), missed.sort());
  return { 'the open chat shows': trips(syn, shown), 'all are up to date': trips(syn, all) };
}

async function watchAbsence(newest, count) {
  const shows = () => chat.messages.some(({ body }) => body.text === newest);
  const [shown, sent] = await Promise.all([
    app.until(chat.subscribe, shows).then(Date.now),
    app.allSettle([waiting]).then(Date.now),
  ]);
  const all = untilHeard(({ texts }) => texts.length === count);
  const sends = [];
  while (heard.texts.length < count) {
    const start = Date.now();
    sends.push(app.allSettle([chat.send({ text: 'meanwhile' })]).then(() => Date.now() - start));
    await new Promise((resolve) => setTimeout(resolve, 130));
  }
  return { shown, sent, all: await all, sendsMs: await Promise.all(sends) };
}

const absence = (count: number) => async (visit: Visit) => {
  const { tab } = await goAway(visit, 1);
  const missed = makeSentences(count);
  await visit.server.post(visit.chat, missed);
  await tab.evaluate(sendWaiting);
  const { syn, shown, sent, all, sendsMs } = await comeBack(
    visit,
    tab,
    MB_A_SECOND,
    watchAbsence,
    missed.at(-1),
    count,
  );
  assertSameTexts('The subscriber', await tab.evaluate(() => heard.texts), missed);
  return {
    'the open chat shows': trips(syn, shown),
    'a waiting send is confirmed': trips(syn, sent),
    'a later send, median': trips(0, median(sendsMs)),
    'a later send, worst': trips(0, Math.max(...sendsMs)),
    'all have come': trips(syn, all),
    'bytes a message': bytesOf(visit) / count,
  };
};

async function behindLarge(visit: Visit) {
  const tab = await openChat(visit);
  slowDown(visit, 50_000);
  const [large] = makeTexts(1, 1_000_000);
  const sendsMs = await tab.evaluate(async (text) => {
    chat.send({ text });
    const times = [];
    for (let count = 0; count < 8; count++) {
      const start = Date.now();
      await app.allSettle([chat.send({ text: 'small' }, { ordered: false })]);
      times.push(Date.now() - start);
    }
    return times;
  }, large);
  visit.proxy.bytesPerSecond = Infinity;
  await tab.waitForFunction(() => client.outbox.entries.length === 0);
  await assertShows(tab, [large]);
  return { 'a small send, worst': trips(0, Math.max(...sendsMs)) };
}

function sendPhotos(count) {
  const photo = () =>
    new File(
      Array.from({ length: 4 }, () => crypto.getRandomValues(new Uint8Array(50_000))),
      'photo.jpg',
    );
  const files = Array.from({ length: count }, photo);
  return app.time(() => app.allSettle([chat.send({ text: 'photos' }, { files })]));
}

async function photos(visit: Visit) {
  const tab = await openChat(visit, { worker: 'tus-worker' });
  slowDown(visit);
  await tab.evaluate(sendPhotos, 10);
  const [one, ten] = [await tab.evaluate(sendPhotos, 1), await tab.evaluate(sendPhotos, 10)];
  return { one: trips(0, one.ms), ten: trips(0, ten.ms) };
}

async function besideLargeFile(visit: Visit) {
  const tab = await openChat(visit, { worker: 'tus-worker' });
  await goOffline(visit, tab);
  return tab.evaluate(async () => {
    const file = new File([new Uint8Array(200e6)], 'film.mp4');
    await file.slice(-1).arrayBuffer();
    const start = Date.now();
    let savedMs;
    chat.send({ text: 'film' }, { files: [file] }).saved.then(() => (savedMs = Date.now() - start));
    let worstMs = 0;
    while (savedMs === undefined) {
      const at = Date.now();
      await chat.send({ text: 'small' }, { ordered: false }).saved;
      worstMs = Math.max(worstMs, Date.now() - at);
    }
    return { 'ms to save the file': savedMs, "ms for another lane's save, worst": worstMs };
  });
}

export const SCENARIOS = {
  open1: ['First open in 1 channel', firstOpen(1, 100)],
  open1000: ['First open in 1,000 channels', firstOpen(1000, 100)],
  open10000: ['First open in 10,000 channels', firstOpen(10_000, 3)],
  quiet: ['Reconnect, 1,000 channels unchanged', quietReconnect],
  changed: ['Reconnect, 1,000 channels changed', changedChannels],
  missed10000: ['Reconnect, 10,000 messages missed', absence(10_000)],
  missed100000: ['Reconnect, 100,000 messages missed', absence(100_000)],
  behind: ['Behind 1 MB in another lane, at 50 kB/s', behindLarge],
  photos: ['Photos of 200 kB, on a warm connection', photos],
  file: ['Saving a file of 200 MB', besideLargeFile],
};
