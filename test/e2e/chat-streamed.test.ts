import { expect } from 'vitest';
import {
  goOffline,
  goOnline,
  hiddenAndFront,
  openTab,
  seen,
  test,
  WORKERS,
  whenLoaded,
} from '../support/real-tabs.ts';

/** Shows the last message as an app would, and records each text that it has shown. */
function show(page) {
  return page.evaluate(() => {
    globalThis.shown = [];
    let stop;
    const follow = () => {
      const message = chat.messages.at(-1);
      if (!message) return;
      const store = app.streamedText(client, chat.id, message);
      stop?.();
      stop = store.subscribe(() => shown.push(store.text));
      shown.push(store.text);
    };
    chat.subscribe(follow);
    follow();
  });
}
const lastShown = (page) => seen(page, () => `${shown.at(-1)} (${chat.messages.at(-1)?.progress})`);

async function expectOnlyGrowth(page) {
  const shown = await page.evaluate(() => globalThis.shown);
  expect(shown.filter((text, index) => !text.startsWith(shown[index - 1] ?? ''))).toEqual([]);
}

test.for(WORKERS)(
  'with %s, text grows in every tab, across a reload, an outage and a stop',
  async ([, query], { world }) => {
    const { server } = world;
    const tabs = await hiddenAndFront(world, query);
    const [hidden, front] = tabs;
    for (const tab of tabs) await show(tab);
    const id = await server.stream();
    await server.write(id, ['One, ']);
    for (const tab of tabs) await lastShown(tab).toBe('One,  (streaming)');

    await front.reload();
    await whenLoaded(front);
    await show(front);
    await lastShown(front).toBe('One,  (streaming)');
    await goOffline(world, front);
    await server.write(id, ['two while it was offline, ']);
    await goOnline(world, front);
    await server.write(id, ['three.']);
    const text = 'One, two while it was offline, three.';
    for (const tab of tabs) await lastShown(tab).toBe(`${text} (streaming)`);

    await hidden.evaluate(() => chat.stop(chat.messages[0].key).settled);
    for (const tab of tabs) {
      await lastShown(tab).toBe(`${text} (stopped)`);
      await expectOnlyGrowth(tab);
    }
  },
);

test('lost, doubled and swapped signals leave no hole, and a dead server leaves it broken', async ({
  world,
}) => {
  const { server, wire } = world;
  const tab = await openTab(world);
  await show(tab);
  let count = 0;
  let held;
  wire.down = (frame, forward) => {
    if (frame.t !== 'signal') return forward(frame);
    if (++count % 3 === 0) held = frame;
    else if (count % 4 !== 0) for (const each of [frame, held ?? frame]) forward(each);
  };
  const pieces = Array.from({ length: 20 }, (_, index) => `This is piece ${index}, 😀. `).concat(
    'long '.repeat(3000),
  );
  const id = await server.stream();
  await server.write(id, pieces, 40);
  await lastShown(tab).toBe(`${pieces.join('')} (streaming)`);

  await server.restart();
  await lastShown(tab).toBe(`${pieces.join('')} (broken)`);
  await expectOnlyGrowth(tab);
});

test('a reply of 7 kB in 1,800 pieces costs under 100 kB live, under 15 kB late, and one row', async ({
  world,
}) => {
  const { server, link } = world;
  const tab = await openTab(world);
  await show(tab);
  const pieces = Array.from({ length: 1800 }, (_, index) => `${(index * 7919).toString(36).slice(-3)} `);
  async function bytesOf(work) {
    const before = link.bytes.down + link.bytes.up;
    await work(await server.stream());
    await lastShown(tab).toBe(`${pieces.join('')} (finished)`);
    return link.bytes.down + link.bytes.up - before;
  }
  const live = await bytesOf(async (id) => {
    await server.write(id, pieces, 1);
    await server.finish(id);
  });
  await goOffline(world, tab);
  const late = await bytesOf(async (id) => {
    await server.write(id, pieces);
    await server.finish(id);
    await expect.poll(async () => (await server.messages()).at(-1).progress).toBe('finished');
    await goOnline(world, tab);
    await seen(tab, () => chat.messages.length).toBe(2);
  });
  expect(live).toBeLessThan(100_000);
  expect(late).toBeLessThan(15_000);
  const rows = 'SELECT 1 FROM tabpost_messages UNION ALL SELECT 1 FROM tabpost_streamed_text';
  expect(await server.sql(rows)).toHaveLength(2);
});
