import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import { enterBfcache } from '../support/bfcache.ts';
import { expectEverywhere, test } from '../support/fixtures.ts';
import { send, states, until, untilFollowing } from '../support/world.ts';

const failureOf = (tab, text) =>
  tab.evaluate(
    (text) =>
      chat.send({ text }).saved.then(
        () => 'saved',
        ({ code }) => code,
      ),
    text,
  );
const retryLast = (tab) => tab.evaluate(() => chat.retry(chat.messages.at(-1).key).settled);

async function storageCommand(world, tab, method, params) {
  const session = await world.browser.context.newCDPSession(tab);
  await session.send(method, { origin: world.site.url, ...params });
}

test('a database connection closed under the worker is opened again', async ({ world }) => {
  const tab = await world.online();
  await world.inWorker(`{
    const { transaction } = IDBDatabase.prototype;
    IDBDatabase.prototype.transaction = function (...args) {
      IDBDatabase.prototype.transaction = transaction;
      this.close();
      return this.transaction(...args);
    };
  }`);
  expect(await failureOf(tab, 'hi')).toBe('saved');
  await expectEverywhere(world, [tab], ['hi']);
  expect(world.wire.frames('hello').at(-1).epoch).toBe(2);
});

test('a full disk gives a typed error, never a false saved, and the send can be retried', async ({
  world,
}) => {
  const tab = await world.open('manual');
  await storageCommand(world, tab, 'Storage.overrideQuotaForOrigin', { quotaSize: 300_000 });
  await tab.evaluate(() => app.start());
  await send(tab, 'small');
  await expectEverywhere(world, [tab], ['small']);

  const code = await tab.evaluate(() => {
    const file = new File([new Uint8Array(2e6)], 'large.bin');
    return chat.send({ text: 'large' }, { files: [file] }).saved.catch(({ code }) => code);
  });
  expect(code).toBe('storage-full');
  expect(await states(tab)).toEqual(['small:sent', 'large:failed']);
  expect(await tab.evaluate(() => chat.send({ text: 'fits' }).settled)).toBe('sent');

  await storageCommand(world, tab, 'Storage.overrideQuotaForOrigin', {});
  expect(await retryLast(tab)).toBe('sent');
  await expectEverywhere(world, [tab], ['small', 'fits', 'large']);
});

test('when site data is cleared, a waiting text stays in its tab and can be sent', async ({ world }) => {
  const tab = await world.online();
  await send(tab, 'earlier');
  await expectEverywhere(world, [tab], ['earlier']);
  world.link.offline();
  await send(tab, 'waiting');
  await storageCommand(world, tab, 'Storage.clearDataForOrigin', { storageTypes: 'indexeddb' });

  await until(tab, () => chat.messages.at(-1)?.error?.code === 'storage-lost');
  expect(await tab.evaluate(() => app.events.at(-1).reason)).toBe('expired');
  world.link.online();
  expect(await retryLast(tab)).toBe('sent');
  await expectEverywhere(world, [tab], ['earlier', 'waiting']);
});

test("the owner gives way to a newer version's upgrade, then reports a typed error", async ({ world }) => {
  const tab = await world.online();
  await tab.evaluate(
    () =>
      new Promise((resolve) => {
        const request = indexedDB.open('tabpost:ann', 99);
        request.onsuccess = () => resolve(request.result.close());
      }),
  );
  expect(await failureOf(tab, 'kept')).toBe('storage-newer');
  expect(await states(tab)).toEqual(['kept:failed']);
  expect(await tab.evaluate(() => client.status.error.message)).toContain('Reload');
});

test('a blocked open gives a typed error, and recovers once the way is clear', async ({ world }) => {
  world.site.script = (_, code) =>
    code
      .replace('var VERSION = 1', 'var VERSION = 2')
      .replace('OPEN_DEADLINE_MS = 1e4', 'OPEN_DEADLINE_MS = 300');
  const tab = await world.open('manual');
  await tab.evaluate(
    () =>
      new Promise((resolve) => {
        const request = indexedDB.open('tabpost:ann', 1);
        request.onsuccess = () => {
          globalThis.blocker = request.result;
          resolve(app.start());
        };
      }),
  );
  expect(await failureOf(tab, 'kept')).toBe('storage-blocked');

  await tab.evaluate(() => blocker.close());
  await until(tab, () => client.status.connection === 'online');
  expect(await retryLast(tab)).toBe('sent');
  await expectEverywhere(world, [tab], ['kept']);
});

test('an edit does not change a refused send, whose commit may have landed after all', async ({ world }) => {
  const tab = await world.online();
  await world.inWorker(`globalThis.put = IDBObjectStore.prototype.put;
    IDBObjectStore.prototype.put = () => { throw new DOMException('', 'QuotaExceededError'); };`);
  expect(await failureOf(tab, 'typo')).toBe('storage-full');
  await world.inWorker('IDBObjectStore.prototype.put = put');
  await until(tab, () => client.status.connection === 'online');
  await tab.evaluate(() => {
    const { key } = chat.messages[0];
    chat.retry(key);
    chat.edit(key, { text: 'fixed' });
  });

  await expect.poll(() => world.server.texts()).toEqual(['fixed']);
  expect(world.wire.attempts.map(({ payload }) => payload.body.text)).toEqual(['typo', 'fixed']);
});

test('where IndexedDB is denied, a send fails with the cause and its text stays', async ({ world }) => {
  const deny = `IDBFactory.prototype.open = () => { throw new DOMException('Access is denied.', 'SecurityError'); };`;
  world.site.script = (_, code) => deny + code;
  const tab = await world.open();
  expect(await failureOf(tab, 'kept')).toBe('storage-unavailable');
  expect(await tab.evaluate(() => chat.messages[0])).toMatchObject({
    body: { text: 'kept' },
    error: { message: expect.stringContaining('SecurityError') },
  });
  expect(await tab.evaluate(() => app.errors)).toEqual([]);
});

test('a quota that is full when the worker starts costs the cache, and the outbox is sent', async ({
  world,
}) => {
  const tab = await world.online();
  const bulk = await tab.evaluate(async () => {
    const noise = () => crypto.getRandomValues(new Uint8Array(60_000)).toBase64();
    const texts = Array.from({ length: 20 }, noise);
    await Promise.all(texts.map((text) => chat.send({ text }).settled));
    return texts.length;
  });
  await until(tab, () => client.outbox.entries.length === 0);
  world.link.offline();
  await send(tab, 'waiting');
  await tab.goto(`${world.site.url}/blank`);
  await world.killWorker();
  await storageCommand(world, tab, 'Storage.overrideQuotaForOrigin', { quotaSize: 1_000_000 });

  world.link.online();
  await tab.goto(`${world.site.url}/?chat=other`);
  await expect.poll(async () => (await world.server.texts()).slice(bulk)).toEqual(['waiting']);
});

test('persistent storage is asked for once, and only when an entry has waited', async ({ world }) => {
  const tab = await world.online();
  await tab.evaluate(() => {
    globalThis.asked = [];
    navigator.storage.persist = async () => asked.push(chat.messages.at(-1).body.text);
  });
  await tab.evaluate(() => chat.send({ text: 'prompt' }).settled);
  world.link.offline();
  await send(tab, 'waiting');
  await until(tab, () => asked.length > 0);
  expect(await tab.evaluate(() => asked)).toEqual(['waiting']);
});

test('received data that fills the quota gives way, is downloaded once, and sends go on', async ({
  world,
}) => {
  const tab = await world.open('manual');
  await storageCommand(world, tab, 'Storage.overrideQuotaForOrigin', { quotaSize: 2_000_000 });
  await tab.evaluate(() => app.start());
  await until(tab, () => chat.status === 'ready');
  await untilFollowing(tab);
  for (let i = 0; i < 8; i++) {
    const noise = Array.from({ length: 10 }, () => ({ text: randomBytes(60_000).toString('base64') }));
    await world.server.post('general', 'bob', noise);
    expect(await tab.evaluate(() => chat.send({ text: 'mine' }).settled)).toBe('sent');
  }
  await until(tab, () => chat.messages.length === 88 && client.outbox.entries.length === 0);
  expect(world.wire.frames('hello')).toHaveLength(1);
  expect(await tab.evaluate(() => app.errors)).toEqual([]);
});

test('a tab that missed more than the feed keeps still learns that its send arrived', async ({ world }) => {
  const [tab, other] = await world.tabs(2);
  world.link.offline();
  await tab.evaluate(() => {
    const handle = chat.send({ text: 'mine' });
    handle.settled.then((state) => (globalThis.ended = state));
    return handle.saved;
  });
  const goBack = await enterBfcache(world, tab);
  world.link.online();
  await expectEverywhere(world, [other], ['mine']);
  for (let n = 1; n <= 14; n++) {
    await world.server.publish({ account: 'ann' }, Array(1000).fill({ n }));
    await until(other, (n) => app.events.at(-1).updates?.at(-1).data.n === n, n);
    // A checkpoint, at which the feed is cut, follows a pause.
    if (n === 1 || n === 14) await other.waitForTimeout(400);
  }

  const evaluate = await goBack();
  await expect.poll(() => evaluate('globalThis.ended')).toBe('sent');
  expect(await evaluate('app.events.at(-1).reason')).toBe('expired');
  await expect.poll(() => evaluate('chat.messages.map(({ state }) => state)')).toEqual(['sent']);
});
