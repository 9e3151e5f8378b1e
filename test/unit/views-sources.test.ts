// @vitest-environment jsdom
/** Every value that a tab shows, on backends whose updates are merged, late or absent. */
import { defineList, defineView } from 'tabpost';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { Views } from '../../src/worker/views.ts';
import { fakeClock, listOf, pass, settle, start } from '../support/row-server.ts';

beforeEach(fakeClock);

describe("a feed that gives only each item's latest change", () => {
  test.for([
    ['edit', 'two', ['one', 'two']],
    ['delete', '', ['one', '']],
  ])('shows a second %s for good', async ([, text, expected]) => {
    const { send, append, shown, client } = await start();
    await send({ id: 1, text: 'one' });
    await append({ id: 1, text }, await send({ id: 1, text }));
    expect(shown).toEqual(expected);
    expect(client.outbox.entries).toEqual([]);
  });

  test('keeps an item deleted whose id the server made', async () => {
    const { send, append, host, shown } = await start({ reply: false });
    host.outcomes([{ status: 'sent', randomId: await send({ text: 'one' }), result: { id: 7 } }]);
    const randomId = await send({ id: 7 });
    host.outcomes([{ status: 'sent', randomId }]);
    await append({ id: 7 }, randomId);
    expect(shown).toEqual(['one', '']);
  });

  test("shows another device's later change, and nothing older on the way", async () => {
    const { send, append, rows, shown } = await start();
    await append({ id: 2 }, await send({ id: 2 }));
    await send({ id: 1, text: 'mine' });
    rows.set(1, { id: 1, text: 'theirs' });
    await append(rows.get(1));
    await pass(11);
    expect(shown).toEqual(['mine', 'theirs']);
  });
});

describe('a confirmed entry whose update is late', () => {
  test.for([
    { what: 'of another item', id: 2, lane: 'lane', stream: 'main' },
    { what: 'in another lane', id: 1, lane: 'other', stream: 'main' },
    { what: 'on another stream of the key', id: 1, lane: 'lane', stream: 'second' },
  ])('stays after the update of a later send $what', async ({ id, lane, stream }) => {
    const { send, append, opened } = await start();
    await append({ id: 3 });
    const key = await send({ id: 1, text: 'one' });
    await append({ id, text: 'two' }, await send({ id, text: 'two' }, lane), stream);
    expect(opened.entries).toMatchObject([{ key }]);
  });

  test('is fetched if a later update of its item lacks its effect', async () => {
    const { send, append, opened } = await start();
    await send({ id: 1, text: 'one' });
    await append({ id: 1, text: 'partial' }, await send({ id: 1, text: 'two' }));
    await pass(2);
    expect(opened.value).toEqual([{ id: 1, text: 'two' }]);
  });

  test('is not undone by its update, however late, when another item has changed', async () => {
    const { send, append, shown } = await start();
    await append({ id: 3 }, await send({ id: 3 }));
    const keys = [await send({ id: 1, text: 'one' }), await send({ id: 1, text: 'two' })];
    await append({ id: 2 });
    await pass(15);
    await append({ id: 1, text: 'one' }, keys[0]);
    await append({ id: 1, text: 'two' }, keys[1]);
    expect(shown).toEqual(['one', 'two']);
  });

  test('ends its wait after 90 s online, however often the link breaks', async () => {
    const server = await start();
    await server.send({ id: 1, text: 'one' });
    await pass(60);
    server.host.lost({ code: 'timeout', message: 'Silent.' }, 1000);
    await pass(25);
    expect(server.client.outbox.entries).toHaveLength(1);
    await pass(10);
    expect(server.client.outbox.entries).toEqual([]);
  });

  test('costs no work in the turns that follow', async () => {
    const list = listOf(new Map());
    const keyOf = vi.fn(list.keyOf);
    const { send } = await start({ view: { ...list, keyOf } });
    const calls = [];
    for (let id = 0; id < 20; id++) {
      keyOf.mockClear();
      await send({ id, text: 'waiting' });
      calls.push(keyOf.mock.calls.length);
    }
    expect(calls.at(-1)).toBe(calls[0]);
  });

  test('does not count time asleep as waiting', async () => {
    const { send, client } = await start();
    await send({ id: 1, text: 'one' });
    vi.setSystemTime(Date.now() + 3_600_000);
    dispatchEvent(new Event('focus'));
    await settle();
    expect(client.outbox.entries).toHaveLength(1);
  });
});

test("a change from between a load and the source's first cursor is fetched", async () => {
  const { append, rows, shown } = await start({ rows: new Map([[1, { id: 1, text: 'old' }]]), cursor: '' });
  rows.set(1, { id: 1, text: 'new' });
  await append({ id: 2 });
  await pass(2);
  expect(shown).toEqual(['old', 'new']);
});

describe("a stream's first reset, after a load", () => {
  test.for([true, false])(
    'has a merging view that was empty fetched (idempotent: %s)',
    async (idempotent) => {
      const rows = new Map();
      const load = () => ({ updates: [...rows.values()], merge: true });
      const view = listOf(rows, { idempotent, load, streamOf: () => 'main' });
      const { host, shown } = await start({ rows, view, cursor: '' });
      rows.set(1, { id: 1, text: 'new' });
      host.reset('main', '1');
      await pass(3);
      expect(shown).toEqual(['new']);
    },
  );

  test('takes the place of the fill that a new link began, if it has a snapshot', async () => {
    const load = vi.fn(() => ({ updates: [{ id: 1, text: 'old' }] }));
    const server = await start({ view: listOf(new Map(), { load }), cursor: '' });
    const answer = Promise.withResolvers();
    load.mockClear().mockReturnValueOnce(answer.promise);
    server.host.lost({ code: 'network', message: 'Cut.' }, 1000);
    await pass(3);
    server.host.reset('main', '1', [{ id: 1, text: 'new' }]);
    await settle();
    answer.resolve({ updates: [{ id: 1, text: 'old' }] });
    await pass(5);
    expect(server.shown).toEqual(['old', 'new']);
    expect(load).toHaveBeenCalledTimes(1);
  });
});

test.for([
  { updates: 5, shows: 'old' },
  { updates: 31, shows: 'new' },
])('a fill that is wanted during $updates s of updates shows $shows', async ({ updates, shows }) => {
  const { append, rows, shown } = await start({ rows: new Map([[1, { id: 1, text: 'old' }]]), cursor: '' });
  rows.set(1, { id: 1, text: 'new' });
  for (let count = 0; count < updates; count++) {
    await append({ id: 2 });
    await pass(1);
  }
  expect(shown.at(-1)).toBe(shows);
});

test('with a source that has no cursor, what a broken link missed is fetched, and the list stays shown', async () => {
  const { host, rows, shown } = await start({ cursor: '' });
  rows.set(1, { id: 1, text: 'old' });
  host.append('main', [{ data: rows.get(1) }]);
  await settle();
  await pass(3);
  host.lost({ code: 'network', message: 'Cut.' }, 1000);
  rows.set(1, { id: 1, text: 'new' });
  await pass(3);
  expect(shown).toEqual(['old', 'new']);
});

describe('with no source', () => {
  test('a first fill does not count a send that is on its way', async () => {
    const rows = new Map();
    const asked = Promise.withResolvers();
    const view = defineView({
      name: 'count',
      version: 1,
      keyOf: () => 'key',
      initial: () => 0,
      apply: (count) => count + 1,
      load: () => asked.promise.then(() => ({ state: rows.size })),
    });
    const { send, host, shown, opened } = await start({ rows, view, cursor: '', echo: 'none', reply: false });
    const randomId = await send({ id: 1 });
    asked.resolve();
    await settle();
    host.outcomes([{ status: 'sent', randomId }]);
    await pass(2);
    expect([opened.status, ...shown]).toEqual(['ready', '0', '1']);
  });

  test('a discarded entry that did take effect is fetched', async () => {
    const { send, host, client, opened } = await start({ cursor: '', echo: 'none', reply: false });
    const randomId = await send({ id: 1, text: 'one' });
    host.outcomes([{ status: 'retry', randomId, error: { code: 'network', message: 'Cut.' } }]);
    await pass(2);
    expect(client.outbox.entries).toMatchObject([{ state: 'unknown' }]);
    await client.outbox.discard(randomId);
    await pass(1);
    expect([opened.entries, opened.value]).toEqual([[], [{ id: 1, text: 'one' }]]);
  });
});

test("a list's unconfirmed item stays the same object until a change touches it", async () => {
  const view = defineList({
    name: 'list',
    version: 1,
    keyOf: () => 'key',
    idOf: ({ id }) => id,
    apply: (last, row) => ({ ...last, ...row }),
    idempotent: true,
    load: () => ({ updates: [] }),
  });
  const { send, append, opened } = await start({ view });
  await send({ id: 1, text: 'mine' });
  const [item] = opened.value;
  await append({ id: 2, text: 'theirs' });
  expect(opened.value.at(-1)).toBe(item);
  await append({ id: 1, isDone: true });
  expect(opened.value.at(-1)).toEqual({ id: 1, text: 'mine', isDone: true });
});

test('an item that moves between two keys is in one of them at every step', async () => {
  const view = listOf(new Map(), {
    keyOf: ({ from, to }) => [from, to],
    apply: (_last, row, { key }) => (row.to === key ? row : undefined),
    load: (key) => ({ updates: key === 'key' ? [{ id: 1, text: 'card', to: key }] : [] }),
  });
  const { client, opened, send, append } = await start({ view });
  const other = client.view(view, 'other');
  await settle();
  const move = { id: 1, text: 'card', from: 'key', to: 'other' };
  const randomId = await send(move);
  expect([opened.value, other.value]).toEqual([[], [move]]);
  await append(move, randomId);
  expect([opened.value, other.value, other.entries]).toEqual([[], [move], []]);
});

test('a saved entry has its time and its attempts in the tab that sent it', async () => {
  const { send, opened } = await start({ reply: false });
  await send({ id: 1, text: 'one' });
  expect(opened.entries).toMatchObject([{ createdAt: expect.any(Number), attempts: 1 }]);
});

test('with no source, a tab that opens a key has it fetched, though another tab has it open', async () => {
  const { app, view, rows, shown } = await start({ cursor: '', echo: 'none' });
  rows.set(1, { id: 1, text: 'new' });
  app.connect('ann').view(view, 'key');
  await settle();
  expect(shown).toEqual(['new']);
});

describe('a confirmed send that no view of the worker shows', () => {
  test('waits for its update only while a tab is open that asked for a view that the worker lacks', async () => {
    const view = listOf(new Map(), { keyOf: () => undefined });
    const { app, client, send, append } = await start({ view });
    const states = () => client.outbox.entries.map(({ state }) => state);
    await send({ id: 1, text: 'one' });
    expect(states()).toEqual([]);

    const other = app.connect('ann', { onError: () => {} });
    await other.view(listOf(new Map(), { name: 'other' }), 'key').opened();
    const randomId = await send({ id: 2, text: 'two' });
    await send({ id: 3, text: 'three' });
    expect(states()).toEqual(['sent', 'sent']);
    await append({ id: 2, text: 'two' }, randomId);
    expect(states()).toEqual(['sent']);
    await pass(91);
    expect(states()).toEqual([]);

    await other.close();
    await settle();
    await send({ id: 4, text: 'four' });
    expect(states()).toEqual([]);
  });

  test('goes on waiting if an earlier owner kept it', () => {
    const [kept, fresh] = [{ payload: 1 }, { payload: 2 }];
    const outbox = { confirmed: new Set([kept]) };
    const { echoes } = new Views({ outbox, feed: { views: new Map() } });
    outbox.confirmed.add(fresh);
    expect([echoes.awaits(kept), echoes.awaits(fresh)]).toEqual([true, false]);
  });
});
