import 'fake-indexeddb/auto';
import { defineList, defineView, TabpostError } from 'tabpost';
import { startWorker } from 'tabpost/worker';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Streams } from '../../src/core/streams.ts';
import { ViewRecord } from '../../src/core/view-record.ts';
import { now } from '../../src/worker/clock.ts';
import { Preview } from '../../src/worker/preview.ts';
import { eventually, startOwner } from '../support/owner.ts';

const viewOf = (options) =>
  defineView({
    name: 'a',
    version: 1,
    keyOf: () => 'key',
    initial: () => 0,
    apply: (sum) => sum + 1,
    ...options,
  });
const recordOf = (view) =>
  new ViewRecord(view, 'key', { account: 'ann', isInOutbox: () => false, report() {} });

describe('a send whose update a reset has passed over', () => {
  const tooLong = (stream, snapshot = []) => ({ stream, reset: 'tooLong', snapshot });
  test.each([
    ["its stream's snapshot, and then another stream's reset", [tooLong('account', [1]), tooLong('seq')]],
    ['the same two the other way round', [tooLong('seq'), tooLong('account', [1])]],
    ['resets with no snapshot', [tooLong('account'), tooLong('seq')]],
  ])('counts once after %s', (_, resets) => {
    const record = recordOf(viewOf({ load: () => ({ state: 0 }) }));
    record.followAny(['account', 'seq']);
    for (const reset of resets) record.take(reset);
    record.take({ randomId: 'mine', state: 'sent', operation: 1, skipped: true });
    expect(record).toMatchObject({ state: 1, stale: true });
  });
});

test('a closed record is fetched again when the update of its send never came', async () => {
  let sum = 0;
  const view = viewOf({ idempotent: true, load: () => ({ state: sum, at: { main: '1' } }) });
  const open = (host) => {
    host.append('main', [], '1');
    host.ready();
    return {
      send([{ randomId }]) {
        sum += 1;
        host.outcomes([{ status: 'sent', randomId }]);
      },
    };
  };
  const { owner, tab, send } = await startOwner({ views: [view], transport: { open } });
  const address = { view: 'a', version: 1, key: 'key' };
  const shows = (state) =>
    eventually(() =>
      expect([...owner.views.records]).toMatchObject([{ record: { status: 'ready', state } }]),
    );
  owner.receive(tab, { t: 'open', address });
  await shows(0);
  owner.receive(tab, { t: 'close', address });
  await send([{}]);
  await eventually(() => expect(owner.outbox.confirmed.size).toBe(1));
  await owner.read(() => undefined);

  onTestFinished(() => vi.useRealTimers());
  for (let second = 0; second <= 90; second++) {
    vi.setSystemTime(now() + 1000);
    await owner.read(() => undefined);
  }
  expect(owner.outbox.entries.size).toBe(0);
  owner.receive(tab, { t: 'open', address });
  await shows(1);
});

test('a send that is confirmed at a pts which the cursor has passed waits for a difference', async () => {
  const histories = [Promise.withResolvers(), Promise.withResolvers()];
  const asked = [];
  const open = (host) => {
    host.ready({ main: 5 });
    return {
      difference: (_, cursor) => histories[asked.push(cursor) - 1].promise,
      send: ([{ randomId }]) => host.outcomes([{ status: 'sent', randomId, at: { stream: 'main', pts: 1 } }]),
    };
  };
  const { owner, send } = await startOwner({ transport: { open, echo: 'at' } });
  histories[0].resolve({ type: 'tooLong', cursor: { pts: 5, tag: 'lost' }, snapshot: [] });
  await eventually(() => expect(owner.streams.cursors().main).toBeDefined());
  await send([{}]);
  await eventually(() => expect(asked).toHaveLength(2));
  expect(owner.outbox.confirmed.size).toBe(1);
  histories[1].resolve({ type: 'tooLong', cursor: { pts: 1, tag: 'new' }, snapshot: [] });
  await eventually(() => expect(owner.outbox.entries.size).toBe(0));
});

test('a sent entry leaves with the snapshot that has its effect, though a new link begins before that is stored', async () => {
  const [snapshot, disk] = [Promise.withResolvers(), Promise.withResolvers()];
  const answers = [snapshot.promise];
  const open = (host) => {
    host.ready({ main: 0 });
    return {
      difference: () => answers.shift() ?? new Promise(() => undefined),
      send: ([{ randomId }]) => host.outcomes([{ status: 'sent', randomId, at: { stream: 'main', pts: 1 } }]),
    };
  };
  const { owner, feed, send } = await startOwner({ transport: { open, echo: 'at' } });
  const [randomId] = await send([{}]);
  await eventually(() => expect(owner.outbox.confirmed.size).toBe(1));
  await new Promise((stalled) => owner.read(() => stalled() ?? disk.promise));
  snapshot.resolve({ type: 'tooLong', cursor: { pts: 1, tag: 'a' }, snapshot: [{}] });
  await eventually(() => expect(owner.streams.cursors().main).toBeDefined());
  owner.streams.anticipate([], now());
  disk.resolve();
  await owner.read(() => undefined);
  expect(feed).toMatchObject([{ reset: 'first' }, { randomId, state: 'sent' }]);
});

describe('a preview that the server no longer reaches', () => {
  /** A load as of pts 500 comes while a difference is on its way. */
  async function previewed() {
    const streams = new Streams([['main', { pts: 0, tag: '' }]]);
    const record = recordOf(viewOf({ idempotent: true, streamOf: () => 'main', load() {} }));
    record.status = 'ready';
    const load = async () => ({ state: 500, at: { main: 500 } });
    const preview = new Preview(record, { account: 'ann', streams, load, changed() {} });
    streams.resume({ main: 500 }, 0);
    streams.takeFetches(0);
    await preview.fetch();
    return { streams, preview };
  }

  test('ends with the first difference asked for after it', async () => {
    const { streams, preview } = await previewed();
    streams.finishFetch('main', { type: 'empty' }, 0, 0);
    expect(preview.end()).toBe(false);
    expect(streams.takeFetches(Infinity).due).toHaveLength(1);
    expect(preview.end()).toBe(false);
    streams.finishFetch('main', { type: 'empty' }, 0, 0);
    expect(preview.end()).toBe(true);
  });

  test("ends with a new link's first difference, which may release entries that it lacks", async () => {
    const { streams, preview } = await previewed();
    streams.interrupt();
    expect(preview.end()).toBe(false);
    streams.anticipate(['main'], 0);
    streams.takeFetches(0);
    expect(preview.end()).toBe(false);
    streams.finishFetch('main', { type: 'empty' }, 0, 0);
    expect(preview.end()).toBe(true);
  });
});

test('a fill that waits for a slot starts when a snapshot has made a running one void', async () => {
  const answers = new Map();
  const load = (key) => new Promise((resolve) => answers.set(key, resolve));
  const view = viewOf({ keyOf: (data) => data.key, load });
  let source;
  const open = (host) => {
    source = host;
    host.append('main', [], '1');
    host.ready();
    return { send() {} };
  };
  const { owner, tab } = await startOwner({ views: [view], transport: { open } });
  const openKey = (key) => owner.receive(tab, { t: 'open', address: { view: 'a', version: 1, key } });
  for (const key of '0123456789') openKey(key);
  await eventually(() => expect(answers.size).toBe(10));
  openKey('waiting');
  await owner.read(() => undefined);
  source.reset('main', '2', [{ key: '0' }]);
  await eventually(() => expect([...owner.views.records][0].record.status).toBe('ready'));
  for (const _ of [1, 2, 3]) await owner.read(() => undefined);
  expect(answers.has('waiting')).toBe(false);
  answers.get('0')({ state: 1 });
  await eventually(() => expect(answers.has('waiting')).toBe(true));
});

test('a view that needs its source to start over waits for the attempts under way', async () => {
  const links = [];
  const open = (host) => {
    const link = { host, attempts: [], send: (attempts) => link.attempts.push(...attempts) };
    links.push(link);
    host.append('main', [], '1');
    host.ready();
    return link;
  };
  const { owner, tab, send } = await startOwner({ views: [viewOf()], transport: { open } });
  const [randomId] = await send([{}]);
  await eventually(() => expect(links[0].attempts).toHaveLength(1));
  // As after an eviction.
  owner.feed.views.get('a').complete = false;
  owner.receive(tab, { t: 'open', address: { view: 'a', version: 1, key: 'key' } });
  await eventually(() => expect([...owner.views.records]).toMatchObject([{ isLoading: true }]));
  expect(links[0].host.signal.aborted).toBe(false);
  links[0].host.outcomes([{ status: 'sent', randomId }]);
  await eventually(() => expect(links).toHaveLength(2));
});

test('with no updates, a sent entry can leave null as the state', () => {
  const record = recordOf(viewOf({ overlay: () => null }));
  record.take({ randomId: '1', state: 'sent', operation: {} });
  expect(record.state).toBe(null);
});

test('a load fails if the reducer throws on all of it', () => {
  const record = recordOf(viewOf({ apply: (sum, { by }) => sum + by }));
  expect(() => record.fill(0, [null, null])).toThrow(TypeError);
  record.fill(0, [null, { by: 2 }]);
  expect(record.state).toBe(2);
});

test('two views with one name are refused', () => {
  expect(() => startWorker({ views: [viewOf(), viewOf()], transport: {} })).toThrow(
    'Two views have the name "a"',
  );
});

test.for(['reply', 'update', 'deadline'])(
  "a list's load that has a new item before its send has an answer waits for the %s",
  async (end) => {
    const rows = [];
    const loaded = Promise.withResolvers();
    const view = defineList({
      name: 'a',
      version: 1,
      keyOf: () => 'key',
      idOf: ({ id }) => id,
      apply: (_last, row) => row,
      idempotent: true,
      load() {
        loaded.resolve();
        return { updates: rows };
      },
    });
    let link;
    const open = (host) => {
      link = host;
      host.append('main', [], '1');
      host.ready();
      return { send: ([{ payload }]) => rows.push({ ...payload, id: 7 }) };
    };
    const { owner, tab, send } = await startOwner({ views: [view], transport: { open } });
    const [randomId] = await send([{ text: 'milk' }]);
    await eventually(() => expect(rows).toHaveLength(1));
    owner.receive(tab, { t: 'open', address: { view: 'a', version: 1, key: 'key' } });
    await loaded.promise;
    await new Promise(setImmediate);
    await owner.read(() => undefined);
    const [{ record }] = owner.views.records;
    // The tabs show the entry under its provisional id.
    expect([...record.state.keys()]).toEqual([]);

    if (end === 'reply') link.outcomes([{ status: 'sent', randomId, result: { id: 7 } }]);
    else if (end === 'update') link.append('main', [{ data: rows[0], randomId }], '2');
    else vi.setSystemTime(now() + 5000);
    onTestFinished(() => vi.useRealTimers());
    await owner.read(() => undefined);
    expect([record.status, ...record.state.keys()]).toEqual(['ready', 7]);
  },
);

test('a refusal that a snapshot has overtaken does not make the view forbidden', async () => {
  const refusal = Promise.withResolvers();
  const load = vi.fn(() => ({ state: 1 })).mockImplementationOnce(() => refusal.promise);
  let link;
  const open = (host) => {
    link = host;
    host.ready();
    return { send() {} };
  };
  const { owner, tab } = await startOwner({
    views: [viewOf({ idempotent: true, load })],
    transport: { open },
  });
  owner.receive(tab, { t: 'open', address: { view: 'a', version: 1, key: 'key' } });
  await eventually(() => expect(load).toHaveBeenCalled());
  link.reset('main', '1', [{}]);
  await owner.read(() => undefined);
  refusal.reject(new TabpostError('forbidden', 'Not a member.'));
  await eventually(() => expect(load).toHaveBeenCalledTimes(2));
  expect([...owner.views.records]).toMatchObject([{ record: { status: 'ready', state: 1 } }]);
});
