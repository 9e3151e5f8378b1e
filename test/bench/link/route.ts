/** The route beside the socket. The route uses several connections, so each time runs from the page's own action. */
import { setTimeout as sleep } from 'node:timers/promises';
import { makeSentences, makeTexts } from '../harness/texts.ts';
import type { Visit } from '../harness/visit.ts';
import { goOffline, joinChannels, openChat, timeBurst, timeCatchUp, timeEachSend } from '../wide/steps.ts';
import { MB_A_SECOND, ROUND_TRIP_MS, slowDown } from './scenarios.ts';

const inTrips = ({ ms }) => ms / ROUND_TRIP_MS;

async function open(visit: Visit, worker: string) {
  const tab = await openChat(visit, { worker });
  await timeEachSend(tab, makeSentences(3));
  await tab.evaluate(() => app.untilStatus(({ catchUp }) => !catchUp));
  return tab;
}

async function sends(visit: Visit, worker: string) {
  const tab = await open(visit, worker);
  slowDown(visit, MB_A_SECOND);
  const figures = { 'one send': inTrips(await timeEachSend(tab, makeSentences(5))) };
  for (const count of [20, 200, 2000])
    figures[`${count} sends in one lane`] = inTrips(await timeBurst(tab, makeSentences(count)));
  const worstOfTyping = await tab.evaluate(async (texts) => {
    const times = [];
    for (const text of texts) {
      times.push(app.time(() => app.allSettle([chat.send({ text })])));
      await new Promise((resolve) => setTimeout(resolve, 70));
    }
    return Math.max(...(await Promise.all(times)).map(({ ms }) => ms));
  }, makeSentences(20));
  figures['a send every 70 ms, worst'] = inTrips({ ms: worstOfTyping });

  const [pushed] = makeSentences(1);
  const shown = tab.evaluate((text) => app.untilShown(text).then(Date.now), pushed);
  const postedAt = Date.now();
  await visit.server.post(visit.chat, [pushed]);
  return { ...figures, "another's message": inTrips({ ms: (await shown) - postedAt }) };
}

async function catchUps(visit: Visit, worker: string) {
  const ids = await joinChannels(visit, 1000);
  const tab = await open(visit, worker);
  const figures = {};
  const missIn = async (name: string, post) => {
    await goOffline(visit, tab);
    const newest = await post();
    // Long enough for the worker's backoff to outlast the next steps.
    await sleep(3000);
    slowDown(visit, MB_A_SECOND);
    await visit.setReachable(true);
    figures[name] = inTrips(await timeCatchUp(tab, newest));
    Object.assign(visit.proxy, { delayMs: 0, bytesPerSecond: Infinity });
  };
  for (const count of [10, 1000, 10_000]) {
    const missed = makeSentences(count);
    await missIn(`${count} messages missed`, () =>
      visit.server.post(visit.chat, missed).then(() => missed.at(-1)),
    );
  }
  for (const count of [100, 1000]) {
    const missed = makeSentences(count);
    await missIn(`${count} channels changed`, () =>
      visit.server.postToEach(ids.slice(0, count), missed).then(() => missed[0]),
    );
  }
  return figures;
}

async function behindLarge(visit: Visit, worker: string) {
  const tab = await open(visit, worker);
  slowDown(visit, MB_A_SECOND);
  const figures = {};
  for (const length of [100_000, 1_000_000]) {
    const { large, small } = await tab.evaluate(async (text) => {
      const time = (body, options) => app.time(() => app.allSettle([chat.send(body, options)]));
      const [large, small] = await Promise.all([time({ text }), time({ text: 'small' }, { ordered: false })]);
      return { large, small };
    }, makeTexts(1, length)[0]);
    figures[`a send of ${length / 1000} kB`] = inTrips(large);
    figures[`a small send beside ${length / 1000} kB`] = inTrips(small);
  }
  return figures;
}

const WORK = {
  sends: ['Sends', sends],
  catchup: ['Reconnect', catchUps],
  large: ['Large sends', behindLarge],
};
const WORKERS = { route: 'route-worker', socket: 'worker' };

export const ROUTE_SCENARIOS = Object.fromEntries(
  Object.entries(WORK).flatMap(([name, [title, run]]) =>
    Object.entries(WORKERS).map(([carrier, worker]) => [
      `${carrier}-${name}`,
      [`${title}, by ${carrier}`, (visit: Visit) => run(visit, worker)],
    ]),
  ),
);
