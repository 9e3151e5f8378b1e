import { expect } from 'vitest';
import { expectEverywhere, test } from '../support/fixtures.ts';
import { send, until, World } from '../support/world.ts';

// These spend their time waiting for deadlines, so they wait together.

async function directWorld(browser, onTestFinished) {
  const world = await World.start(browser, { direct: true });
  onTestFinished(() => world.close());
  return world;
}

test.concurrent('a link that drops bytes without closing is replaced', async ({
  browser,
  onTestFinished,
}) => {
  const world = await directWorld(browser, onTestFinished);
  const tab = await world.online();
  await tab.evaluate(() => void client.onStatus(({ error }) => (globalThis.cause ??= error?.code)));
  world.link.silence();
  await send(tab, 'through');

  await expectEverywhere(world, [tab], ['through']);
  expect(await tab.evaluate(() => cause)).toBe('timeout');
  expect(world.link.accepted).toBe(2);
  expect(await world.server.sockets()).toBe(1);
});

test.concurrent('a slow link carrying a large frame up is not mistaken for a dead one', async ({
  browser,
  onTestFinished,
}) => {
  const world = await directWorld(browser, onTestFinished);
  const tab = await world.online();
  world.link.bytesPerSecond = 20_000;
  await tab.evaluate(
    () =>
      void client
        .send('lane', { type: 'chat.send', chat: 'not-mine', body: 'x'.repeat(180_000) })
        .settled.then((state) => (globalThis.state = state)),
  );
  await until(tab, () => globalThis.state === 'failed');
  expect(world.link.accepted).toBe(1);
});

test.concurrent('a slow link carrying a large frame down is not mistaken for a dead one', async ({
  browser,
  onTestFinished,
}) => {
  const world = await directWorld(browser, onTestFinished);
  const tab = await world.online();
  const text = '😀'.repeat(45_000);
  world.link.bytesPerSecond = 20_000;
  await world.server.post('general', 'ann', [{ text }]);
  await send(tab, 'behind it');
  await expectEverywhere(world, [tab], [text, 'behind it']);
  expect(world.link.accepted).toBe(1);
});

test.for(['online', 'focus'])("a tab's %s event ends the backoff", async (event, { world }) => {
  // A backoff so long that only the event can explain a second connection.
  world.site.script = (_, code) =>
    code.replaceAll(
      /firstMs: (300|1e3), growth: ([\d.]+), maxMs: 3e4/g,
      'firstMs: 1e6, growth: 1, maxMs: 1e6',
    );
  const tab = await world.online();
  world.link.cut();
  await until(tab, () => client.status.connection === 'offline');
  await send(tab, 'waiting');
  await until(tab, () => chat.messages[0].state === 'pending');
  expect(world.link.accepted).toBe(1);

  await tab.evaluate((event) => dispatchEvent(new Event(event)), event);
  await expectEverywhere(world, [tab], ['waiting']);
});
