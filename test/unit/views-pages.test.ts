// @vitest-environment jsdom
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { Random } from '../sim/random.ts';
import { fakeClock, listOf, pass, settle, start } from '../support/row-server.ts';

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

test.for(['', false, 'second'])('a `next` of %j on the page "second" ends the list', async (end) => {
  const load = (_key, token) => ({ updates: [], next: token ? end : 'second' });
  const { opened } = await start({ view: listOf(new Map(), { load }) });
  await opened.loadMore();
  expect(opened.hasMore).toBe(false);
});

describe('pages by offset', () => {
  async function startOffset({ texts = 'abcd', merge, beforePage, ...options } = {}) {
    const rows = new Map([...texts].map((text) => [text, { id: text, text }]));
    async function load(_key, offset = 0) {
      await beforePage?.(offset);
      const next = offset + 2 < rows.size ? offset + 2 : null;
      const ordered = [...rows.values()].sort((a, b) => a.id.localeCompare(b.id));
      return { updates: ordered.slice(offset, offset + 2), next, merge };
    }
    const server = await start({ rows, view: listOf(rows, { load }), ...options });
    const remove = (id) => rows.delete(id) && server.append({ id });
    return Object.assign(server, { remove });
  }

  test('a list that was whole keeps a new item, which is on a new page', async () => {
    const { opened, send, shown } = await startOffset({ cursor: '', echo: 'none' });
    await opened.loadMore();
    await send({ id: 'e', text: 'e' });
    await opened.load();
    expect(shown).toEqual(['a,b', 'a,b,c,d', 'a,b,c,d,e']);
  });

  test('it also keeps many times as many new items as it had', async () => {
    const { opened, append, rows, shown } = await startOffset({ texts: 'a' });
    for (const id of 'bcdefg') await append(rows.set(id, { id, text: id }).get(id));
    await opened.load();
    expect([opened.hasMore, shown.at(-1)]).toEqual([false, 'a,b,c,d,e,f,g']);
  });

  test('a fill that merges leaves a whole list with no more pages', async () => {
    const { opened } = await startOffset({ merge: true });
    await opened.loadMore();
    await opened.load();
    expect(opened.hasMore).toBe(false);
  });

  test.for([false, true])(
    'an item that a deletion moves past the next page is fetched (merge: %s)',
    async (merge) => {
      const { opened, remove, shown } = await startOffset({ merge });
      await remove('a');
      await opened.loadMore();
      await pass(3);
      expect(shown.at(-1)).toBe('b,c,d');
    },
  );

  test('also if the update of that deletion comes after the page', async () => {
    const { opened, rows, append, shown } = await startOffset();
    rows.delete('a');
    await opened.loadMore();
    await append({ id: 'a' });
    await pass(3);
    expect(shown.at(-1)).toBe('b,c,d');
  });

  test('an item that a deletion moves between two pages of a fill stays shown', async () => {
    const beforePage = vi.fn();
    const { opened, remove, shown } = await startOffset({ beforePage });
    await opened.loadMore();
    beforePage.mockImplementation((offset) => offset > 0 && remove('a'));
    await opened.load();
    await pass(3);
    expect(shown).toEqual(['a,b', 'a,b,c,d', 'b,c,d']);
  });

  test('also if a new item then moves it forward again', async () => {
    const beforePage = vi.fn();
    const { opened, rows, append, remove, shown } = await startOffset({ texts: 'bcde', beforePage });
    await opened.loadMore();
    beforePage
      .mockImplementationOnce(() => undefined)
      .mockImplementationOnce(() => remove('b'))
      .mockImplementationOnce(() => append(rows.set('a', { id: 'a', text: 'a' }).get('a')));
    await opened.load();
    await pass(3);
    expect(shown.slice(1).filter((texts) => !texts.includes('d'))).toEqual([]);
  });

  test('also with no source to tell of the deletion', async () => {
    const beforePage = vi.fn();
    const { opened, rows, shown } = await startOffset({ beforePage, cursor: '', echo: 'none' });
    await opened.loadMore();
    beforePage.mockImplementation((offset) => offset > 0 && rows.delete('a'));
    await opened.load();
    expect(shown).toEqual(['a,b', 'a,b,c,d', 'b,c,d']);
  });

  test('a fill that finds the items that are shown asks for each page once', async () => {
    const beforePage = vi.fn();
    const { opened } = await startOffset({ beforePage });
    await opened.loadMore();
    await opened.load();
    await pass(3);
    expect(beforePage.mock.calls.flat()).toEqual([0, 2, 0, 2]);
  });

  test('a list that is never quiet is not fetched without pause', async () => {
    const beforePage = vi.fn();
    const { opened, rows, append, remove } = await startOffset({ beforePage });
    await opened.loadMore();
    let count = 0;
    async function churn() {
      const id = `z${++count}`;
      await append(rows.set(id, { id, text: id }).get(id));
      await remove(`z${count - 1}`);
    }
    beforePage.mockClear().mockImplementation(churn);
    for (let second = 0; second < 40; second++) await churn().then(() => pass(1));
    expect(beforePage.mock.calls.length).toBeLessThan(12);
  });

  test.for([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12])(
    'writes between any pages leave the list as the server has it (seed %i)',
    async (seed) => {
      const random = new Random(seed);
      const beforePage = vi.fn();
      const { opened, rows, append, remove } = await startOffset({ texts: 'bdfhjlnprt', beforePage });
      while (opened.hasMore) await opened.loadMore();
      let writes = 20;
      beforePage.mockImplementation(async () => {
        if (writes-- <= 0 || random.chance(0.3)) return;
        const id = random.pick([...'abcdefghijklmnopqrst']);
        await (rows.has(id) ? remove(id) : append(rows.set(id, { id, text: id }).get(id)));
      });
      await opened.load();
      await pass(15);
      expect(opened.value.map(({ id }) => id).sort()).toEqual([...rows.keys()].sort());
    },
  );
});
