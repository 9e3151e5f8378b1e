import { expect } from 'vitest';
import { expectEverywhere, test } from '../support/fixtures.ts';
import { seededRandom, shuffled } from '../support/random.ts';
import { numbered, send, sent, states, texts, until } from '../support/world.ts';

test('five tabs use one socket and show the same list', async ({ world }) => {
  const tabs = await world.tabs(5);
  await Promise.all(tabs.map((tab, i) => send(tab, ...numbered(`tab${i}-`, 10))));

  await expect.poll(async () => (await world.server.texts()).length).toBe(50);
  const list = await world.server.texts();
  await expectEverywhere(world, tabs, list);
  for (const i of tabs.keys()) {
    expect(list.filter((text) => text.startsWith(`tab${i}`))).toEqual(numbered(`tab${i}-`, 10));
  }
  expect(world.link.accepted).toBe(1);
});

test('a message shows synchronously, keeps its key, and leaves nothing behind', async ({ world }) => {
  const tab = await world.online();
  const seen = await tab.evaluate(async () => {
    const handle = chat.send({ text: 'hi' });
    const [shown] = chat.messages;
    const lists = [];
    chat.subscribe(() => lists.push(chat.messages.map(({ key }) => key)));
    return { shown, key: handle.key, settled: await handle.settled, result: handle.result, lists };
  });
  expect(seen.shown).toMatchObject({ key: seen.key, id: 1e9, state: 'sending', body: { text: 'hi' } });
  expect(seen.key).toMatch(/^[0-9a-f]{16}$/);
  expect(seen.settled).toBe('sent');
  expect(new Set(seen.lists.map(String))).toEqual(new Set([seen.key]));

  await until(tab, () => chat.messages[0].position !== undefined);
  expect(await tab.evaluate(() => client.outbox.list())).toEqual([]);
  await tab.reload();
  await until(tab, () => chat.loaded);
  expect(await tab.evaluate(() => chat.messages)).toMatchObject([{ key: seen.key, id: seen.result.id }]);
});

test("another tab's unconfirmed send is in the list, and outlives that tab", async ({ world }) => {
  const [sender, other] = await world.tabs(2);
  world.link.offline();
  await send(sender, 'mine');
  expect(await other.evaluate(async () => (await client.outbox.list()).length)).toBe(1);
  expect(await texts(other)).toEqual(['mine']);

  await sender.close();
  await until(other, () => chat.messages[0]?.restored);
  expect(await states(other)).toEqual(['mine:pending']);
  world.link.online();
  await expectEverywhere(world, [other], ['mine']);
});

test('200 sends made offline survive an immediate reload and a browser restart', async ({ world }) => {
  const all = numbered('m', 200);
  const tab = await world.online();
  world.link.offline();
  await Promise.all([
    tab.waitForEvent('load'),
    tab.evaluate((all) => {
      for (const text of all) chat.send({ text });
      location.reload();
    }, all),
  ]);
  await expect.poll(() => texts(tab)).toEqual(all);

  await world.browser.restart();
  const reopened = await world.open();
  await expect.poll(() => texts(reopened)).toEqual(all);
  expect(await world.server.texts()).toEqual([]);
  world.link.online();
  await expectEverywhere(world, [reopened], all);
});

test('with 30% of replies lost and the server killed mid-burst, all arrive once and in order', async ({
  world,
}) => {
  const random = seededRandom(1);
  const lost = new Set();
  const keep = ({ randomId }) => !randomId || random() >= 0.3 || !lost.add(randomId);
  world.wire.down = (frame, forward) =>
    forward({ ...frame, results: frame.results?.filter(keep), updates: frame.updates?.filter(keep) });
  const all = numbered('m', 300);
  const tabs = await world.tabs(2);
  const sending = tabs[0].evaluate(async (all) => {
    for (const text of all) await chat.send({ text }).saved;
  }, all);

  await expect.poll(async () => (await world.server.texts()).length, { interval: 2 }).toBeGreaterThan(50);
  await world.server.restart();
  await sending;
  await expectEverywhere(world, tabs, all);
  expect(lost.size).toBeGreaterThan(30);
  expect(world.link.accepted).toBeGreaterThan(1);
});

test("with updates dropped, repeated and shuffled, every tab ends with the server's list", async ({
  world,
}) => {
  const random = seededRandom(2);
  const tabs = await world.tabs(3);
  world.wire.down = (frame, forward) => {
    if (frame.t !== 'updates') return forward(frame);
    for (const update of shuffled(frame.updates, random)) {
      const copies = update.data.message?.body.text === 'last' ? 1 : Math.floor(random() * 3);
      for (let i = 0; i < copies; i++)
        setTimeout(forward, random() * 100, { t: 'updates', updates: [update] });
    }
  };
  for (let round = 0; round < 10; round++) {
    await world.server.post(
      'general',
      'ann',
      numbered(`r${round}-`, 10).map((text) => ({ text })),
    );
  }
  await world.server.post('general', 'ann', [{ text: 'last' }]);

  await expectEverywhere(world, tabs, await world.server.texts());
  for (const tab of tabs) {
    const pts = await tab.evaluate(() =>
      app.events.flatMap(({ updates = [] }) =>
        updates.filter(({ data }) => data.message).map(({ pts }) => pts),
      ),
    );
    expect(pts).toEqual(Array.from({ length: 101 }, (_, i) => pts[0] + i));
  }
});

test('the pending icon never appears on a fast link, and does on a slow one', async ({ world }) => {
  const tab = await world.online();
  const statesOfOneSend = () =>
    tab.evaluate(async () => {
      const start = performance.now();
      const { key, settled } = chat.send({ text: 'hi' });
      const firstSeen = {};
      const note = () => {
        firstSeen[chat.messages.find((message) => message.key === key).state] ??= performance.now() - start;
      };
      chat.subscribe(note);
      note();
      await settled;
      await new Promise((resolve) => setTimeout(resolve, 1100 - (performance.now() - start)));
      return firstSeen;
    });

  expect(Object.keys(await statesOfOneSend())).toEqual(['sending', 'sent']);
  world.link.delayMs = 700;
  const slow = await statesOfOneSend();
  expect(Object.keys(slow)).toEqual(['sending', 'pending', 'sent']);
  expect(slow.pending).toBeGreaterThanOrEqual(995);
});

test('a tab that opens offline shows the stored messages, then continues with no hole', async ({ world }) => {
  const first = await world.online();
  await world.server.post('general', 'ann', 300);
  await until(first, () => chat.messages.length === 300);
  await send(first, 'own');
  await until(first, () => chat.messages.at(-1).position !== undefined);
  world.link.offline();
  await first.close();
  await world.server.post('general', 'ann', [{ text: 'missed' }]);

  const late = await world.open();
  await expect.poll(() => states(late)).toEqual(sent([...numbered('post ', 300), 'own']));
  world.link.online();
  await expectEverywhere(world, [late], [...numbered('post ', 300), 'own', 'missed']);
});
