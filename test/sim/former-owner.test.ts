/** Races between owners that the simulation found, and that too few schedules meet for a fixed set to hold them. */
import 'fake-indexeddb/auto';
import { expect, onTestFinished, test, vi } from 'vitest';
import { OutboxMirror } from '../../src/client/outbox-mirror.ts';
import { TAB_PROTOCOL_VERSION } from '../../src/protocol/names.ts';
import { Database } from '../../src/storage/database.ts';
import { Election } from '../../src/worker/election.ts';

const lifetime = new AbortController();
const open = (account) => Database.open(account, lifetime.signal, () => {});

/** An owner takes many turns of the event loop to start, which a busy machine stretches past the default of 1 s. */
const eventually = (check) => vi.waitFor(check, { timeout: 25_000, interval: 5 });

let channel;
class FakeChannel {
  postMessage = vi.fn();
  constructor() {
    channel = this;
  }
}

/** An election whose lock requests are recorded. If `granted`, it is the owner until the test ends. */
function makeElection(account, granted) {
  const requests = [];
  const { promise: stolen, reject: steal } = Promise.withResolvers();
  const request = (name, options, serve) => {
    const isFirst = requests.push({ name, ...options }) === 1;
    return granted && isFirst ? Promise.race([serve(), stolen]) : new Promise(() => {});
  };
  if (granted) onTestFinished(() => steal());
  vi.stubGlobal('navigator', { locks: { request } });
  vi.stubGlobal('BroadcastChannel', FakeChannel);
  const options = { transport: { open: () => ({ send() {} }) } };
  const election = new Election(account, options, '1');
  return { election, requests, hear: (data) => channel.onmessage({ data }) };
}

test('a former owner cannot read what its successor stores', async () => {
  const former = await open('reads');
  await (await open('reads')).commit([['feed', 1, '[]']]);
  await expect(former.getAll('feed')).rejects.toMatchObject({ code: 'fenced' });
  await expect(former.get('meta', 'owner')).rejects.toMatchObject({ code: 'fenced' });
});

test('a tab still hears the owner when an attach that it gave up on arrives last', () => {
  const { election, hear } = makeElection('attach', false);
  const [current, abandoned] = [vi.fn(), vi.fn()];
  election.attach('tab', current);
  election.attach('tab', abandoned);
  election.detach('tab', abandoned);
  hear({ t: 'down', owner: 'owner', tab: 'tab', messages: [{ t: 'pong' }] });
  expect(current).toHaveBeenCalledWith('owner', [{ t: 'pong' }]);
});

test('a tab that knows no owner can unseat a holder of the lock that never announced itself', () => {
  const { election, hear, requests } = makeElection('steal', false);
  hear({ t: 'owner', owner: 'former', build: '1', startedAt: 0 });
  election.steal('earlier');
  expect(requests.at(-1).steal).toBeUndefined();
  election.steal('');
  expect(requests.at(-1).steal).toBe(true);
});

test('a newer build whose storage failed asks an older owner to yield later, and not at once', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout'] });
  onTestFinished(() => vi.useRealTimers());
  vi.spyOn(Database, 'open').mockRejectedValueOnce(new Error('The database is blocked.'));
  const { election, hear } = makeElection('succession', true);
  await new Promise((resolve) => election.attach('tab', resolve, 2));
  const announce = () => hear({ t: 'owner', owner: 'older', build: '0', startedAt: 1 });
  channel.postMessage.mockImplementation(({ t }) => t === 'who' && announce()).mockClear();
  announce();
  await vi.advanceTimersByTimeAsync(10_000);
  expect(channel.postMessage).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(30_000);
  expect(channel.postMessage).toHaveBeenCalledWith({ t: 'yield', owner: 'older' });
});

test('the owner answers through the relay when a tab has left its dead port behind', async () => {
  const { election, hear } = makeElection('relay', true);
  const deadPort = vi.fn();
  election.attach('tab', deadPort);
  await eventually(() => expect(deadPort).toHaveBeenCalled());
  const [owner] = deadPort.mock.calls[0];
  hear({ t: 'up', owner, tab: 'tab', messages: [{ t: 'ping' }] });
  await eventually(() =>
    expect(channel.postMessage).toHaveBeenCalledWith({
      t: 'down',
      owner,
      tab: 'tab',
      messages: expect.arrayContaining([{ t: 'pong' }]),
    }),
  );
});

test('a new owner keeps a sent entry whose stream has no stored cursor yet', async () => {
  const at = { stream: 'channel:new', pts: 1 };
  const entry = {
    randomId: 'a',
    lane: 'a',
    payload: {},
    size: 2,
    order: 0,
    state: 'sent',
    restored: true,
    at,
  };
  await (await open('sent')).commit([['outbox', 0, [0, JSON.stringify([entry])]]]);
  const { election } = makeElection('sent', true);
  const heard = [];
  election.attach('tab', (owner, messages) => {
    heard.push(...messages);
    if (messages[0].t === 'owner')
      election.post(owner, 'tab', [{ t: 'hello', id: 1, version: TAB_PROTOCOL_VERSION }]);
  });
  await eventually(() =>
    expect(heard).toContainEqual(expect.objectContaining({ t: 'welcome', entries: [entry] })),
  );
});

test('a tab passes on a confirmation that the last owner told it of and never stored', async () => {
  const entry = { randomId: 'a', lane: 'a', payload: {}, size: 2, order: 0, state: 'queued', restored: true };
  await (await open('confirm')).commit([
    ['outbox', 0, [0, JSON.stringify([{ ...entry, state: 'unknown' }])]],
  ]);
  const { election } = makeElection('confirm', true);
  let owner;
  const command = (body) =>
    election.post(owner, 'tab', [{ t: 'commands', tab: 'tab', commands: [{ ...body, n: 1 }] }]);
  const mirror = new OutboxMirror({ session: { command }, pendingDelayMs: () => 1000, changed() {} });
  mirror.merge([entry]);
  mirror.take('a', { t: 'confirmed', result: { id: 7 } });

  const feed = [];
  election.attach('tab', (from, messages) => {
    owner = from;
    for (const { t, entries, json } of messages) {
      if (t === 'owner') election.post(owner, 'tab', [{ t: 'hello', id: 1, version: TAB_PROTOCOL_VERSION }]);
      if (t === 'welcome') mirror.merge(entries);
      if (t === 'feed') feed.push(...JSON.parse(json));
    }
  });
  await eventually(() => expect(feed).toEqual([{ randomId: 'a', state: 'sent', result: { id: 7 } }]));
});

test('a send that its tab offers again is not added beside the entry that it was merged into', async () => {
  const { election } = makeElection('merged', true);
  const heard = [];
  let owner;
  election.attach('tab', (from, messages) => {
    owner = from;
    heard.push(...messages);
  });
  async function ask(message, answer) {
    election.post(owner, 'tab', [message]);
    await eventually(() => expect(heard).toContainEqual(expect.objectContaining(answer)));
  }
  const hello = (id) => ask({ t: 'hello', id, version: TAB_PROTOCOL_VERSION }, { t: 'welcome', id });
  function send(n, randomId, fields) {
    const draft = { randomId, lane: 'a', payload: { text: randomId }, size: 20, shownAt: 0, ...fields };
    return ask({ t: 'commands', tab: 'tab', commands: [{ t: 'send', draft, n }] }, { t: 'saved', n });
  }
  await eventually(() => expect(owner).toBeDefined());
  await hello(1);
  await send(1, 'first', { mergeKey: 'edit' });
  await send(2, 'second', { mergeKey: 'edit' });
  // The tab was told that saving had failed, and its user has pressed Retry.
  await send(3, 'second', { frozen: true, doubt: { accepted: { at: 0 } } });
  await hello(2);
  const { entries } = heard.findLast(({ t }) => t === 'welcome');
  expect(entries).toMatchObject([{ randomId: 'first', payload: { text: 'second' } }]);
});
