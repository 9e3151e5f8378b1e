import 'fake-indexeddb/auto';
import { IDBFactory } from 'fake-indexeddb';
import { beforeEach, expect, test, vi } from 'vitest';
import { storedChatView } from '../../src/chat/stored-view.ts';
import { Outbox } from '../../src/core/outbox.ts';
import { Database } from '../../src/storage/database.ts';
import { FeedStore } from '../../src/storage/feed-store.ts';
import { OutboxStore } from '../../src/storage/outbox-store.ts';
import { SavedCommands } from '../../src/storage/saved-commands.ts';

beforeEach(() => {
  globalThis.indexedDB = new IDBFactory();
});

const open = (account = 'ann') => Database.open(account, new AbortController().signal, () => undefined);

async function commit(database, write) {
  const writes = [];
  await write(writes);
  await database.commit(writes);
  return writes;
}

const posted = (position, chat = 'a', body = 'hi') => ({
  stream: `channel:${chat}`,
  pts: position,
  data: { type: 'chat.message', chat, message: { id: position, position, from: 'ann', sentAt: 0, body } },
});
const posts = (from, count, ...rest) => Array.from({ length: count }, (_, i) => posted(from + i, ...rest));

const loadFeed = (database, report = () => {}) =>
  FeedStore.load(database, [storedChatView()], { account: 'ann', isInOutbox: () => false, report });

async function readRecord(feed, key) {
  await feed.fold();
  return feed.views.get('chat').read(key);
}
const readChat = async (feed, key) => (await readRecord(feed, key)).state;

async function appendAndRest(database, feed, items) {
  await commit(database, (writes) => feed.append(items, writes, 0));
  await commit(database, (writes) => feed.append([], writes, feed.checkpointAt));
}

test('a former owner cannot write', async () => {
  const former = await open();
  const owner = await open();
  expect([owner.device, owner.epoch]).toEqual([former.device, former.epoch + 1]);
  await expect(former.commit([['cursors', 's', 1]])).rejects.toMatchObject({ code: 'fenced' });
  expect(await owner.getAll('cursors')).toEqual([]);
});

test('a write that throws takes the rest of its transaction with it', async () => {
  const database = await open();
  await expect(
    database.commit([
      ['cursors', 's', 1],
      ['feed', 1, () => 1],
    ]),
  ).rejects.toMatchObject({ code: 'storage-unavailable' });
  expect(await database.getAll('cursors')).toEqual([]);
});

test('accounts have separate databases', async () => {
  await (await open('ann')).commit([['cursors', 's', 1]]);
  expect(await (await open('bob')).getAll('cursors')).toEqual([]);
});

test('a burst is stored in bounded chunks, one change rewrites one, and empty ones are deleted', async () => {
  const database = await open();
  const store = new OutboxStore();
  const outbox = new Outbox([], {}, 0);
  const save = () => commit(database, (writes) => store.write(outbox.takeChanges(), writes));
  for (let i = 0; i < 1000; i++)
    outbox.add({ randomId: `${i}`, lane: 'a', payload: i, size: 100, shownAt: 0 }, 'tab', 0);
  expect(await save()).toHaveLength(6);
  outbox.discard(outbox.entries.get('500'));
  expect(await save()).toHaveLength(1);
  expect(await new OutboxStore().load(database)).toEqual([...outbox.entries.values()]);

  for (const entry of outbox.entries.values()) outbox.discard(entry);
  await save();
  expect(await database.getAll('outbox')).toEqual([]);
});

test("a removed entry's files go with it", async () => {
  const database = await open();
  const outbox = new Outbox([], {}, 0);
  await database.commit([['blobs', 'id:0', new Blob(['bytes'])]]);
  outbox.discard(outbox.add({ randomId: 'id', lane: 'a', payload: 0, size: 1, files: [{}] }, 'tab', 0));
  await commit(database, (writes) => new OutboxStore().write(outbox.takeChanges(), writes));
  expect(await database.getAll('blobs')).toEqual([]);
});

test('a new owner has every message, whether or not a checkpoint stored its window', async () => {
  const database = await open();
  const feed = await loadFeed(database);
  const storesOf = async (items, now) =>
    (await commit(database, (writes) => feed.append(items, writes, now))).map(([store]) => store);
  expect(await storesOf(posts(1, 300), 0)).toEqual(['feed']);
  expect(await storesOf([], feed.checkpointAt)).toEqual(['chats', 'chats', 'meta', 'chats']);
  expect(await storesOf(posts(301, 2), 1000)).toEqual(['feed']);
  expect(feed.checkpointAt).toBe(Infinity);

  const next = await loadFeed(await open());
  expect((await readChat(next, 'a')).messages).toHaveLength(302);
  expect(await next.since({ log: feed.log, at: 299 })).toEqual(posts(300, 3));
  expect(await next.since({ log: 'another', at: 299 })).toBeUndefined();
});

test('a catch-up writes its chat once it is over, and a steady trickle does not put that off', async () => {
  const database = await open();
  const feed = await loadFeed(database);
  const writesChat = async (items, now) =>
    (await commit(database, (writes) => feed.append(items, writes, now))).some(
      ([store]) => store === 'chats',
    );
  for (let slice = 0; slice < 10; slice++)
    expect(await writesChat(posts(1 + slice * 300, 300), slice * 100)).toBe(false);
  expect(await writesChat(posts(3001, 1), 1000)).toBe(false);
  expect(await writesChat(posts(3002, 1), 1100)).toBe(true);
});

test('a feed that another worker has cleared is not replayed in part', async () => {
  const database = await open();
  const feed = await loadFeed(database);
  await commit(database, (writes) => feed.append(posts(1, 3), writes, 0));
  await database.commit([['feed']]);
  await commit(database, (writes) => feed.append(posts(4, 2), writes, 0));
  expect(await feed.since({ log: feed.log, at: 2 })).toBeUndefined();
  expect(await feed.since({ log: feed.log, at: 3 })).toEqual(posts(4, 2));
});

test('a read that fails leaves no hole in a window', async () => {
  const database = await open();
  const feed = await loadFeed(database);
  await appendAndRest(database, feed, posts(1, 300));
  await commit(database, (writes) => feed.append(posts(301, 2), writes, 0));
  const get = vi.spyOn(database, 'get').mockRejectedValue(new Error('The disk failed.'));
  await expect(readChat(feed, 'a')).rejects.toThrow('The disk failed.');
  get.mockRestore();
  expect((await readChat(feed, 'a')).messages).toHaveLength(302);
});

test("a record that can't be read is fetched again, and one odd update costs only itself", async () => {
  const database = await open();
  const feed = await loadFeed(database);
  await appendAndRest(
    database,
    feed,
    ['lost', 'odd', 'a'].flatMap((chat) => posts(1, 100, chat)),
  );
  const odd = posted(101, 'odd');
  odd.data.message.id = { toString: 'no function' };
  const later = [posted(101, 'lost'), odd, posted(102, 'odd'), posted(101, 'a')];
  await commit(database, (writes) => feed.append(later, writes, 0));

  const next = await open();
  const get = next.get.bind(next);
  next.get = (store, key) =>
    key[1] === 'lost' ? Promise.reject(new Error('Its file is gone.')) : get(store, key);
  const report = vi.fn();
  const reopened = await loadFeed(next, report);
  expect(await readRecord(reopened, 'lost')).toMatchObject({
    status: 'loading',
    state: { messages: [{ id: 101 }] },
  });
  expect(await readRecord(reopened, 'odd')).toMatchObject({
    stale: true,
    state: { messages: { length: 101 } },
  });
  expect((await readChat(reopened, 'a')).messages).toHaveLength(101);
  expect(report.mock.calls).toMatchObject([[{ code: 'view-failed' }]]);
});

test('the feed and the windows are bounded, by count and by size', async () => {
  const database = await open();
  const feed = await loadFeed(database);
  for (let i = 0; i < 30; i++) await appendAndRest(database, feed, posts(1 + i * 1000, 1000));
  expect(await feed.since()).toHaveLength(10_000);
  expect(await database.getAll('feed')).toHaveLength(10);
  expect(await feed.since({ log: feed.log, at: 19_999 })).toBeUndefined();
  expect((await readChat(feed, 'a')).messages.map(({ id }) => id)).toEqual(
    posts(29_501, 500).map(({ pts }) => pts),
  );

  for (let i = 0; i < 20; i++)
    await appendAndRest(database, feed, posts(i * 10, 10, 'b', 'x'.repeat(64_000)));
  expect((await database.getAll('feed')).join('').length).toBeLessThan(9.5e6);

  // With no rest between them, so that only their size can bring a checkpoint.
  for (let i = 20; i < 80; i++)
    await commit(database, (writes) => feed.append(posts(i * 10, 10, 'b', 'x'.repeat(64_000)), writes, 0));
  expect((await database.getAll('feed')).join('').length).toBeLessThan(18e6);
  expect((await database.get('chats', ['chat', 'b'])).length).toBeLessThan(513 * 1024);
});

test("a reset erases its stream's chats and no others", async () => {
  const database = await open();
  const feed = await loadFeed(database);
  await appendAndRest(database, feed, [...posts(1, 200, 'a'), ...posts(1, 200, 'b')]);
  await commit(database, (writes) =>
    feed.append([{ stream: 'channel:a', reset: 'gone', snapshot: [] }], writes, 0),
  );
  const next = await loadFeed(await open());
  expect([(await readChat(next, 'a')).messages.length, (await readChat(next, 'b')).messages.length]).toEqual([
    0, 200,
  ]);
});

test('the numbers of saved commands outlive their owner, and only the most recent are kept', async () => {
  const database = await open();
  const marks = new SavedCommands();
  await commit(database, (writes) => {
    for (let i = 0; i < 1005; i++) marks.set(i % 100 === 0 ? 'busy' : `tab${i}`, i, writes);
    for (let i = 0; i < 10; i++) marks.set(`late${i}`, 1, writes);
  });
  const loaded = new SavedCommands();
  await loaded.load(database);
  expect([loaded.get('busy'), loaded.get('tab1'), loaded.get('tab1004')]).toEqual([1000, 0, 1004]);
  expect(await database.getAll('marks')).toHaveLength(1000);
});
