// @vitest-environment jsdom
import { beforeEach, expect, test } from 'vitest';
import { fakeClock, listOf, settle, start } from '../support/row-server.ts';

beforeEach(fakeClock);

/** Pages of one row, each of which names the next. */
async function startPaged(texts, more = {}) {
  const asked = [];
  const load = (_key, page) => {
    const id = page?.id ?? 0;
    asked.push(id);
    return { updates: [{ id, text: texts[id] }], next: id + 1 < texts.length ? { id: id + 1 } : null };
  };
  return Object.assign(await start({ view: listOf(new Map(), { load, ...more }) }), { asked });
}

test('loadMore follows `next` to the last page, and then asks for nothing', async () => {
  const { opened, shown, asked } = await startPaged(['a', 'b', 'c']);
  expect(opened.hasMore).toBe(true);
  await Promise.all([opened.loadMore(), opened.loadMore(), opened.loadMore()]);
  expect([opened.hasMore, shown.at(-1), asked]).toEqual([false, 'a,b,c', [0, 1, 2]]);
});

test('a new fill has as many pages as were shown', async () => {
  const texts = ['a', 'b', 'c'];
  const { opened, shown } = await startPaged(texts);
  await opened.loadMore();
  texts[1] = 'B';
  await opened.load();
  await opened.load();
  await opened.loadMore();
  expect(shown).toEqual(['a', 'a,b', 'a,B', 'a,B,c']);
});

test('a view that is not idempotent starts again from its first page', async () => {
  const { opened, shown } = await startPaged(['a', 'b', 'c'], { idempotent: false });
  await opened.loadMore();
  await Promise.all([opened.load(), opened.loadMore()]);
  expect([opened.hasMore, shown.at(-1)]).toEqual([true, 'a,b']);
});

test('a page from elsewhere in the list does not move `next`', async () => {
  const { opened, asked } = await startPaged(['a', 'b', 'c']);
  await opened.load({ id: 2 });
  await opened.loadMore();
  expect(asked).toEqual([0, 2, 1]);
});

test('the pages and their `next` are stored with the record', async () => {
  const { client, opened, view } = await startPaged(['a', 'b', 'c']);
  await opened.loadMore();
  opened.close();
  await settle();
  const again = client.view(view, 'key');
  await again.loadMore();
  await again.load();
  expect(again.value.map(({ text }) => text)).toEqual(['a', 'b', 'c']);
});
