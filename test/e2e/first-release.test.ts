import { expect } from 'vitest';
import stores from '../fixtures/database-0.1.0.json' with { type: 'json' };
import { test } from '../support/fixtures.ts';
import { states, until } from '../support/world.ts';

/** The fixture is every record that release 0.1.0 wrote in Chromium, with a file as its text. */
function restore(stores) {
  const request = indexedDB.open('tabpost:ann', 1);
  request.onupgradeneeded = () => {
    for (const [name, records] of Object.entries(stores)) {
      const store = request.result.createObjectStore(name);
      for (const [key, value] of records) store.put(name === 'blobs' ? new Blob([value]) : value, key);
    }
  };
  return new Promise((resolve) => (request.onsuccess = () => resolve(request.result.close())));
}

test('a database of release 0.1.0 opens whole with no connection, and its outbox is then sent', async ({
  world,
}) => {
  world.link.offline();
  const tab = await world.open('manual');
  await tab.evaluate(restore, stores);
  await tab.evaluate(() => app.start());
  const expectWhole = async () => {
    await until(tab, () => chat.loaded && client.chat('random').loaded);
    const shown = await states(tab);
    expect(shown.slice(0, 260)).toEqual(Array.from({ length: 260 }, (_, i) => `post ${i + 1}:sent`));
    expect(shown.slice(260)).toEqual([
      'after the checkpoint:sent',
      'confirmed:sent',
      'refused:failed',
      'attempted, then edited:pending',
      'with a file:pending',
      'waiting:pending',
    ]);
    expect(await tab.evaluate(() => client.chat('random').messages.length)).toBe(3);
    expect(await tab.evaluate(() => client.outbox.entries.filter(({ doubt }) => doubt).length)).toBe(1);
  };
  await expectWhole();
  await world.killWorker();
  await tab.goto(world.site.url);
  await expectWhole();

  world.link.online();
  await until(tab, () => client.status.waiting === 1);
  expect(await world.server.texts()).toEqual(['attempted, then edited', 'with a file', 'waiting']);
  const [, { files }] = await world.server.messages();
  expect(await (await fetch(`${world.server.url}/media/${files[0].media}`)).text()).toBe('its bytes');
  expect(await tab.evaluate(() => app.errors)).toEqual([]);
});
