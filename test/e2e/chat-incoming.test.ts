import { expect } from 'vitest';
import { goOffline, goOnline, hiddenAndFront, openTab, seen, test, WORKERS } from '../support/real-tabs.ts';
import { numbered } from '../support/world.ts';

function listen(page) {
  return page.evaluate(() => {
    globalThis.heard = [];
    globalThis.stop = app.onIncoming(client, ({ message, live, watched }) =>
      heard.push([message.body.text, live ? 'live' : 'backlog', watched ? 'watched' : []].flat().join(' ')),
    );
    return client.outbox.list();
  });
}
const heardIn = (page) => seen(page, () => heard);
const post = (world, ...texts) =>
  world.server.post(
    'general',
    'bob',
    texts.map((text) => ({ text })),
  );

test.for(WORKERS)(
  'with %s, a message is announced once, in the focused tab',
  async ([, query], { world }) => {
    await world.server.join('general', 'ann');
    await post(world, 'history');
    const [first, second] = await hiddenAndFront(world, query);
    for (const tab of [first, second]) await listen(tab);
    await first.evaluate(() => void app.watchChat(client, 'general'));
    await second.evaluate(() => chat.send({ text: 'own' }).settled);
    await post(world, 'a');
    await heardIn(second).toEqual(['a live']);

    await first.bringToFront();
    await seen(second, () => app.isWatched(client, 'general')).toBe(true);
    await seen(first, () => document.hasFocus()).toBe(true);
    await post(world, 'b');
    await heardIn(first).toEqual(['b live watched']);

    await goOffline(world, first);
    await post(world, 'c');
    await goOnline(world, first);
    await post(world, 'd');
    await heardIn(first).toEqual(['b live watched', 'c backlog watched', 'd live watched']);
    await first.close();
    await seen(second, () => app.isWatched(client, 'general')).toBe(false);
    await second.evaluate(() => client.query('chats.list'));
    await post(world, 'e');
    await heardIn(second).toEqual(['a live', 'e live']);
  },
);

test('with every listener hidden and one frozen, each message is still announced once', async ({ world }) => {
  const tabs = [await openTab(world), await openTab(world), await openTab(world)];
  for (const tab of tabs) await listen(tab);
  const [frozen, ...awake] = tabs.toReversed();
  await world.open('manual');
  const session = await frozen.createCDPSession();
  await session.send('Page.setWebLifecycleState', { state: 'frozen' });
  const texts = numbered('m', 30);
  for (const text of texts) await post(world, text);
  const heardBy = async (pages) =>
    (await Promise.all(pages.map((page) => page.evaluate(() => heard)))).flat().sort();
  const expected = texts.map((text) => `${text} live`).sort();
  await expect.poll(() => heardBy(awake)).toEqual(expected);

  await session.send('Page.setWebLifecycleState', { state: 'active' });
  await seen(frozen, () => chat.messages.length).toBe(30);
  await frozen.evaluate(() => client.outbox.list());
  expect(await heardBy(tabs)).toEqual(expected);
});
