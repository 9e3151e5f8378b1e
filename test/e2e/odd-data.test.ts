/** One odd update or operation harms only itself. */
import { expect } from 'vitest';
import { expectEverywhere, test } from '../support/fixtures.ts';
import { send, states, until } from '../support/world.ts';

test('a message with malformed reactions is reported, and subscribers get every update in order', async ({
  world,
}) => {
  const tab = await world.online();
  const message = { id: 'odd', position: 1, from: 'bob', sentAt: 0, body: { text: 'odd' }, reactions: {} };
  await world.server.publish({ channel: 'general' }, [
    { type: 'chat.message', chat: 'general', message },
    { type: 'chat.react', chat: 'general', id: 'odd', user: 'bob', emoji: '+', on: true },
    { type: 'chat.message', chat: 'general', message: null },
    { type: 'last' },
  ]);
  await until(tab, () => app.events.at(-1).updates?.at(-1).data.type === 'last' && app.errors.length > 0);
  const numbers = await tab.evaluate(() =>
    app.events.flatMap(({ updates = [] }) => updates.map(({ pts }) => pts)),
  );
  expect(numbers.map((pts) => pts - numbers[0])).toEqual([0, 1, 2, 3]);
  expect(await tab.evaluate(() => app.errors[0])).toContain('malformed reactions');
  expect(await tab.evaluate(() => chat.send({ text: 'next' }).settled)).toBe('sent');
});

test("an app's own operation on a message doesn't hide it", async ({ world }) => {
  const tab = await world.online();
  await send(tab, 'pinned');
  await expectEverywhere(world, [tab], ['pinned']);
  world.link.offline();
  await tab.evaluate(
    () => client.send('general', { type: 'chat.pin', chat: 'general', id: chat.messages[0].id }).saved,
  );
  expect(await states(tab)).toEqual(['pinned:sent']);
});

test('a reaction to a message that is deleted meanwhile, and a refused read mark, end by themselves', async ({
  world,
}) => {
  const [tab, device] = [await world.online(), await world.otherDevice()];
  await send(device, 'doomed');
  await expectEverywhere(world, [tab, device], ['doomed']);
  world.link.offline();
  await tab.evaluate(() => {
    const read = client.send('chat.read', { type: 'chat.read', chat: 'not-mine', position: 1 });
    globalThis.ends = Promise.all(
      [read, chat.react(chat.messages[0].key, '+')].map(({ settled }) => settled),
    );
  });
  await device.evaluate(() => chat.delete(chat.messages[0].key).settled);
  world.link.online();
  expect(await tab.evaluate(() => ends)).toEqual(['failed', 'failed']);
  await until(tab, () => client.status.waiting === 0 && client.outbox.entries.length === 0);
});

test('a parent needs an object to go into, and an id to give', async ({ world }) => {
  const tab = await world.online();
  const [thrown, settled] = await tab.evaluate(async () => {
    const parent = { randomId: client.send('a', { type: 'echo' }).key, field: 'about' };
    const child = client.send('a', { type: 'echo' }, { parent });
    await child.settled;
    try {
      client.send('a', 'hey', { parent });
    } catch ({ code }) {
      return [code, child.error.code];
    }
  });
  expect([thrown, settled]).toEqual(['invalid-payload', 'no-parent-id']);
  expect(world.wire.attempts).toHaveLength(1);
});
