/** What several scenarios do. Functions passed to `evaluate` run in the page of app/page.ts. */
import { assertSameTexts } from '../harness/texts.ts';
import type { Visit } from '../harness/visit.ts';

/** How many times a single action is timed, for its median. */
export const REPEATS = 21;

export async function openChat(visit: Visit, options = {}) {
  const tab = await visit.openTab();
  await tab.evaluate(
    async (options) => {
      app.connect(options);
      await app.untilStatus(({ connection }) => connection === 'online');
      await chat.loadOlder();
    },
    { account: visit.account, chat: visit.chat, ...options },
  );
  return tab;
}

export async function joinChannels(visit: Visit, count: number) {
  const ids = Array.from({ length: count }, (_, i) => (i === 0 ? visit.chat : `${visit.chat}-${i}`));
  await visit.server.join(visit.account, ids);
  return ids;
}

export async function goOffline(visit: Visit, tab) {
  await visit.setReachable(false);
  await tab.evaluate(() => app.untilStatus(({ connection }) => connection === 'offline'));
}

/** Replaces `tab` with one that has not connected yet, with no worker running and no server in reach. */
export async function restartOffline(visit: Visit, tab) {
  await visit.setReachable(false);
  const fresh = await visit.openTab();
  await tab.close();
  // The worker holds Web Locks for as long as it lives.
  await fresh.waitForFunction(async () => (await navigator.locks.query()).held.length === 0, { polling: 20 });
  return fresh;
}

/** From `connect()` until the chat shows `lastText`. */
export function timeOpening(visit: Visit, tab, lastText: string) {
  const open = (options, text) =>
    app.time(() => {
      app.connect(options);
      return app.untilShown(text);
    });
  return tab.evaluate(open, { account: visit.account, chat: visit.chat }, lastText);
}

export function timeCatchUp(tab, lastText: string) {
  const catchUp = (text) =>
    app.time(async () => {
      app.networkIsBack();
      await app.untilShown(text);
      await app.untilStatus(({ catchUp }) => !catchUp);
    });
  return tab.evaluate(catchUp, lastText);
}

export function timeBurst(tab, texts: string[]) {
  return tab.evaluate(
    (texts) => app.time(() => app.allSettle(texts.map((text) => chat.send({ text })))),
    texts,
  );
}

export function timeEachSend(tab, texts: string[]) {
  return tab.evaluate((texts) => app.timeEach(texts, (text) => app.allSettle([chat.send({ text })])), texts);
}

export async function assertShows(tab, texts: string[]) {
  const newest = (count) => chat.messages.slice(-count).map(({ body }) => body.text);
  assertSameTexts('The page', await tab.evaluate(newest, texts.length), texts);
}
