import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { httpTransport, longPolling, serverSentEvents } from 'tabpost/worker';
import { expect, test } from 'vitest';
import { blockReader } from '../../src/transports/http/event-parser.ts';
import { openRecorded, startBackend } from '../package/http-backend.ts';

const STREAM = { 'content-type': 'text/event-stream; charset=utf-8' };
const until = (read) => expect.poll(read, { interval: 5, timeout: 10_000 });

function listen(url, more = {}) {
  const updates = serverSentEvents({
    request: () => ({ url }),
    receive: ({ data, id }, host) => host.append('main', [JSON.parse(data)], id),
    ...more,
  });
  return openRecorded(httpTransport({ url, updates }));
}

test('an event stream reads the same wherever it is cut, with any line ending', () => {
  const lines = [
    ': hello',
    'data:a',
    'data',
    'data:  b: c',
    '',
    'id: 7',
    'event: ignored',
    '',
    'event:note',
    'retry: 5',
    'data: 茶',
    '',
    'data: unfinished',
    '',
  ];
  fc.assert(
    fc.property(fc.constantFrom('\n', '\r', '\r\n'), fc.array(fc.nat(120)), (ending, cuts) => {
      const text = lines.join(ending);
      const read = blockReader('3', () => {});
      const bounds = [0, ...cuts.sort((a, b) => a - b), text.length + 120];
      expect(bounds.slice(1).flatMap((end, index) => read(text.slice(bounds[index], end)))).toEqual([
        { type: 'message', data: 'a\n\n b: c', id: '3' },
        { id: '7' },
        { type: 'note', data: '茶', id: '7' },
      ]);
    }),
  );
});

test('an event that never ends is refused', () => {
  const read = blockReader('', () => {});
  const chunk = 'x'.repeat(2 ** 20);
  expect(() => Array.from({ length: 65 }, () => read(chunk))).toThrow('Split it');
});

test('events arrive whole, and a stream that is cut ends the connection', async () => {
  const bytes = Buffer.from('\uFEFFid: 1\ndata: "茶"\n\n');
  const { url, requests } = await startBackend((_request, response) => {
    response
      .writeHead(200, STREAM)
      .write(bytes.subarray(0, -4), () =>
        response.write(bytes.subarray(-4), () => setTimeout(() => response.destroy(), 50)),
      );
  });
  const { seen } = listen(url);
  await until(() => seen.lost).toMatchObject([{ code: 'network' }]);
  expect(seen).toMatchObject({ ready: [undefined], appended: ['茶'], cursors: { main: { tag: '1' } } });
  expect(requests[0].headers).toMatchObject({
    accept: 'text/event-stream',
    authorization: 'Bearer token-0',
    'tabpost-account': 'ann',
  });
});

test('comments keep a stream open, and silence ends it', async () => {
  const { url } = await startBackend(async (_request, response) => {
    response.writeHead(200, STREAM);
    for (let beat = 0; beat < 30; beat += 1)
      await new Promise((resolve) => response.write(':\n', () => setTimeout(resolve, 50)));
    response.write('data: 1\n\n');
  });
  const { seen } = listen(url, { silenceMs: 1000 });
  await until(() => seen.lost).toMatchObject([{ code: 'timeout' }]);
  expect(seen.appended).toEqual([1]);
});

test.for([
  [401, {}, '', { code: 'unauthorized' }],
  [503, { 'retry-after': '9' }, '', { code: 'http-503', waitMs: 9000 }],
  [200, { 'content-type': 'text/html' }, '<html>', { code: 'unexpected-page' }],
  [200, {}, '{}', { code: 'invalid-reply' }],
  [200, STREAM, 'data: {\n\n', { code: 'source-failed' }],
])('%i %j %j ends the connection with its reason', async ([status, headers, body, reason]) => {
  const { url } = await startBackend((_request, response) => response.writeHead(status, headers).end(body));
  const { seen } = listen(url);
  await until(() => seen.lost).toMatchObject([reason]);
});

test('a stream that ends is asked for again after `retry:`, from its last id, within one connection', async () => {
  const bodies = ['retry: 200\nid: 1\ndata: 1\n\nid: 茶\n\n', 'data: 2\n\n'];
  const times = [];
  const { url, requests } = await startBackend((_request, response) => {
    times.push(performance.now());
    response.writeHead(bodies.length > 0 ? 200 : 204, STREAM).end(bodies.shift());
  });
  const request = ({ cursors }) => ({ url, headers: cursors.main && { 'Last-Event-ID': cursors.main.tag } });
  const { seen } = listen(url, { request });
  await until(() => requests).toHaveLength(3);
  const ids = requests.map(({ headers }) => Buffer.from(headers['last-event-id'] ?? '', 'latin1').toString());
  expect(ids).toEqual(['', '茶', '茶']);
  expect(times[1] - times[0]).toBeGreaterThan(190);
  expect(seen).toMatchObject({ appended: [1, 2], ready: [undefined], lost: [] });
});

test('a pts stream is fetched again each time that its event stream resumes', async () => {
  const { url } = await startBackend((_request, response) =>
    response.writeHead(200, STREAM).end('retry: 5\n\n'),
  );
  const { seen } = listen(url, { streams: ['main'], difference: async () => ({ type: 'empty' }) });
  await until(() => seen.ready.slice(0, 3)).toEqual(Array(3).fill({ main: 0 }));
});

test('a source with no ids begins anew each time that its event stream resumes', async () => {
  const { url } = await startBackend((_request, response) =>
    response.writeHead(200, STREAM).end('retry: 5\ndata: 1\n\n'),
  );
  const { seen } = listen(url);
  await until(() => seen.ready.length).toBeGreaterThan(2);
  expect(seen.lost).toEqual([]);
});

test('a source with no ids begins anew when a slow server starts to listen', async () => {
  const listening = Promise.withResolvers();
  const { url } = await startBackend(async (_request, response) => {
    await listening.promise;
    response.writeHead(200, STREAM).flushHeaders();
  });
  const { seen } = listen(url);
  await until(() => seen.ready).toHaveLength(1);
  listening.resolve();
  await until(() => seen.ready).toHaveLength(2);
});

test('an event that the app did not take, or that a former owner took, is asked for again', async () => {
  const { url, requests } = await startBackend((_request, response) =>
    response.writeHead(200, STREAM).write('id: 1\ndata: 1\n\nid: 2\ndata: {\n\n'),
  );
  const updates = serverSentEvents({ request: () => ({ url }), receive: ({ data }) => JSON.parse(data) });
  for (const epoch of [1, 1, 2]) {
    const { seen } = openRecorded(httpTransport({ url, updates }), { epoch });
    await until(() => seen.lost).toHaveLength(1);
  }
  expect(requests.map(({ headers }) => headers['last-event-id'])).toEqual([undefined, '1', undefined]);
});

test('a refusal can be taken as "cannot resume"', async () => {
  const { url } = await startBackend((_request, response) => response.writeHead(410).end('{"next":"9"}'));
  const { seen } = listen(url, { refused: ({ json }, host) => host.reset('main', json.next) });
  await until(() => seen.lost).toHaveLength(1);
  expect(seen.resets).toEqual([['main', '9']]);
});

test('a server that holds its headers does not hold the sends, and pts streams are fetched', async () => {
  const { url } = await startBackend(() => {});
  const { link, seen } = listen(url, {
    streams: ['main'],
    difference: async (_stream, cursor) => (cursor ? { type: 'empty' } : { oops: 1 }),
  });
  await until(() => seen.ready).toEqual([{ main: 0 }]);
  expect(await link.difference('main', { pts: 1, tag: '' })).toEqual({ type: 'empty' });
  await expect(link.difference('main')).rejects.toThrow('malformed');
});

test('a reply to a poll may take longer than the silence, as long as its bytes keep coming', async () => {
  const { url } = await startBackend(async (_request, response) => {
    for (let count = 0; count < 24; count++) await sleep(50).then(() => response.write('x'));
    response.end();
  });
  const updates = longPolling({
    request: () => ({ url }),
    receive: ({ text }, host) => host.append('main', [text], text),
    silenceMs: 1000,
  });
  const { seen } = openRecorded(httpTransport({ url, updates }));
  await until(() => [...seen.lost, ...seen.appended][0]).toBe('x'.repeat(24));
});

test('a difference that misses its deadline gets twice as long', async () => {
  const { url } = await startBackend((_request, response) => response.writeHead(204).end());
  const { link } = listen(url, { silenceMs: 200, difference: () => sleep(300, { type: 'empty' }) });
  await expect(link.difference('main')).rejects.toMatchObject({ code: 'timeout' });
  expect(await link.difference('main')).toEqual({ type: 'empty' });
});

test('polls follow the cursor at once, and wait when there is nothing new', async () => {
  const { url, requests } = await startBackend((request, response) =>
    response.end(String(Math.min(3, Number(request.url.slice(1)) + 1))),
  );
  const updates = longPolling({
    request: ({ cursors }) => ({ url: `${url}/${cursors.main?.tag ?? 0}` }),
    receive: ({ text }, host) => host.append('main', [text], text),
    intervalMs: 60_000,
  });
  const { link, seen } = openRecorded(httpTransport({ request: () => ({ url: `${url}/9` }), updates }));
  await until(() => seen.appended).toHaveLength(4);
  link.send([{ randomId: 'a' }]);
  await until(() => seen.outcomes).toHaveLength(1);
  expect(requests.map((request) => request.url)).toEqual(['/0', '/1', '/2', '/3', '/9']);
});
