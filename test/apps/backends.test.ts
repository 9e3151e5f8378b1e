/** The recipes of docs/view-recipes.md, as written there, against the real servers. */
import { join } from 'node:path';
import { describe, expect, vi } from 'vitest';
import { test } from '../support/fixtures.ts';
import { createBoard } from './backends/board.ts';
import { startRecipe } from './backends/recipe.ts';

vi.setConfig({ testTimeout: 120_000 });

const until = (tab, read, arg?) => expect.poll(() => tab.evaluate(read, arg));
const expectShown = (tab, key, texts) => until(tab, (key) => shown[key].at(-1) ?? '', key).toBe(texts);
const expectEntries = (tab, entries) => until(tab, () => client.outbox.entries).toMatchObject(entries);
const send = (tab, payload) => tab.evaluate((payload) => client.send('lane', payload).id, payload);

describe('Django REST framework', () => {
  async function start(browser, texts = []) {
    const recipe = await startRecipe(browser, 'tasks', ['all'], (programs) => {
      programs.need('/usr/lib/python3/dist-packages/rest_framework', 'python3-djangorestframework');
      const script = join(import.meta.dirname, 'backends/tasks.py');
      return programs.serve('/usr/bin/python3', (port) => [script, `${port}`]);
    });
    const { request } = browser.context;
    const get = async (path) => (await request.get(`${recipe.url}/api/${path}`)).json();
    /** What another device of the same account does. */
    async function call(method, path, data?) {
      const headers = { 'x-csrftoken': (await get('csrf/')).token };
      expect((await request.fetch(`${recipe.url}/api/${path}`, { method, data, headers })).ok()).toBe(true);
    }
    await get('sign-in/');
    for (const text of texts) await call('POST', 'tasks/', { text });
    const tab = await recipe.open();
    await until(tab, () => views.all.status).toBe('ready');
    return { ...recipe, get, call, tab };
  }

  test('a task is made, changed and kept across a reload while the API is down', async ({ browser }) => {
    const { api, tab, get } = await start(browser, ['milk']);
    api.down();
    const id = await send(tab, { method: 'POST', fields: { text: 'egg' } });
    await send(tab, { method: 'PATCH', id, fields: { text: 'eggs' } });
    await send(tab, { method: 'DELETE', id: 1 });
    await until(tab, () => client.outbox.entries.filter(({ createdAt }) => createdAt).length).toBe(3);
    await tab.reload();
    await expectShown(tab, 'all', 'eggs');

    api.up();
    await expectEntries(tab, []);
    await until(tab, () => views.all.value).toEqual([{ id: 2, text: 'eggs' }]);
    await tab.evaluate(() => views.all.load());
    expect(await tab.evaluate(() => shown.all)).toEqual(['eggs']);
    expect((await get('tasks/')).results).toEqual([{ id: 2, text: 'eggs' }]);
  });

  test('the pages that were loaded stay through a refill', async ({ browser }) => {
    const { tab, call } = await start(browser, [...'abcde']);
    await tab.evaluate(() => views.all.loadMore());
    await call('PATCH', 'tasks/4/', { text: 'D' });
    await tab.evaluate(() => dispatchEvent(new Event('focus')));
    await expectShown(tab, 'all', 'a,b,c,D');
    await tab.evaluate(() => views.all.loadMore());
    expect(await tab.evaluate(() => [views.all.hasMore, ...shown.all])).toEqual([
      false,
      'a,b',
      'a,b,c,d',
      'a,b,c,D',
      'a,b,c,D,e',
    ]);
  });

  test("a refusal fails at once, in the server's words", async ({ browser }) => {
    const { tab } = await start(browser);
    await send(tab, { method: 'POST', fields: { text: 'x'.repeat(21) } });
    await send(tab, { method: 'PATCH', id: 9, fields: { text: 'gone' } });
    await expectEntries(tab, [
      { state: 'failed', error: { message: 'text: Ensure this field has no more than 20 characters.' } },
      { state: 'failed', error: { code: 'http-404' } },
    ]);
  });

  test('a send waits out the end of the session', async ({ browser }) => {
    const { tab, get } = await start(browser);
    await get('sign-out/');
    await send(tab, { method: 'POST', fields: { text: 'milk' } });
    await until(tab, () => client.status.error?.code).toBe('unauthorized');
    await get('sign-in/');
    await expectEntries(tab, []);
    expect((await get('tasks/')).results).toEqual([{ id: 1, text: 'milk' }]);
  });

  test('a DELETE whose reply is lost is sent, and such a POST is in doubt', async ({ browser }) => {
    const { api, tab, get } = await start(browser, ['milk']);
    api.losesReplyTo = ({ method }) => method === 'DELETE';
    await send(tab, { method: 'DELETE', id: 1 });
    await expectEntries(tab, []);
    api.losesReplyTo = ({ method }) => method === 'POST';
    await send(tab, { method: 'POST', fields: { text: 'tea' } });
    await expectEntries(tab, [{ state: 'unknown' }]);
    expect((await get('tasks/')).results).toEqual([{ id: 2, text: 'tea' }]);
  });
});

describe('GraphQL Yoga', () => {
  const card = { id: 'a', title: 'card', column: 'todo' };

  async function start(browser) {
    const board = createBoard();
    board.save(card);
    const recipe = await startRecipe(browser, 'columns', ['todo', 'done'], (programs) =>
      programs.listen(board.server),
    );
    const tabs = [await recipe.open(), await recipe.open()];
    for (const tab of tabs) await expectShown(tab, 'todo', 'card');
    return { ...recipe, board, tabs };
  }

  test('a card moves between columns in both tabs, and never back', async ({ browser }) => {
    const { tabs, board } = await start(browser);
    await send(tabs[0], { ...card, column: 'done', from: 'todo' });
    await expectEntries(tabs[0], []);
    board.save({ id: 'b', title: 'theirs', column: 'done' });
    for (const tab of tabs)
      await until(tab, () => shown).toEqual({ todo: ['card', ''], done: ['card', 'card,theirs'] });
  });

  test("what a cut subscription missed is fetched, also over the tab's own send", async ({ browser }) => {
    const { api, tabs, board } = await start(browser);
    board.isMuted = true;
    await send(tabs[0], { ...card, title: 'mine' });
    await expectEntries(tabs[0], [{ state: 'sent', result: { id: 'a' } }]);
    api.down();
    await until(tabs[0], () => client.status.connection).not.toBe('online');
    board.save({ ...card, title: 'theirs' });
    api.up();
    for (const tab of tabs) await until(tab, () => shown.todo).toEqual(['card', 'mine', 'theirs']);
  });
});
