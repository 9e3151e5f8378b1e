/** What the user is told, and what the server ends up with, for a real owner over real HTTP. */
import 'fake-indexeddb/auto';
import { httpTransport } from 'tabpost/worker';
import { expect, onTestFinished, test, vi } from 'vitest';
import { DEPLOY_WAIT_MS } from '../../src/core/lanes.ts';
import { openRecorded, startBackend } from '../package/http-backend.ts';
import { eventually, startOwner } from '../support/owner.ts';

const DAY_MS = 86_400_000;
const STORED = { 'tabpost-outcome': 'stored' };
const ok = (response) => response.end('{}');
const cut = (response) => response.destroy();
const answer =
  (status, body = '', headers = {}) =>
  (response) =>
    response.writeHead(status, headers).end(body);
const inTurn =
  (...answers) =>
  (response) =>
    (answers.length > 1 ? answers.shift() : answers[0])(response);

/** Sends one entry. `respond(response, request)` answers every request. */
async function sendOne(options, respond) {
  const { url, requests } = await startBackend((request, response) => respond(response, request));
  const request = (attempt) => (options.request ?? ((_attempt, parts) => parts))(attempt, { url, json: 1 });
  const { owner, send, command } = await startOwner({
    transport: httpTransport({ ...options, request, concurrentAccounts: true }),
  });
  const [randomId] = await send(['text']);
  const entry = owner.outbox.entries.get(randomId);
  const posts = () => requests.filter(({ method }) => method === 'POST');
  return {
    owner,
    entry,
    posts,
    keys: () => posts().map(({ headers }) => headers['idempotency-key'].replace(randomId, 'key')),
    retry: () => command({ t: 'retry', randomId }),
    reaches: (state) => eventually(() => expect(entry.state).toBe(state)),
  };
}

/** Stores each key's first answer, errors included. */
function storing(replayHeaders, ...answers) {
  const stored = new Map();
  return (response, { headers }) => {
    const key = headers['idempotency-key'];
    const isReplay = stored.has(key);
    if (!isReplay) stored.set(key, answers.shift());
    const { status, isLost } = stored.get(key);
    if (isLost && !isReplay) cut(response);
    else response.writeHead(status, isReplay ? replayHeaders : {}).end('{}');
  };
}

test.for([
  ["a proxy's 404", answer(404), 'unknown'],
  ["a proxy's 403", answer(403, '<h1>Forbidden</h1>'), 'unknown'],
  ["the server's stored refusal", answer(404, '', STORED), 'failed'],
  ['a replayed refusal', answer(402, '', { 'idempotent-replayed': 'true' }), 'failed'],
])('after a lost reply, %s leaves the entry as it truly is', async ([, second, state]) => {
  const { reaches } = await sendOne({ dedupWindowMs: DAY_MS }, inTurn(cut, second));
  await reaches(state);
});

test('after a lost reply, a request function that throws leaves the entry in doubt', async () => {
  const request = ({ inDoubt }, parts) => (inDoubt ? Promise.reject(new Error('No such room')) : parts);
  const { reaches } = await sendOne({ dedupWindowMs: DAY_MS, request }, cut);
  await reaches('unknown');
});

test.for([503, 521, 522, 530])(
  'without dedup, an outage that a CDN answers with %i only waits',
  async (status) => {
    const { reaches, posts } = await sendOne({}, inTurn(answer(status), ok));
    await reaches('sent');
    expect(posts()).toHaveLength(1);
  },
);

test.for([
  [521, 'sent', 2],
  [408, 'unknown', 1],
  [524, 'unknown', 1],
])('without dedup, a send that gets %i ends as %s', async ([status, state, count]) => {
  const { reaches, posts } = await sendOne({}, inTurn(ok, answer(status), ok));
  await reaches(state);
  expect(posts()).toHaveLength(count);
});

test('with dedup, what is written offline is in no doubt, so a refusal fails it', async () => {
  vi.stubGlobal('navigator', { locks: navigator.locks, onLine: false });
  onTestFinished(() => vi.unstubAllGlobals());
  const { entry, reaches } = await sendOne({ dedupWindowMs: DAY_MS }, (response) =>
    (navigator.onLine ? answer(422) : cut)(response),
  );
  await eventually(() => expect(entry.error?.code).toBe('network'));
  navigator.onLine = true;
  await reaches('failed');
});

test('with dedup, only the send that finds the server gone is in doubt, and a healthy one gets no probe', async () => {
  let isDown = false;
  const { url, requests } = await startBackend((_request, response) => (isDown ? cut : ok)(response));
  const { link, seen } = openRecorded(httpTransport({ url, dedupWindowMs: DAY_MS }));
  async function send(attempt) {
    link.send([attempt]);
    await eventually(() => expect(seen.outcomes).toHaveLength(1));
    const { status, unsent } = seen.outcomes.pop();
    return [status, unsent, requests.splice(0).at(0).method];
  }
  expect(await send({ randomId: 'a' })).toEqual(['sent', undefined, 'POST']);
  isDown = true;
  expect(await send({ randomId: 'b' })).toEqual(['retry', undefined, 'POST']);
  expect(await send({ randomId: 'c' })).toEqual(['retry', true, 'HEAD']);
  isDown = false;
  expect(await send({ randomId: 'b', inDoubt: true })).toEqual(['sent', undefined, 'POST']);
  expect(await send({ randomId: 'c' })).toEqual(['sent', undefined, 'POST']);
});

test('without dedup, a send made just after an answer has a probe of its own', async () => {
  const { url, stop, start } = await startBackend((_request, response) => ok(response));
  const { owner, send } = await startOwner({ transport: httpTransport({ url, concurrentAccounts: true }) });
  const drained = () => eventually(() => expect(owner.outbox.entries.size).toBe(0));
  await send(['one']);
  await drained();
  await stop();
  const entry = owner.outbox.entries.get((await send(['two']))[0]);
  await eventually(() => expect(entry.error).toBeDefined());
  expect(entry.doubt).toBeUndefined();
  await start();
  await drained();
});

test('the probe has no query, which a script may act on whatever the method', async () => {
  const request = (_attempt, { url }) => ({ url: `${url}/say.php?text=hi&token=secret` });
  const seen = [];
  const { reaches } = await sendOne({ request }, (response, { method, url }) => {
    seen.push(`${method} ${url}`);
    ok(response);
  });
  await reaches('sent');
  expect(seen).toEqual(['HEAD /say.php', 'POST /say.php?text=hi&token=secret']);
});

test('a repeat that is held up past its time does not leave', async () => {
  const request = async ({ repeatWithinMs = 0 }, parts) => {
    await new Promise((resolve) => setTimeout(resolve, repeatWithinMs + 20));
    return parts;
  };
  const { reaches, posts } = await sendOne({ dedupWindowMs: 1600, check: false, request }, inTurn(cut, ok));
  await reaches('unknown');
  expect(posts()).toHaveLength(1);
});

test.for([
  ['the same device', 'A', 'sent', 3],
  ['a new device', 'B', 'unknown', 2],
])('after a lost reply and a 401, a login on %s ends as it should', async ([, next, state, count]) => {
  let device = 'A';
  const signOut = (response) => {
    device = next;
    response.writeHead(401).end();
  };
  const options = { dedupWindowMs: DAY_MS, dedupScope: () => device };
  const { reaches, posts, retry } = await sendOne(options, inTurn(cut, signOut, ok));
  await reaches(state);
  expect(posts()).toHaveLength(count);
  await retry();
  await reaches('sent');
});

test('a 500 that the server has stored under the key is doubt, and any other is repeated', async () => {
  const stored = await sendOne(
    { dedupWindowMs: DAY_MS },
    storing({ 'idempotent-replayed': 'true' }, { status: 500 }),
  );
  const passing = await sendOne({ dedupWindowMs: DAY_MS }, inTurn(answer(500), answer(500), ok));
  await Promise.all([stored.reaches('unknown'), passing.reaches('sent')]);
  expect(stored.keys()).toEqual(['key', 'key']);
});

test.for([{ 'idempotent-replayed': 'true' }, {}])(
  'Retry after a stored 402 is a real second try, which takes effect once (replays have %j)',
  async (replayHeaders) => {
    const server = storing(replayHeaders, { status: 402 }, { status: 200, isLost: true });
    const { reaches, retry, keys } = await sendOne({ dedupWindowMs: DAY_MS }, server);
    await reaches('failed');
    await retry();
    await reaches('sent');
    expect(keys()).toEqual(['key', 'key', 'key-1', 'key-1']);
  },
);

test.for([
  ['follows generations', [answer(402, '', STORED)], 'failed', ['key', 'key']],
  ['may have the entry', [cut, answer(403)], 'unknown', ['key', 'key', 'key']],
])('the key stays the same on Retry for a server that %s', async ([, answers, state, expected]) => {
  const { reaches, retry, keys } = await sendOne({ dedupWindowMs: DAY_MS }, inTurn(...answers));
  await reaches(state);
  await retry();
  await reaches(state);
  expect(keys()).toEqual(expected);
});

test.for([
  [404, '<!DOCTYPE html><pre>Cannot POST /polls</pre>', 'retry'],
  [404, '{"message":"Route POST:/polls not found","error":"Not Found","statusCode":404}', 'retry'],
  [404, '{"detail":"Not Found"}', 'retry'],
  [404, '{"errcode":"M_UNRECOGNIZED","error":"Unrecognized request"}', 'retry'],
  [404, '404 page not found\n', 'retry'],
  [404, '', 'retry'],
  [405, '', 'retry'],
  [501, '', 'retry'],
  [400, '{"code":"unknown-operation"}', 'retry'],
  [404, '{"code":"no-post"}', 'rejected'],
  [404, '{"message":"That post was deleted."}', 'rejected'],
  [404, 'No such post', 'rejected'],
  [404, '{"detail":"Not found."}', 'rejected'],
  [404, '', 'rejected', 'DELETE'],
  [404, '', 'rejected', 'PATCH'],
])('%i %j is a %s', async ([status, body, expected, method]) => {
  const { url } = await startBackend((_request, response) => response.writeHead(status).end(body));
  const { link, seen } = openRecorded(httpTransport({ request: () => ({ url, method }) }));
  link.send([{ randomId: 'a' }]);
  await eventually(() => expect(seen.outcomes).toMatchObject([{ status: expected }]));
});

test('an operation that an old server or an old worker lacks waits for the new one', async () => {
  let isDeployed = false;
  const server = await sendOne({ check: false }, (response) => (isDeployed ? ok : answer(404))(response));
  const worker = await sendOne({ request: (_attempt, parts) => (isDeployed ? parts : undefined) }, ok);
  for (const { entry } of [server, worker]) {
    await eventually(() =>
      expect(entry).toMatchObject({ state: 'queued', error: { code: 'unknown-operation' } }),
    );
  }
  isDeployed = true;
  await Promise.all([server.reaches('sent'), worker.reaches('sent')]);
});

test('a missed deadline doubles for that entry', async () => {
  const slow = (response) => setTimeout(ok, 300, response);
  const { reaches } = await sendOne({ dedupWindowMs: DAY_MS, timeoutMs: 200 }, slow);
  await reaches('sent');
});

test.for([
  ['without updates', undefined],
  ['beside a source that is up', (host) => host.ready()],
])('a typo in the request function is named in the status, %s', async ([, updates]) => {
  const { owner } = await sendOne({ updates, request: ({ paylod }) => paylod.text }, ok);
  await eventually(() =>
    expect(owner.status).toMatchObject({
      connection: 'offline',
      error: { code: 'request-failed', message: expect.stringContaining("reading 'text'") },
    }),
  );
});

test.for([
  ['outcome', { outcome: () => 'sent' }],
  ['outcome', { outcome: () => ({ status: 'rejected' }) }],
  ['outcome', { outcome: () => ({ status: 'failed', error: { code: 'no', message: 'No.' } }) }],
  ['check', { check: () => true }],
  ['dedupWindowMs', { dedupWindowMs: () => '24h' }],
  ['dedupWindowMs', { dedupWindowMs: () => Number.NaN }],
  ['windowMs', { dedupWindowMs: ({ rule }) => rule.windowMs }],
])('a faulty function is named in the status, and its entry waits: %s (%#)', async ([name, options]) => {
  const { owner, entry } = await sendOne({ dedupWindowMs: DAY_MS, ...options }, ok);
  await eventually(() => expect(owner.status.error?.message).toContain(name));
  expect(entry.state).toBe('queued');
});

// Last, because the worker's clock never goes back.
test('a route that no deploy brings fails with the server’s own answer', async () => {
  const { entry, reaches } = await sendOne({ check: false }, answer(404));
  await eventually(() => expect(entry.error?.code).toBe('unknown-operation'));
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + DEPLOY_WAIT_MS, shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  await reaches('failed');
  expect(entry.error.code).toBe('http-404');
});

test('an entry that waits for the user does not keep the status offline', async () => {
  const { owner, reaches } = await sendOne({ dedupWindowMs: 0, check: false }, cut);
  await reaches('unknown');
  expect(owner.status).toMatchObject({ connection: 'online', error: undefined, stopped: 1 });
});
