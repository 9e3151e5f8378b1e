/** Views on a REST API that makes the ids, with and without an event stream. */
import { describe, expect } from 'vitest';
import { test as base } from '../support/fixtures.ts';
import { FORBIDDEN_PROJECT, Tracker } from '../support/tracker/server.ts';

const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern.
  tracker: async ({}, use) => {
    const tracker = await Tracker.start();
    await use(tracker);
    tracker.close();
  },
  /** Opens a tab that shows one key of a view. */
  open: async ({ browser, tracker }, use) => {
    const tabs = [];
    await use(async (query, name, key) => {
      const tab = await browser.context.newPage();
      tabs.push(tab);
      await tab.goto(`${tracker.url}/${query}`);
      await show(tab, name, key);
      await seen(tab, () => view.status).not.toBe('loading');
      return tab;
    });
    await Promise.all(tabs.map((tab) => tab.close()));
  },
});

const seen = (tab, read) => expect.poll(() => tab.evaluate(read));
const show = (tab, ...address) => tab.evaluate((address) => show(...address), address);
const titles = (tab) => seen(tab, () => view.value.map(({ title }) => title));
const send = (tab, payload) => tab.evaluate((payload) => client.send('work', payload).saved, payload);
const drains = (tab) => seen(tab, () => client.outbox.entries.map(({ error }) => error?.code)).toEqual([]);
const wake = (tab) => tab.evaluate(() => dispatchEvent(new Event('online')));

describe.for([
  ['an event stream', '?live'],
  ['no updates', ''],
])('with %s', ([, query]) => {
  test('entries that refer to each other outlive an offline reload, and show once in two tabs', async ({
    tracker,
    open,
  }) => {
    const [first, second] = [await open(query, 'tasks', 1), await open(query, 'tasks', '1')];
    tracker.isDown = true;
    await first.evaluate(() => {
      const add = (title, links) => client.send(title, { project: 1, title, links });
      const [dig, sow] = [add('dig'), add('sow')];
      const reap = add('reap', { after: [dig.id, { id: sow.id }] });
      return client.send('work', { project: 1, id: reap.id, title: 'reap all', links: [dig.id] }).saved;
    });
    await first.reload();
    await show(first, 'tasks', 1);
    for (const tab of [first, second]) await titles(tab).toEqual(['dig', 'sow', 'reap all']);

    // So each update comes before its reply.
    tracker.beforeReply = (request) =>
      request.startsWith('POST') && new Promise((done) => setTimeout(done, 100));
    tracker.isDown = false;
    await wake(first);
    await drains(first);
    const rows = [...tracker.rows.values()].map(({ id, title, links }) => ({ id, title, links }));
    expect(rows[2]).toMatchObject({
      title: 'reap all',
      links: [rows.find(({ title }) => title === 'dig').id],
    });
    for (const tab of [first, second]) await seen(tab, () => view.value).toEqual(rows);
    expect(await first.evaluate(() => [shown.filter(({ length }) => length !== 3), errors])).toEqual([
      [],
      [],
    ]);
  });

  test('a counter never counts a send twice, whenever its load is answered', async ({ tracker, open }) => {
    const tab = await open(query, 'likes', 'a');
    const release = tracker.hold('POST');
    await send(tab, { post: 'a' });
    await expect.poll(() => tracker.rows.size).toBe(1);
    const loading = tab.evaluate(() => view.load());
    await tab.waitForTimeout(200);
    release();
    await loading;
    await drains(tab);
    expect(await tab.evaluate(() => shown)).toEqual([0, 1]);
  });

  test('the tasks of an unconfirmed project are ready and empty, and the server is not asked', async ({
    tracker,
    open,
  }) => {
    const tab = await open(query, 'tasks', 1);
    tracker.isDown = true;
    await tab.evaluate(async () => {
      globalThis.project = client.send('work', { name: 'Garden' });
      client.send('work', { project: project.id, title: 'dig' });
      await show('tasks', project.id);
    });
    await seen(tab, () => [view.status, view.value.length]).toEqual(['ready', 1]);

    tracker.isDown = false;
    await wake(tab);
    await drains(tab);
    await tab.evaluate(() => show('tasks', project.id));
    await seen(tab, () => [view.status, view.value]).toEqual(['ready', [{ id: 101, title: 'dig' }]]);
    expect(tracker.count('GET /api/tasks?project=%')).toBe(0);
  });

  test('pages add up in every tab, and stay through a new fill', async ({ tracker, open }) => {
    const all = [...'abcdefg'].map((title) => tracker.save({ project: 1, title }).title);
    const [first, second] = [await open(query, 'tasks', '1'), await open(query, 'tasks', '1')];
    await titles(second).toEqual(all.slice(0, 3));
    await first.evaluate(() => view.load({ after: view.value.at(-1).id }));
    await titles(second).toEqual(all.slice(0, 6));
    await second.evaluate(() => view.load());
    await titles(second).toEqual(all.slice(0, 6));
  });

  test('a task that the reducer throws on harms only itself, in a load too', async ({ tracker, open }) => {
    for (const title of ['dig', null, 'sow']) tracker.save({ project: 1, title });
    const tab = await open(query, 'tasks', '1');
    await titles(tab).toEqual(['dig', 'sow']);
    await seen(tab, () => errors).toContainEqual(expect.stringContaining('The view "tasks" failed'));
  });
});

test('a forbidden key says so, also offline', async ({ tracker, open }) => {
  const tab = await open('', 'tasks', String(FORBIDDEN_PROJECT));
  await seen(tab, () => [view.status, view.error?.code]).toEqual(['forbidden', 'forbidden']);
  tracker.isDown = true;
  await tab.reload();
  await show(tab, 'tasks', String(FORBIDDEN_PROJECT));
  expect(await tab.evaluate(() => view.status)).toBe('forbidden');
});

test('an entry that the overlay throws on hides no other, and is reported once', async ({
  tracker,
  open,
}) => {
  const tab = await open('', 'tasks', '1');
  tracker.isDown = true;
  for (const title of ['dig', null, 'sow']) await send(tab, { project: 1, title });
  await titles(tab).toEqual(['dig', 'sow']);
  expect(await tab.evaluate(() => errors)).toEqual([expect.stringContaining('The view "tasks" failed')]);
});

test('`load()` is not answered by a fill that began before it', async ({ tracker, open }) => {
  const tab = await open('', 'tasks', '1');
  const release = tracker.hold('GET');
  const before = tracker.count('GET');
  await tab.evaluate(() => void view.load());
  await expect.poll(() => tracker.count('GET')).toBeGreaterThan(before);
  tracker.save({ project: 1, title: 'dig' });
  await tab.evaluate(() => {
    globalThis.loading = view.load().then(() => view.value.length);
    return view.opened();
  });
  release();
  expect(await tab.evaluate(() => loading)).toBe(1);
});

describe('an update that names its send, but has no result,', () => {
  test("leaves the result to the send's reply", async ({ tracker, open }) => {
    const tab = await open('?live', 'tasks', '1');
    const release = tracker.hold('POST');
    await tab.evaluate(() => {
      globalThis.handle = client.send('work', { project: 1, title: 'dig' });
    });
    await seen(tab, () => view.state.size).toBe(1);
    release();
    expect(await tab.evaluate(async () => [await handle.settled, handle.id])).toEqual(['sent', 100]);
  });

  test('has a send whose reply was lost repeated, if another needs its id', async ({ tracker, open }) => {
    const tab = await open('?live', 'tasks', '1');
    const release = tracker.hold('POST');
    await tab.evaluate(() => {
      const { id } = client.send('work', { project: 1, title: 'dig' });
      client.send('work', { project: 1, title: 'sow', links: [id] });
    });
    await seen(tab, () => view.state.size).toBe(1);
    release('lose');
    await drains(tab);
    expect([...tracker.rows.values()]).toMatchObject([{ id: 100 }, { links: [100] }]);
  });
});

test('an event id that a load gives as a number is taken for the cursor', async ({ tracker, open }) => {
  const tab = await open('?live', 'tasks', '1');
  tracker.save({ post: 'a' });
  tracker.save({ project: 1, title: 'dig' });
  await titles(tab).toEqual(['dig']);
  await show(tab, 'likes', 'a');
  await seen(tab, () => [view.status, view.value]).toEqual(['ready', 1]);
  tracker.save({ post: 'a' });
  await seen(tab, () => shown).toEqual([1, 2]);
  expect(tracker.count('GET /api/likes')).toBe(1);
});

describe('what happened while a source with no cursor yet was away', () => {
  test('is fetched for an open view', async ({ tracker, open }) => {
    const tab = await open('?live', 'likes', 'a');
    tracker.isDown = true;
    tracker.save({ post: 'a' });
    tracker.isDown = false;
    await seen(tab, () => view.value).toBe(1);
  });

  test('is fetched for a closed one, though an update has come for it since', async ({ tracker, open }) => {
    const tab = await open('?live', 'tasks', '1');
    await tab.evaluate(() => view.close());
    tracker.isDown = true;
    await seen(tab, () => client.status.connection).not.toBe('online');
    tracker.save({ project: 1, title: 'dig' });
    tracker.isDown = false;
    await seen(tab, () => client.status.connection).toBe('online');
    await send(tab, { project: 1, title: 'sow' });
    await drains(tab);
    await show(tab, 'tasks', '1');
    await titles(tab).toEqual(['dig', 'sow']);
  });
});
