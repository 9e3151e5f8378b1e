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

test.for([
  { cursor: '0', seconds: 95 },
  { cursor: '', seconds: 12 },
])('a repeated send leaves a count that has it already within $seconds s', async ({ cursor, seconds }) => {
  const rows = new Map();
  const view = defineView({
    name: 'count',
    version: 1,
    keyOf: () => 'key',
    initial: () => 0,
    apply: (count) => count + 1,
    load: () => ({ state: rows.size }),
  });
  const server = await start({ rows, view, cursor, reply: false });
  const { send, host, client, opened } = server;
  const randomId = await send({ id: 1 });
  host.outcomes([{ status: 'retry', randomId, error: { code: 'network', message: 'Cut.' } }]);
  host.lost({ code: 'network', message: 'Cut.' }, 1000);
  await pass(3);
  await opened.load();
  void client.outbox.retry(randomId);
  await pass(1);
  server.host.outcomes([{ status: 'sent', randomId }]);
  const states = new Set();
  opened.subscribe(() => states.add(opened.state));
  await pass(seconds);
  expect([opened.value, [...states]]).toEqual([1, [1]]);
});
