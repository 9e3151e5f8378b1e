/** What is on screen, and a new send, never wait behind bulk work. `npm run bench -- link` has the round trips. */
import { randomBytes } from 'node:crypto';
import { expect, onTestFinished } from 'vitest';
import { expectEverywhere, test } from '../support/fixtures.ts';
import { pass } from '../support/frame-proxy.ts';
import { numbered, send, states, texts, until, World } from '../support/world.ts';

async function goOffline(world, tab) {
  world.link.offline();
  await until(tab, () => client.status.connection === 'offline');
  world.wire.sent.length = 0;
  Object.assign(world.link.bytes, { up: 0, down: 0 });
}

async function goOnline(world, tab) {
  world.link.online();
  await tab.evaluate(() => dispatchEvent(new Event('online')));
}

/** With no frame proxy, so that the real parts, acks and compression cross the link. */
async function directWorld(browser) {
  const world = await World.start(browser, { direct: true });
  onTestFinished(() => world.close());
  return world;
}

const noise = (length) => randomBytes(length).toString('base64').slice(0, length);
const countUpdates = () => app.events.reduce((sum, { updates = [] }) => sum + updates.length, 0);

test('a waiting send and the missed messages of the open chat arrive with no welcome', async ({ world }) => {
  const tab = await world.online();
  await goOffline(world, tab);
  await world.server.post('general', 'bob', 2);
  await send(tab, 'mine');
  world.wire.down = (frame, forward) => frame.t !== 'welcome' && forward(frame);
  await goOnline(world, tab);
  await expectEverywhere(world, [tab], ['post 1', 'post 2', 'mine']);
  expect(world.wire.frames('hello')).toHaveLength(1);
});

test('a send that rides in a refused hello is not run, and not in doubt', async ({ world }) => {
  const tab = await world.online();
  await goOffline(world, tab);
  const [key] = await send(tab, 'mine');
  world.wire.up = (frame, forward) => forward(frame.t === 'hello' ? { ...frame, token: 'bob' } : frame);
  await goOnline(world, tab);
  await until(tab, () => client.status.connection === 'unauthorized');
  world.link.offline();
  expect(world.wire.frames('hello')[0].frames.map(({ t }) => t)).toContain('send');
  await until(tab, () => client.status.connection === 'offline' && !client.outbox.entries[0].doubt);

  await tab.evaluate((key) => chat.cancel(key), key);
  expect(await states(tab)).toEqual([]);
  expect(await world.server.outcomes()).toEqual([]);
});

test('a plain server gets what rode in the hello after its welcome, once', async ({ world }) => {
  const tab = await world.online();
  await goOffline(world, tab);
  world.wire.isPlain = true;
  await world.server.post('general', 'bob', 1);
  await send(tab, 'mine');
  await goOnline(world, tab);
  await expectEverywhere(world, [tab], ['post 1', 'mine']);
  expect(world.wire.attempts).toHaveLength(1);
  expect(world.wire.sent.filter(({ t }) => t === 'differences' || t === 'ack')).toEqual([]);
});

test('the newest messages show while a long catch-up lasts, and a subscriber still gets all in order', async ({
  world,
}) => {
  const tab = await world.online();
  await goOffline(world, tab);
  await world.server.post('general', 'bob', 3000);
  const held = [];
  world.wire.down = (frame, forward) => {
    const isBulk = frame.t === 'differences' || frame.t === 'pong' || (frame.t === 'answer' && !frame.value);
    return isBulk ? held.push(() => forward(frame)) : forward(frame);
  };
  await goOnline(world, tab);
  await expect.poll(() => texts(tab)).toEqual(numbered('post ', 3000).slice(-50));
  expect(world.wire.frames('hello')[0].frames.map(({ t }) => t)).toEqual(['query', 'differences']);
  expect(await tab.evaluate(countUpdates)).toBe(0);

  world.wire.down = pass;
  for (const forward of held) forward();
  await expectEverywhere(world, [tab], numbered('post ', 3000));
  const seen = await tab.evaluate(() =>
    app.events.flatMap(({ updates = [] }) => updates.map(({ data }) => data.message.body.text)),
  );
  expect(seen).toEqual(numbered('post ', 3000));
});

test('in many channels, a first open and a quiet reconnect cost few bytes, and any chat opens whole', async ({
  browser,
}) => {
  const world = await directWorld(browser);
  const channels = numbered('c', 200);
  await world.server.join(channels, 'ann');
  for (const id of channels)
    await world.server.post(
      id,
      'bob',
      Array.from({ length: 30 }, () => ({ text: noise(50) })),
    );
  const tab = await world.online();
  await until(tab, () => app.events.filter(({ reason }) => reason === 'first').length === 203);
  expect(world.link.bytes.down).toBeLessThan(200 * 1000);
  await until(tab, () => client.chat('c7').messages.length === 30);

  await goOffline(world, tab);
  await goOnline(world, tab);
  await until(tab, () => client.status.connection === 'online');
  expect(world.link.bytes.up + world.link.bytes.down).toBeLessThan(3000);
});

test('on a slow link, a small send overtakes a large one of another lane, but not of its own', async ({
  browser,
}) => {
  const world = await directWorld(browser);
  const tab = await world.online();
  world.link.bytesPerSecond = 50_000;
  const large = noise(900_000);
  await send(tab, large, 'behind');
  expect(await tab.evaluate(() => client.send('other', { type: 'echo' }).settled)).toBe('sent');
  expect(world.link.bytes.up).toBeLessThan(500_000);
  expect(await world.server.texts()).toEqual([]);

  world.link.bytesPerSecond = Infinity;
  await expectEverywhere(world, [tab], [large, 'behind']);
  expect(world.link.accepted).toBe(1);
});

test('on a slow link, a send is confirmed ahead of a large push, which is fetched once', async ({
  browser,
}) => {
  const world = await directWorld(browser);
  const tab = await world.online();
  world.link.bytesPerSecond = 100_000;
  const large = noise(900_000);
  await world.server.post('general', 'bob', [{ text: large }]);
  expect(await tab.evaluate(() => chat.send({ text: 'mine' }).settled)).toBe('sent');
  await until(tab, () => Date.now() - client.outbox.entries[0].shownAt > 1500);
  expect(await texts(tab)).toEqual(['mine']);

  world.link.bytesPerSecond = Infinity;
  await expectEverywhere(world, [tab], [large, 'mine']);
  await until(tab, () => client.outbox.entries.length === 0);
  expect(world.link.bytes.down).toBeLessThan(1_000_000);
});

test('a backlog that was rushed onto a slow link gives way to a send', async ({ browser }) => {
  const world = await directWorld(browser);
  const tab = await world.online();
  await goOffline(world, tab);
  await world.server.post(
    'general',
    'bob',
    Array.from({ length: 5000 }, () => ({ text: noise(600) })),
  );
  world.link.bytesPerSecond = 50_000;
  await goOnline(world, tab);
  await until(tab, () => client.status.connection === 'online' || chat.messages.length > 0);
  expect(await tab.evaluate(() => chat.send({ text: 'mine' }).settled)).toBe('sent');
  expect(await tab.evaluate(countUpdates)).toBeLessThan(2500);

  world.link.bytesPerSecond = Infinity;
  await until(tab, () => chat.messages.length === 5001 && client.outbox.entries.length === 0);
});

test("a large file's save holds up its own lane alone, survives a restart, and leaves nothing behind", async ({
  world,
}) => {
  const tab = await world.online();
  await goOffline(world, tab);
  const order = await tab.evaluate(async () => {
    const saved = [];
    const files = [new File([new Uint8Array(30e6).fill(7)], 'film.mp4')];
    const handles = {
      film: chat.send({ text: 'film' }, { files }),
      behind: chat.send({ text: 'behind' }),
      beside: client.send('other', { type: 'echo' }),
    };
    await Promise.all(
      Object.entries(handles).map(([name, handle]) => handle.saved.then(() => saved.push(name))),
    );
    return saved;
  });
  expect(order).toEqual(['beside', 'film', 'behind']);

  await world.killWorker();
  await tab.reload();
  world.link.online();
  await expectEverywhere(world, [tab], ['film', 'behind']);
  const [{ files }] = await world.server.messages();
  const stored = await (await fetch(`${world.server.url}/media/${files[0].media}`)).bytes();
  expect(Buffer.alloc(30e6, 7).equals(stored)).toBe(true);
  const countLarge = () =>
    new Promise((resolve) => {
      indexedDB.open('tabpost-files:ann').onsuccess = ({ target: { result: database } }) => {
        database.transaction('files').objectStore('files').count().onsuccess = ({ target }) =>
          resolve(target.result);
      };
    });
  await expect.poll(() => tab.evaluate(countLarge)).toBe(0);
});
