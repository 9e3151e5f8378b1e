/** Bugs that the simulation found: the mixes of planted/regressions.ts, and tests for those that no mix meets often. */
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { LiveChat } from '../../src/chat/chat.ts';
import { chatList } from '../../src/chat/list/chat-list.ts';
import { Rows } from '../../src/chat/list/rows.ts';
import { chatListView } from '../../src/chat/list/view.ts';
import { Timeline } from '../../src/chat/timeline.ts';
import { Commands } from '../../src/client/commands.ts';
import { OutboxMirror } from '../../src/client/outbox-mirror.ts';
import { Replica } from '../../src/client/replica.ts';
import { Outbox } from '../../src/core/outbox.ts';
import { Streams } from '../../src/core/streams.ts';
import { ViewRecord } from '../../src/core/view-record.ts';
import { routeTransport } from '../../src/transports/route.ts';
import { webSocketTransport } from '../../src/transports/websocket.ts';
import { applyCommands } from '../../src/worker/commands.ts';
import { OpenRecord } from '../../src/worker/open-record.ts';
import { bundle } from './bundle.ts';
import { REGRESSIONS } from './planted/regressions.ts';
import { findFailure } from './schedule.ts';

const SEEDS = 20;

const product = await bundle();

test.each(Object.keys(REGRESSIONS))('the mix for %s passes', async (name) => {
  expect(await findFailure(product, REGRESSIONS[name].focus, SEEDS)).toBeUndefined();
});

describe('a send that its tab offers again', () => {
  const draft = (randomId, fields = {}) => ({
    randomId,
    lane: 'a',
    payload: { body: 'old' },
    size: 2,
    shownAt: 0,
    ...fields,
  });
  const edit = draft('edit', {
    parent: { randomId: 'message', field: 'id', bound: true, merge: { body: 'new' } },
  });
  const makeOutbox = () =>
    new Outbox([], { pipelined: true, cancels: true, dedupWindowMs: () => Infinity }, 0);

  test('is frozen for a new owner, but only if an earlier one was offered it', () => {
    const commands = new Commands('ann', 'tab');
    commands.push({ t: 'send', draft: draft('offered') }, () => {});
    commands.takeOffers();
    commands.push({ t: 'send', draft: draft('new') }, () => {});
    commands.rewind();
    const again = JSON.parse(commands.takeOffers()[0].commands);
    expect(again.map(({ draft }) => draft.frozen)).toEqual([true, undefined]);
  });

  test('is in doubt if it was stashed, and its tab comes back from bfcache to no worker', () => {
    const commands = new Commands('ann', 'tab');
    const [stashed, later] = [vi.fn(), vi.fn()];
    const error = { code: 'worker-unavailable', message: '' };
    commands.push({ t: 'send', draft: draft('stashed') }, stashed);
    commands.stash([]);
    commands.unstash();
    commands.push({ t: 'send', draft: draft('later') }, later);
    commands.fail(error, 'final');
    expect(stashed).toHaveBeenCalledWith(error, true);
    expect(later).toHaveBeenCalledWith(error, false);
  });

  test.each(['sent', 'cancelled'])('that the owner knows as %s makes no entry', (state) => {
    const outbox = makeOutbox();
    outbox.add(draft('message', { frozen: true, doubt: { accepted: { at: 0 } } }), 'tab', 0, (randomId) => ({
      randomId,
      state,
    }));
    expect(outbox.entries.size).toBe(0);
  });

  test.each([
    [true, 'queued'],
    [undefined, 'failed'],
  ])('with isRetry %s leaves an edit that failed for want of it %s', async (isRetry, state) => {
    const outbox = makeOutbox();
    const failed = outbox.add(edit, 'other', 0);
    const owner = { outbox, savedCommands: { get: () => 0, set() {} }, tabs: { living: new Map() } };
    await applyCommands(owner, 'tab', [{ t: 'send', n: 1, draft: draft('message'), isRetry }], false, []);
    expect(failed.state).toBe(state);
  });

  test.each([
    ['retried', 'sent', { isRetry: true }],
    ['retried', 'cancelled', { isRetry: true }],
    ['stashed again', 'sent', { error: { code: 'storage-full', message: '' } }],
  ])('is dropped when it is %s, if its stashed copy has ended as %s', async (_, state, fields) => {
    const outbox = makeOutbox();
    const feed = { settlements: async () => [{ randomId: 'message', state }] };
    const owner = { outbox, feed, savedCommands: { get: () => 0, set() {} }, tabs: { living: new Map() } };
    const send = { t: 'send', n: 2, draft: draft('message', { frozen: true }), ...fields };
    await applyCommands(owner, 'tab', [send], false, []);
    expect(outbox.entries.size).toBe(0);
  });

  test('is not changed by an edit if its lost copy may have been sent', () => {
    const outbox = makeOutbox();
    const message = outbox.add(draft('message', { frozen: true }), 'tab', 0);
    expect(outbox.add(edit, 'tab', 0)?.state).toBe('queued');
    expect(message.payload).toEqual({ body: 'old' });
  });

  test('asks for the result if the lost copy was sent in another form', () => {
    const outbox = makeOutbox();
    outbox.add(draft('message'), 'tab', 0);
    outbox.lanes.take(0, { checks: false });
    outbox.answer(
      { randomId: 'message', status: 'rejected', error: { code: 'key-reused', message: '' } },
      0,
      0,
    );
    expect(outbox.lanes.take(0, { checks: false }).attempts).toMatchObject([
      { randomId: 'message', cancel: true },
    ]);
  });

  test('is not sent on account of its edit when it is a reply to a message that is missing', () => {
    const outbox = makeOutbox();
    outbox.add(edit, 'tab', 0);
    const reply = outbox.add(draft('message', { parent: { randomId: 'gone', field: 'replyTo' } }), 'tab', 0);
    expect(reply.state).toBe('failed');
  });

  test('brings back the edit that waited for it, which no retry sends alone', () => {
    const outbox = makeOutbox();
    const waiting = outbox.add(edit, 'tab', 0);
    outbox.retry(waiting, 0);
    expect(waiting).toMatchObject({ state: 'failed', error: { code: 'parent-failed' } });
    outbox.add(draft('message'), 'tab', 0, undefined, true);
    outbox.confirm('message', { id: 7 }, undefined);
    expect(outbox.lanes.take(0, { checks: false }).attempts).toMatchObject([
      { randomId: 'edit', payload: { id: 7 } },
    ]);
  });
});

describe('a send names its parent by id once its tab knows that, since a full disk makes the owner forget', () => {
  function sendWithEdit() {
    const offers = [];
    const command = (body, answer) => offers.push({ ...body, answer });
    const mirror = new OutboxMirror({
      session: { command, unsaved: { count: 0, bytes: 0 } },
      status: () => ({ waiting: 0, bytes: 0 }),
      pendingDelayMs: () => 0,
      changed() {},
    });
    const message = mirror.send('a', {});
    const edit = mirror.send('a', {}, { parent: { randomId: message.key, field: 'id', bound: true } });
    return { offers, mirror, message, edit };
  }

  test('when its command still waits for an owner', () => {
    const { offers, mirror, message } = sendWithEdit();
    mirror.settle({ randomId: message.key, state: 'sent', result: { id: 7 } });
    expect(offers[1].draft).toMatchObject({ payload: { id: 7 }, parent: undefined });
  });

  test('when it is offered again', () => {
    const { offers, mirror, message, edit } = sendWithEdit();
    offers[1].answer({ code: 'storage-full', message: '' }, false);
    mirror.settle({ randomId: message.key, state: 'sent', result: { id: 7 } });
    mirror.retry(edit.key);
    expect(offers[2].draft).toMatchObject({ randomId: edit.key, payload: { id: 7 }, parent: undefined });
  });

  test('when a new owner has it as it was before the parent was confirmed', () => {
    const mirror = new OutboxMirror({ pendingDelayMs: () => 0, changed() {} });
    const parent = { randomId: 'message', field: 'id', bound: true };
    const stored = [{ randomId: 'message' }, { randomId: 'edit', parent }].map((fields) => ({
      ...fields,
      state: 'queued',
      payload: {},
    }));
    mirror.merge(stored);
    mirror.take('message', { t: 'confirmed', result: { id: 7 } });
    mirror.merge(stored);
    expect(mirror.held.get('edit').entry.payload).toEqual({ id: 7 });
  });

  test('when a chat that is still opening shows the parent, which has left the outbox', () => {
    const send = vi.fn();
    const entries = [{ key: 'message', id: 7, state: 'sent', payload: { type: 'chat.send' } }];
    new LiveChat('a', { send }, { state: new Timeline(10), entries }).react('message', '+');
    expect(send).toHaveBeenCalledWith('a', expect.objectContaining({ id: 7 }), { parent: undefined });
  });
});

test("an action on a failed edit's row is for the message that the edit was meant for", () => {
  const send = vi.fn();
  const entries = [{ key: 'edit', state: 'failed', payload: { type: 'chat.edit', id: 7 } }];
  new LiveChat('a', { send }, { state: new Timeline(10), entries }).edit('edit', 'again');
  expect(send.mock.calls).toMatchObject([['a', { id: 7, body: 'again' }, { parent: undefined }]]);
});

test('an entry that a tab first sees as sent has its real id, and leaves after a gap in the feed', () => {
  const mirror = new OutboxMirror({ pendingDelayMs: () => 0, changed() {} });
  mirror.merge([{ randomId: 'a', lane: 'a', payload: {}, state: 'sent', result: { id: 7 } }]);
  expect(mirror.entries).toMatchObject([{ state: 'sent', id: 7 }]);
  mirror.reconcile([], []);
  expect(mirror.entries).toEqual([]);
});

test("a retry's handle follows an entry that leaves and comes back before the retry is saved", async () => {
  const command = vi.fn();
  const mirror = new OutboxMirror({
    session: { command, tab: 'this' },
    pendingDelayMs: () => 0,
    changed() {},
  });
  const entry = { randomId: 'a', lane: 'a', payload: {}, state: 'failed', tab: 'other' };
  mirror.merge([entry]);
  const { settled } = mirror.retry('a');
  mirror.reconcile([], []);
  mirror.merge([{ ...entry, state: 'queued' }]);
  command.mock.calls[0][1]();
  mirror.settle({ randomId: 'a', state: 'sent' });
  expect(await Promise.race([settled, 'waiting'])).toBe('sent');
});

test('an edit that arrives in the same turn as the discard of its message is cancelled with it', () => {
  const outbox = new Outbox([], {}, 0);
  const draft = { lane: 'a', payload: {}, size: 2, shownAt: 0 };
  outbox.discard(outbox.add({ ...draft, randomId: 'message' }, 'tab', 0));
  outbox.add(
    { ...draft, randomId: 'edit', parent: { randomId: 'message', field: 'id', bound: true } },
    'tab',
    0,
  );
  expect(outbox.entries.size).toBe(0);
});

test('a retry that fails for want of a parent says so, whatever stopped the entry before', () => {
  const outbox = new Outbox([], {}, 0);
  const parent = { randomId: 'gone', field: 'id', bound: true };
  const edit = outbox.add(
    { randomId: 'edit', lane: 'a', payload: {}, size: 2, shownAt: 0, parent },
    'tab',
    0,
  );
  outbox.stop(edit, { code: 'storage-full', message: '' });
  outbox.retry(edit, 0);
  expect(edit).toMatchObject({ state: 'failed', error: { code: 'parent-failed' } });
});

test('a reply in doubt goes behind its message when that is retried, and takes its own dependents along', () => {
  const outbox = new Outbox([], { pipelined: true, dedupWindowMs: () => Infinity }, 0);
  const add = (randomId, fields) =>
    outbox.add({ randomId, lane: 'a', payload: {}, size: 2, shownAt: 0, ...fields }, 'tab', 0);
  const message = add('message');
  const reply = add('reply', {
    parent: { randomId: 'message', field: 'replyTo' },
    doubt: { accepted: { at: 0 } },
  });
  add('edit', { parent: { randomId: 'reply', field: 'id', bound: true } });
  outbox.stop(message, { code: 'refused', message: '' });
  outbox.retry(reply, 0);
  expect([...outbox.lanes.get('a').queue].map(({ randomId }) => randomId)).toEqual([
    'message',
    'reply',
    'edit',
  ]);
  expect(outbox.lanes.take(0, { checks: false }).attempts).toMatchObject([{ randomId: 'message' }]);
});

test("a cursor from a history that the server has lost does not count as having a send's update", () => {
  const streams = new Streams([['account', { pts: 9, tag: 'old' }]]);
  const at = { stream: 'account', pts: 1 };
  streams.resume({ account: 1 }, 0);
  expect(streams.awaits(at)).toBe(true);
  streams.finishFetch('account', { type: 'tooLong', cursor: { pts: 1, tag: 'new' }, snapshot: [] }, 0, 0);
  expect(streams.awaits(at)).toBe(false);
});

test("a cursor that the connection has yet to check does not count as having a riding send's update", () => {
  const streams = new Streams([['account', { pts: 9, tag: 'old' }]]);
  const at = { stream: 'account', pts: 1 };
  streams.resume({}, 0);
  streams.interrupt();
  streams.anticipate([], 0);
  expect(streams.awaits(at)).toBe(true);
  streams.resume({}, 0);
  expect(streams.awaits(at)).toBe(false);
});

test('a second welcome does not vouch for a cursor whose difference is on its way', () => {
  const streams = new Streams([['account', { pts: 9, tag: 'old' }]]);
  streams.resume({ account: 1 }, 0);
  streams.takeFetches(0);
  streams.resume({}, 0);
  expect(streams.awaits({ stream: 'account', pts: 1 })).toBe(true);
});

test("a second welcome's head is reached, though the difference that was on its way ends before it", () => {
  const streams = new Streams([['account', { pts: 1, tag: 'a' }]]);
  streams.resume({ account: 2 }, 0);
  streams.takeFetches(0);
  streams.resume({ account: 3 }, 0);
  streams.finishFetch('account', { type: 'difference', updates: [{ stream: 'account', pts: 2 }] }, 0, 0);
  expect(streams.takeFetches(1000).due.map(([stream]) => stream)).toEqual(['account']);
});

test("a route's welcome names a stream as behind, though a view is reading its snapshot", async () => {
  const welcome = Promise.withResolvers();
  const lifetime = new AbortController();
  onTestFinished(() => {
    lifetime.abort();
    vi.unstubAllGlobals();
  });
  vi.stubGlobal('location', { href: 'http://app.test/' });
  vi.stubGlobal('fetch', async (_, { headers }) => {
    await (new Headers(headers).has('tabpost-listen') ? welcome.promise : new Promise(() => {}));
    const text = 'data: {"t":"welcome","behind":{"account":0}}\n\n';
    return new Response(text, { headers: { 'content-type': 'text/event-stream' } });
  });
  const cursors = () => ({ account: { pts: 0, tag: 'lost' } });
  const host = {
    signal: lifetime.signal,
    token: async () => {},
    cursors,
    opening() {},
    heads() {},
    ready: vi.fn(),
  };
  const link = routeTransport({ url: '/sync' }).open(host);
  link.difference('account', undefined).catch(() => {});
  welcome.resolve();
  await vi.waitFor(() => expect(host.ready).toHaveBeenCalledWith({ account: 0 }));
});

/** A record of a view on the stream `account`, whose cursor is at 7 and unchecked, once its first fill has landed. */
async function filled(fields, entries = [], isChecked = false) {
  const load = vi.fn(() => ({ state: 1, at: { account: 7 } }));
  const view = { initial: () => 0, streamOf: () => 'account', load, ...fields };
  const streams = new Streams([['account', { pts: 7, tag: 'a' }]]);
  if (isChecked) streams.resume({}, 0);
  const turned = Promise.withResolvers();
  const host = {
    streams,
    signal: new AbortController().signal,
    backend: {
      hasPts: true,
      resumable: () => streams.cursors(),
      connection: { link: {} },
      query: (_name, _params, place) => Object.assign(place, { at: { account: 8 } }),
    },
    outbox: { entries },
    tokens: { confirmSignIn() {}, run: (read) => read() },
    turn: turned.resolve,
  };
  const open = new OpenRecord(new ViewRecord(view, 'key', { isInOutbox: () => true }), { touch() {} }, host);
  open.advance(true, false);
  await turned.promise;
  open.advance(true, false);
  return { open, load, streams, host };
}

test('a fill that was ahead of its stream is made again once that has caught up', async () => {
  const { open, load, streams } = await filled({ idempotent: true });
  open.wake();
  open.advance(true, false);
  expect([open.record.status, load.mock.calls.length]).toEqual(['ready', 1]);
  streams.resume({}, 0);
  open.advance(true, false);
  expect(load).toHaveBeenCalledTimes(2);
});

test('a fill whose answer is past the cursor lands at once, and is made again', async () => {
  const load = (_key, _params, { query }) => query('newest').then(() => ({ state: 1 }));
  const { record } = (await filled({ idempotent: true, load }, [], true)).open;
  expect([record.status, record.stale]).toEqual(['ready', true]);
  expect((await filled({ idempotent: true }, [], true)).open.record.stale).toBe(false);
});

test('a fill that spans streams is made again if any of them was behind', async () => {
  const spanning = { idempotent: true, streamOf: undefined, reset: (state) => state };
  const load = (_key, _params, { query }) => query('page').then(() => ({ state: 1 }));
  expect((await filled({ ...spanning, load }, [], true)).open.record.stale).toBe(true);
  expect((await filled(spanning, [], true)).open.record.stale).toBe(false);
});

test('a load that waits for its updates is dropped with its link, since the server may be restored', async () => {
  const { open, streams, host } = await filled({ load: () => ({ state: 1, at: { account: 8 } }) }, [], true);
  host.backend.connection.link = {};
  streams.push([{ stream: 'account', pts: 8, data: null }], 0);
  open.advance(false, false);
  expect(open.record).toMatchObject({ status: 'loading', state: 0 });
});

test('an entry whose update has come stays hidden when a rollback brings an owner that lacks the view', () => {
  const replica = new Replica({ initial: () => 0, apply: (count) => count + 1 }, 'key', 'ann');
  replica.take({ status: 'ready', state: '0', arrived: [] });
  replica.show('sent', { key: 'sent' });
  replica.apply({ data: 1, randomId: 'sent' });
  replica.take({ status: 'loading', error: { code: 'unknown-view', message: '' } });
  expect([replica.state, replica.entries]).toEqual([1, []]);
});

test("a stream's first snapshot joins a record that was filled from the snapshots of others", () => {
  const view = { initial: () => [], apply: (list, item) => [...list, item] };
  const record = new ViewRecord(
    view,
    'key',
    {},
    { state: [], status: 'ready', streams: ['seq'], exact: ['seq'] },
  );
  record.take({ stream: 'account', reset: 'first', snapshot: ['note'] });
  expect(record.state).toEqual(['note']);
});

test('a confirmed entry is not laid over a fill that has its update', async () => {
  const entries = [7, 8].map((pts) => ({ randomId: `at ${pts}`, at: { stream: 'account', pts } }));
  expect((await filled({}, entries)).open.record.arrived).toEqual(['at 7']);
});

test("a tab asks for a doubtful row that the owner's longer list has no doubt of", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const state = new Rows({ rows: [{ chat: { id: 'far' }, doubtful: true }], hasGap: false, outside: [] });
  const load = vi.fn(async () => state.remove('far'));
  const view = { state, value: [], load, subscribe: (listener) => listener() };
  chatList({ view: () => view, status: { connection: 'online' }, onStatus() {} }).subscribe(() => {});
  expect(load).not.toHaveBeenCalled();
  await vi.runAllTimersAsync();
  expect(load.mock.calls).toEqual([[{ ids: ['far'] }]]);
});

test('a chat that is not loaded is looked up when its message comes already retracted', () => {
  const update = { type: 'chats.retracted', chat: 'far', id: '1-a' };
  expect(chatListView.keyOf(update)).toBeDefined();
  expect(new Rows({ rows: [], hasGap: false, outside: [] }).apply(update, 'ann').doubtful).toEqual(['far']);
});

test('a row from a history that the server has lost is fetched again at the next message of its chat', () => {
  const message = (position, sentAt) => ({
    id: `${position}-${sentAt}`,
    position,
    sentAt,
    from: 'cy',
    body: {},
  });
  const row = { chat: { id: 'a' }, head: 7, recent: [message(7, 700)], readPosition: 0, later: [] };
  const rows = new Rows({ rows: [row], hasGap: false, outside: [] });
  const hear = (each) => rows.apply({ type: 'chat.message', chat: 'a', message: each }, 'ann').doubtful;
  expect(hear(message(5, 500))).toEqual([]);
  expect(hear(message(7, 700))).toEqual([]);
  expect(hear(message(5, 900))).toEqual(['a']);
});

test('a channel is fetched though the snapshot of `seq` has swallowed its `join`', () => {
  const streams = new Streams([]);
  streams.resume({ seq: 4 }, 0);
  streams.takeFetches(0);
  const snapshot = { type: 'tooLong', cursor: { pts: 5, tag: '' }, snapshot: [], channels: ['channel:a'] };
  streams.finishFetch('seq', snapshot, 0, 0);
  expect(streams.takeFetches(0).due.map(([stream]) => stream)).toEqual(['channel:a']);
});

test('a lost pong ends the connection, because no later one repeats its heads', async () => {
  const sockets = [];
  class FakeSocket {
    constructor() {
      sockets.push(this);
    }
    send() {}
    close() {}
  }
  vi.stubGlobal('WebSocket', FakeSocket);
  vi.stubGlobal('location', { href: 'http://app.test/' });
  const lifetime = new AbortController();
  onTestFinished(() => {
    lifetime.abort();
    vi.unstubAllGlobals();
  });
  const host = {
    signal: lifetime.signal,
    token: async () => {},
    cursors: () => ({}),
    ready() {},
    heads() {},
    lost: vi.fn(),
  };
  const link = webSocketTransport({ url: '/sync' }).open(host);
  await vi.waitFor(() => expect(sockets).toHaveLength(1));
  const receive = (frame) => sockets[0].onmessage({ data: JSON.stringify(frame) });
  receive({ t: 'welcome', behind: {} });
  for (let pings = 0; pings < 3; pings++) link.probe();

  receive({ t: 'pong', id: 1, heads: {} });
  expect(host.lost).not.toHaveBeenCalled();
  receive({ t: 'pong', id: 3, heads: {} });
  expect(host.lost.mock.calls.map(([{ code }]) => code)).toEqual(['invalid-frame']);
});
