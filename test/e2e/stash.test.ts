import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { expectEverywhere, test } from '../support/fixtures.ts';
import { send, states, until } from '../support/world.ts';

/** What a tab of release 0.1.0 left in localStorage. */
const released = JSON.parse(readFileSync(new URL('../fixtures/stash-0.1.0.json', import.meta.url), 'utf8'));
const keyOf = (tab) => `tabpost:"ann":${tab}:1`;
const storedKeys = (tab) => tab.evaluate(() => Object.keys(localStorage).sort());

async function openWith(world, stored) {
  const tab = await world.open('manual');
  await tab.evaluate((stored) => {
    Object.assign(localStorage, stored);
    app.start();
  }, stored);
  return tab;
}

test('a stash of release 0.1.0 opens whole', async ({ world }) => {
  const tab = await openWith(world, released);
  await expect.poll(() => states(tab)).toEqual(['edited:sent', 'reply:sent', 'with a file:failed']);
  expect(await world.server.texts()).toEqual(['edited', 'reply']);
  expect(await tab.evaluate(() => chat.messages[1].replyTo === chat.messages[0].id)).toBe(true);
  expect(await tab.evaluate(() => app.errors)).toEqual([]);
  expect(await storedKeys(tab)).toEqual([]);
});

test('stashes that cannot be read are reported and kept, and everything else is sent', async ({ world }) => {
  const stash = (tab, commands, more) => JSON.stringify({ tab, order: 1, commands, ...more });
  const payload = { type: 'chat.send', chat: 'general', body: { text: 'stashed' } };
  const draft = { randomId: '00000000000000aa', lane: 'general', payload, size: 60, shownAt: 1 };
  const damaged = {
    [keyOf('cut')]: '{"tab":"cut","order":1,"comm',
    [keyOf('list')]: '[1,2]',
    [keyOf('nameless')]: stash(undefined, []),
    [keyOf('null')]: stash('null', [null]),
    [keyOf('other')]: stash('other', [{ t: 'send', n: 1, entry: draft }]),
  };
  const tab = await openWith(world, {
    ...damaged,
    [keyOf('newer')]: stash('newer', 'in a new form', { version: 2 }),
    [keyOf('good')]: stash('good', [{ t: 'send', n: 1, draft }], { order: 2 }),
  });
  await send(tab, 'own');
  await expect.poll(() => states(tab)).toEqual(['stashed:sent', 'own:sent']);
  const errors = await tab.evaluate(() => app.errors.splice(0));
  for (const key of [...Object.keys(damaged), keyOf('newer')]) {
    expect(errors.filter((message) => message.includes(key))).toHaveLength(1);
  }
  for (const [key, json] of Object.entries(damaged)) {
    expect(await tab.evaluate((key) => localStorage[`unreadable:${key}`], key)).toBe(json);
  }
  await expectEverywhere(world, [tab], ['stashed', 'own']);
  expect(world.wire.frames('hello').at(-1).epoch).toBe(1);

  await tab.evaluate(() => client.signOut({ discard: true }));
  await until(tab, () => client.status.connection === 'closed');
  expect(await storedKeys(tab)).toEqual([keyOf('newer')]);
});
