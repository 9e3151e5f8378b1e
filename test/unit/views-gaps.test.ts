// @vitest-environment jsdom
/** What a tab shows when updates are lost for good, and the fill that would mend it is not there yet. */
import { defineView } from 'tabpost';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { fakeClock, listOf, pass, settle, start } from '../support/row-server.ts';

beforeEach(fakeClock);

/** A server whose loads fail while `api.isDown`. */
async function startFlaky({ rows = new Map(), more = {}, ...options } = {}) {
  const api = { isDown: false, sizes: [] };
  const load = (_key, _params, { state }) => {
    if (api.isDown) throw new Error('Down.');
    api.sizes.push(state.size);
    return { updates: [...rows.values()], merge: options.merge };
  };
  return Object.assign(await start({ rows, view: listOf(rows, { load, ...more }), ...options }), { api });
}

describe('a confirmed send whose update never comes', () => {
  test('stays shown after its wait, until a fill has it', async () => {
    const { send, api, client, rows, shown } = await startFlaky();
    await send({ id: 1, text: 'mine' });
    api.isDown = true;
    await pass(95);
    expect([client.outbox.entries, shown]).toEqual([[], ['mine']]);
    rows.set(1, { id: 1, text: 'as stored' });
    api.isDown = false;
    await pass(40);
    expect(shown).toEqual(['mine', 'as stored']);
  });

  test("does not hide another device's change once a source with no cursor is back", async () => {
    const { send, host, rows, shown } = await startFlaky({ cursor: '' });
    await send({ id: 1, text: 'mine' });
    host.lost({ code: 'network', message: 'Cut.' }, 1000);
    rows.set(1, { id: 1, text: 'theirs' });
    await pass(4);
    expect(shown).toEqual(['mine', 'theirs']);
  });

  test('goes on waiting after such a gap in a view that has no load', async () => {
    const view = listOf(new Map(), { load: undefined });
    const { send, host, opened } = await start({ view, cursor: '' });
    await pass(2);
    await send({ id: 1, text: 'mine' });
    host.lost({ code: 'network', message: 'Cut.' }, 1000);
    await pass(4);
    expect(opened.value).toEqual([{ id: 1, text: 'mine' }]);
  });

  test('keeps the fields that its overlay reads', async () => {
    const overlay = (_last, { payload, createdAt, lane }) => ({ ...payload, createdAt, lane });
    const { send, api, opened } = await startFlaky({ cursor: '', echo: 'none', more: { overlay } });
    api.isDown = true;
    await send({ id: 1, text: 'mine' });
    expect(opened.entries).toEqual([]);
    expect(opened.value).toEqual([{ id: 1, text: 'mine', createdAt: expect.any(Number), lane: 'lane' }]);
  });

  test("does not send a tab the view's whole state", async () => {
    const decode = vi.fn((count) => count);
    const view = defineView({
      name: 'count',
      version: 1,
      keyOf: () => 'key',
      initial: () => 0,
      apply: (count) => count + 1,
      load: () => ({ state: 5 }),
      encode: (count) => count,
      decode,
    });
    const { send, opened } = await start({ view, cursor: '', echo: 'none' });
    decode.mockClear();
    await send({ id: 1 });
    expect([opened.entries, opened.value, decode.mock.calls]).toEqual([[], 6, []]);
  });
});

describe('a reset with no snapshot', () => {
  test('leaves the list shown, with a send whose update it passed over', async () => {
    const rows = new Map([[1, { id: 1, text: 'old' }]]);
    const { send, api, host, opened, shown } = await startFlaky({ rows });
    await send({ id: 2, text: 'mine' });
    api.isDown = true;
    host.reset('main', '9');
    await pass(3);
    expect([opened.status, opened.entries, shown]).toEqual(['ready', [], ['old', 'old,mine']]);
  });

  test('has the next fill start from nothing, even one that merges', async () => {
    const rows = new Map([[1, { id: 1, text: 'old' }]]);
    const { api, host, shown } = await startFlaky({ rows, merge: true });
    rows.clear();
    rows.set(2, { id: 2, text: 'new' });
    host.reset('main', '9');
    await settle();
    await pass(3);
    expect([shown, api.sizes.at(-1)]).toEqual([['old', 'new'], 0]);
  });
});

describe('a count', () => {
  async function startCount(options) {
    const rows = new Map();
    const api = { isDown: false, cursor: '0' };
    const view = defineView({
      name: 'count',
      version: 1,
      keyOf: () => 'key',
      initial: () => 0,
      apply: (count) => count + 1,
      load() {
        if (api.isDown) throw new Error('Down.');
        return { state: rows.size, at: options.cursor === '' ? undefined : { main: api.cursor } };
      },
    });
    return Object.assign(await start({ rows, view, ...options }), { api });
  }

  test.for([
    ['a source with no cursor begins anew', '', (host) => host.ready()],
    ['its stream is reset', '0', (host) => host.reset('main', '9')],
  ])('has a send once that was on its way when %s', async ([, cursor, breakUpdates]) => {
    const { send, host, api, opened } = await startCount({ cursor, reply: false });
    const randomId = await send({ id: 1 });
    api.cursor = '9';
    breakUpdates(host);
    await pass(2);
    host.outcomes([{ status: 'sent', randomId }]);
    await pass(3);
    expect(opened.value).toBe(1);
  });

  test('is not given a send whose wait has ended, since it may have it already', async () => {
    const { send, opened } = await startCount({});
    await send({ id: 1 });
    await opened.load();
    const states = new Set();
    opened.subscribe(() => states.add(opened.state));
    await pass(95);
    expect([opened.value, ...states]).toEqual([1, 1]);
  });

  test('has a send once whose update came together with a reset', async () => {
    const { send, host, api, opened } = await startCount({});
    const randomId = await send({ id: 1 });
    api.isDown = true;
    host.append('main', [{ data: { id: 1 }, randomId }], '1');
    host.reset('main', '9');
    await pass(2);
    expect([opened.value, opened.entries]).toEqual([1, []]);
  });
});

describe('an overlay that has joined the state', () => {
  const more = { overlay: (_last, { id, payload }) => ({ ...payload, id }) };
  const stored = { id: 7, text: 'mine' };

  test('is not built on by a fill that merges', async () => {
    const { send, rows, opened } = await startFlaky({ more, merge: true, cursor: '', echo: 'none' });
    await send({ text: 'mine' });
    rows.clear();
    rows.set(7, stored);
    await pass(3);
    expect(opened.value).toEqual([stored]);
  });

  test("is not built on by a stream's first snapshot", async () => {
    const load = () => new Promise(() => {});
    const { send, host, opened } = await startFlaky({ more: { ...more, load }, cursor: '' });
    await send({ text: 'mine' });
    await pass(95);
    host.reset('main', '1', [stored]);
    await settle();
    expect(opened.value).toEqual([stored]);
  });
});

test('a fill that was running when a source with no cursor began anew is followed by another', async () => {
  const rows = new Map([[1, { id: 1, text: 'old' }]]);
  const answer = Promise.withResolvers();
  async function load() {
    const updates = [...rows.values()];
    await answer.promise;
    return { updates };
  }
  const { host, shown } = await start({ view: listOf(rows, { load }), cursor: '' });
  rows.set(1, { id: 1, text: 'new' });
  host.ready();
  await settle();
  answer.resolve();
  await pass(3);
  expect(shown).toEqual(['old', 'new']);
});
