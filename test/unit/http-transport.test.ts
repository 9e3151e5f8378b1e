import { httpTransport } from 'tabpost/worker';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openRecorded, startBackend } from '../package/http-backend.ts';

const attempt = (randomId, more = {}) => ({ randomId, lane: randomId, payload: { text: randomId }, ...more });
const ok = (_request, response) => response.end('{"id":1}');
const until = (read) => expect.poll(read, { interval: 5, timeout: 10_000 });

async function sendOne(options, { host = {}, entry = attempt('a') } = {}) {
  const { link, seen } = openRecorded(httpTransport(options), host);
  link.send([entry]);
  await until(() => seen.outcomes).toHaveLength(1);
  return { outcome: seen.outcomes[0], seen, link };
}

test('a send carries its key, account, generation and token', async () => {
  const { url, requests } = await startBackend(ok);
  const { outcome } = await sendOne(
    { url },
    { host: { account: 'Åsa 李' }, entry: attempt('a', { generation: 2 }) },
  );
  expect(outcome).toEqual({ status: 'sent', randomId: 'a', result: { id: 1 } });
  expect(requests[0]).toMatchObject({ method: 'POST', body: '{"text":"a"}' });
  expect(requests[0].headers).toMatchObject({
    'idempotency-key': 'a',
    'tabpost-account': '%C3%85sa%20%E6%9D%8E',
    'tabpost-generation': '2',
    authorization: 'Bearer token-0',
    'content-type': 'application/json',
  });
});

test('the app can put the id in the path, and drop or replace headers', async () => {
  const { url, requests } = await startBackend(ok);
  await sendOne({
    request: async ({ randomId }, { token }) => ({
      url: `${url}/send/${randomId}`,
      method: 'PUT',
      headers: { Authorization: `Token ${token}` },
    }),
    headerNames: { key: false, generation: false, account: 'X-User' },
  });
  expect(requests[0]).toMatchObject({
    method: 'PUT',
    url: '/send/a',
    headers: { authorization: 'Token token-0', 'x-user': 'ann' },
  });
  expect(Object.keys(requests[0].headers).join()).not.toMatch(/tabpost|idempotency/);
});

test('the app can find an error in a 200, and a throw in its mapping is not taken for unsent', async () => {
  const { url } = await startBackend((_request, response) => response.end('{"errno":1}'));
  const error = { code: 'spam', message: 'No.' };
  const mapped = await sendOne({
    url,
    outcome: ({ json }) => (json.errno ? { status: 'rejected', error } : undefined),
  });
  expect(mapped.outcome).toEqual({ status: 'rejected', randomId: 'a', error });
  const { outcome } = await sendOne({ url, outcome: ({ json }) => json.missing.field });
  expect(outcome).toEqual({
    status: 'retry',
    randomId: 'a',
    error: expect.objectContaining({ code: 'outcome-failed' }),
  });
});

test('requests refused together share one token refresh', async () => {
  const held = [];
  const { url } = await startBackend((request, response) => {
    if (request.headers.authorization === 'Bearer token-1') return ok(request, response);
    if (held.push(response) === 3) for (const each of held) each.writeHead(401).end();
  });
  const { link, seen } = openRecorded(httpTransport({ url }));
  link.send(['a', 'b', 'c'].map((id) => attempt(id)));
  await until(() => seen.outcomes.map(({ status }) => status)).toEqual(['sent', 'sent', 'sent']);
  expect(seen).toMatchObject({ refreshes: 1, lost: [] });
});

test('a second 401 pauses the link, after running requests end, and queued ones count as unsent', async () => {
  let slow;
  const { url, requests } = await startBackend((request, response) => {
    if (request.headers['idempotency-key'] === 'slow') slow = response;
    else response.writeHead(401).end();
  });
  const { link, seen } = openRecorded(httpTransport({ url, maxParallel: 2 }));
  link.send(['slow', 'refused', 'queued'].map((id) => attempt(id)));
  await until(() => slow && seen.outcomes).toHaveLength(1);
  expect(seen.lost).toEqual([]);
  slow.end();
  await until(() => seen.lost).toMatchObject([{ code: 'unauthorized' }]);
  expect(seen.outcomes).toMatchObject([
    { randomId: 'refused', status: 'retry', unsent: true },
    { randomId: 'slow', status: 'sent' },
    { randomId: 'queued', status: 'retry', unsent: true },
  ]);
  expect(requests).toHaveLength(3);
});

test('when a link ends, a request that is being built counts as unsent, and one that has left does not', async () => {
  const { url, requests } = await startBackend(() => {});
  let source;
  const transport = httpTransport({
    dedupWindowMs: Infinity,
    request: ({ randomId }) => (randomId === 'left' ? { url } : new Promise(() => {})),
    updates(host) {
      source = host;
    },
  });
  const { link, seen } = openRecorded(transport);
  link.send([attempt('left'), attempt('building')]);
  await until(() => requests).toHaveLength(1);
  source.lost({ code: 'network', message: '' });
  expect(seen.outcomes).toMatchObject([{ randomId: 'building', status: 'retry', unsent: true }]);
});

test('a fresh token that is slow to come does not make a refused request look sent', async () => {
  const { url } = await startBackend((_request, response) => response.writeHead(401).end());
  const token = async (refresh) => (refresh ? new Promise(() => {}) : 'old');
  expect((await sendOne({ url, timeoutMs: 300 }, { host: { token } })).outcome).toMatchObject({
    status: 'retry',
    unsent: true,
  });
});

test('no more than maxParallel requests run at once, and a stuck one holds only its own slot', async () => {
  let running = 0;
  let most = 0;
  const { url } = await startBackend((request, response) => {
    most = Math.max(most, ++running);
    if (request.headers['idempotency-key'] === 'id0') return;
    setTimeout(() => {
      running -= 1;
      response.end();
    }, 20);
  });
  const { link, seen } = openRecorded(httpTransport({ url, maxParallel: 3 }));
  link.send(Array.from({ length: 20 }, (_, index) => attempt(`id${index}`)));
  await until(() => seen.outcomes).toHaveLength(19);
  expect(most).toBe(3);
});

test('the deadline covers a body that never ends', async () => {
  const { url } = await startBackend((_request, response) => response.write('{'));
  const { outcome } = await sendOne({ url, timeoutMs: 200 });
  expect(outcome).toEqual({
    status: 'retry',
    randomId: 'a',
    error: expect.objectContaining({ code: 'timeout' }),
  });
});

test('a bare 409 is temporary after a lost reply, and permanent otherwise', async () => {
  const { url, requests } = await startBackend((_request, response) =>
    requests.length === 1 ? response.destroy() : response.writeHead(409).end(),
  );
  const { link, seen } = await sendOne({ url, dedupWindowMs: Infinity, maxParallel: 1 });
  link.send([attempt('a'), attempt('b')]);
  await until(() => seen.outcomes.map(({ status }) => status)).toEqual(['retry', 'retry', 'rejected']);
});

test.for([
  ['hangs', () => new Promise(() => {}), { status: 'retry', unsent: true }],
  [
    'fails on the network',
    () => Promise.reject(new TypeError('Failed to fetch')),
    { status: 'retry', unsent: true },
  ],
  [
    "reads a gateway's error page",
    () => new Response('<h1>502</h1>').json(),
    { status: 'retry', unsent: true },
  ],
  [
    'gives up on a silent server',
    () => Promise.reject(new DOMException('Too slow.', 'TimeoutError')),
    { status: 'retry', unsent: true },
  ],
  [
    'throws',
    () => Promise.reject(new Error('No such route')),
    { status: 'rejected', error: { message: 'No such route' } },
  ],
  [
    'gives a bad header',
    () => ({ url: 'http://127.0.0.1/', headers: { authorization: 'sec\nret' } }),
    { status: 'rejected', error: { code: 'invalid-request' } },
  ],
])('a request function that %s has a clear outcome', async ([, request, expected]) => {
  const { outcome } = await sendOne({ request, timeoutMs: 50 });
  expect(outcome).toMatchObject(expected);
  expect(outcome.error.message).not.toContain('sec\nret');
});

test('a failing getToken keeps the entry, and files are never dropped silently', async () => {
  const { url, requests } = await startBackend(ok);
  const noToken = await sendOne({ url }, { host: { token: () => Promise.reject(new Error('Signed out')) } });
  expect(noToken.outcome).toMatchObject({ status: 'retry', unsent: true, error: { code: 'no-token' } });
  const withFile = await sendOne({ url }, { entry: attempt('a', { files: [{ media: 1 }] }) });
  expect(withFile.outcome).toMatchObject({ status: 'rejected', error: { code: 'invalid-request' } });
  expect(requests).toEqual([]);
});

test('without a dedup window nothing is repeated, and a HEAD with no credentials goes first', async () => {
  let status = 405;
  const { url, requests } = await startBackend((_request, response) => response.writeHead(status).end());
  const transport = httpTransport({ url });
  expect(transport.dedupWindowMs({})).toBe(0);
  const { link } = openRecorded(transport);
  expect(await link.check(attempt('a'))).toBeUndefined();
  status = 502;
  expect(await link.check(attempt('b'))).toMatchObject({ status: 'retry', randomId: 'b' });
  expect(requests.map(({ method, headers }) => [method, headers.authorization])).toEqual(
    Array(2).fill(['HEAD', undefined]),
  );
  expect(openRecorded(httpTransport({ url, dedupWindowMs: 86_400_000 })).link.check).toBeUndefined();
});

test('the answer to one send stands in for the probe of an entry that was waiting behind it', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  const { url, requests } = await startBackend(ok);
  const { link } = await sendOne({ url });
  expect(await link.check(attempt('b', { waitedMs: 1e9 }))).toBeUndefined();
  expect(requests.map(({ method }) => method)).toEqual(['POST']);
});

test('a check keeps its slot for the attempt, and gives it up if none follows', async () => {
  const { url } = await startBackend(ok);
  const checked = [];
  const { link, seen } = openRecorded(
    httpTransport({
      url,
      maxParallel: 1,
      check: ({ randomId }) => void checked.push([randomId, seen.outcomes.length]),
    }),
  );
  const checks = ['a', 'cancelled', 'c'].map((id) => link.check(attempt(id)));
  await checks[0];
  link.send([attempt('a')]);
  await checks[2];
  expect(checked).toEqual([
    ['a', 0],
    ['cancelled', 1],
    ['c', 1],
  ]);
});

test('closing the link aborts its request, and starts no queued one', async () => {
  let isAborted = false;
  const { url, requests } = await startBackend((_request, response) =>
    response.on('close', () => {
      isAborted = true;
    }),
  );
  const { link, close } = openRecorded(httpTransport({ url, maxParallel: 1 }));
  link.send([attempt('a'), attempt('b')]);
  await until(() => requests).toHaveLength(1);
  close();
  await until(() => isAborted).toBe(true);
  expect(requests).toHaveLength(1);
});

test.for([
  [{}, 'url'],
  [{ url: '/', request() {} }, 'url'],
  [{ url: '/', maxParallel: 0 }, 'maxParallel'],
  [{ url: '/', timeoutMs: Infinity }, 'timeoutMs'],
  [{ url: '/', dedupWindowMs: '24h' }, 'dedupWindowMs'],
])('the options %o are refused by name', ([options, name]) => {
  expect(() => httpTransport(options)).toThrow(name);
});

test('a query gets its parameters and the token, and ends at the deadline', async () => {
  const queries = { echo: (params, { token }) => ({ params, token }), hang: () => new Promise(() => {}) };
  const { link } = openRecorded(httpTransport({ url: '/unused', queries, timeoutMs: 200 }), {});
  expect(await link.query('echo', [1])).toEqual({ params: [1], token: 'token-0' });
  await expect(link.query('hang', null)).rejects.toMatchObject({ code: 'timeout' });
  await expect(link.query('toString', null)).rejects.toMatchObject({ code: 'unknown-query' });
});
