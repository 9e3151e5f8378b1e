/** `sync.fetch` and `sync.handleRequest`. What they share with the socket is tested through the socket. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { MAX_FRAME_BYTES, MAX_FRAMES_PER_HELLO } from '../../src/protocol/limits.ts';
import { SLICE_MS } from '../../src/server/fairness/turns.ts';
import { holdNextNote, inMemory, note, range, startApp, useFakeClock } from './support/app.ts';
import { attempt, chain } from './support/client.ts';
import {
  allFrames,
  errorOf,
  framesOf,
  hello,
  inProcess,
  listen,
  listening,
  MOUNTS,
  packed,
  plain,
  resultsOf,
} from './support/route.ts';

const sendOf = (...texts) => ({ t: 'send', sends: chain(texts.map((each) => attempt(note(each)))) });
const sending = (account, texts, fields = {}) => hello(account, { frames: [sendOf(...texts)], ...fields });
const closes = (app) => app.metrics.filter(({ name }) => name === 'close').map(({ code }) => code);

async function start(options?) {
  const app = await startApp(inMemory(), options);
  return { app, call: inProcess(app.sync) };
}

describe.each(Object.keys(MOUNTS))('mounted in %s', (name) => {
  async function mount(options?) {
    const app = await startApp(inMemory(), options);
    return { app, call: await listen(MOUNTS[name](app.sync)) };
  }

  test('runs a batch once and in order, however often it arrives, plain or packed', async () => {
    const { app, call } = await mount();
    const texts = range(20).map((index) => `${index} ünï 🙂\u2028\r\n\ndata: x`);
    const frame = sendOf(...texts);
    const first = await resultsOf(call(plain(hello('ann', { frames: [frame] }))));
    const again = await resultsOf(call(packed(hello('ann'), [frame])));
    expect(first.map(({ result }) => result.text)).toEqual(texts);
    expect(again).toMatchObject(first.map(({ randomId }) => ({ randomId, status: 'sent', repeat: true })));
    expect(await app.notes()).toEqual(texts);
  });

  test('pushes each update at once, and frees the session when the client goes', async () => {
    const { app, call } = await mount();
    const frames = await framesOf(call(listening(hello('ann'))));
    await frames.next('welcome');
    for (const data of ['one', 'two']) {
      await app.publish({ account: 'ann' }, [data]);
      expect((await frames.next('updates')).updates).toMatchObject([{ data }]);
    }
    expect(closes(app)).toEqual([]);
    await frames.hangUp();
    await expect.poll(() => closes(app)).toEqual(['closed']);
  });

  test('passes on a fast answer while a slow one is due', async () => {
    const slow = Promise.withResolvers();
    const queries = { slow: { allow: () => true, run: () => slow.promise } };
    const { call } = await mount({ queries });
    const query = { t: 'query', id: 1, name: 'slow', params: null };
    const frames = await framesOf(call(plain(hello('ann', { frames: [query] }))));
    await frames.next('admitted');
    slow.resolve('late');
    expect(await frames.next('answer')).toMatchObject({ id: 1, value: 'late' });
  });

  test("gives authenticate the request's cookies", async () => {
    const { app, call } = await mount({ authenticate: ({ request }) => request.headers.cookie?.slice(5) });
    const as = (account, cookie) =>
      call(plain(sending(account, [account], { token: undefined }), { cookie }));
    expect(await errorOf(as('ann', 'user=bob'))).toBe('account-mismatch');
    expect(await errorOf(as('bob', 'user=bob'))).toBeUndefined();
    expect(await app.notes()).toEqual(['bob']);
  });

  test('refuses a body over the limit, and serves the next request', async () => {
    const { app, call } = await mount();
    const response = await call(packed(hello('ann'), randomBytes(MAX_FRAME_BYTES)));
    expect([response.status, (await response.json()).code]).toEqual([413, 'frame-too-large']);
    await allFrames(call(plain(sending('ann', ['next']))));
    expect(await app.notes()).toEqual(['next']);
  });

  test('frees the session of an upload that is broken off', async () => {
    const { app, call } = await mount({ limits: { maxAccountSockets: 1 } });
    const { headers, body } = packed(hello('ann'), [sendOf('cut')]);
    const request = httpRequest(call.url, { method: 'POST', headers }).on('error', () => {});
    await new Promise((resolve) => request.write(body.subarray(0, -5), resolve));
    await allFrames(call(plain(hello('bob'))));
    request.destroy();
    await expect.poll(() => errorOf(call(plain(sending('ann', ['whole']))))).toBeUndefined();
    expect(await app.notes()).toEqual(['whole']);
  });
});

test('an answer is compressed only for a client that asks, and needs no Content-Encoding', async () => {
  const queries = { long: { allow: () => true, run: () => 'word '.repeat(20_000) } };
  const { call } = await start({ queries });
  const greeting = hello('ann', { frames: [{ t: 'query', id: 1, name: 'long', params: null }] });
  const [asked, unasked] = await Promise.all(
    [{}, { accept: '*/*' }].map((each) => call(plain(greeting, each))),
  );
  expect(asked.headers.has('content-encoding')).toBe(false);
  expect((await asked.arrayBuffer()).byteLength).toBeLessThan(1000);
  expect(await unasked.text()).toContain('word word');
});

describe('credentials', () => {
  test.each([
    ['unauthorized', { token: undefined }],
    ['account-mismatch', { token: 'bob' }],
    ['unsupported-version', { version: 99 }],
  ])('%s comes before any admission, and nothing runs', async (code, fields) => {
    const { app, call } = await start();
    for (const init of [plain(sending('ann', ['no'], fields)), packed(hello('ann', fields), [sendOf('no')])])
      expect(await allFrames(call(init))).toMatchObject([{ t: 'error', error: { code } }]);
    expect(await app.notes()).toEqual([]);
  });

  test('two accounts that use one device name and one key share nothing', async () => {
    const { app, call } = await start();
    const [ann, bob] = await Promise.all(
      ['ann', 'bob'].map((each) => framesOf(call(listening(hello(each))))),
    );
    await Promise.all([ann.next('welcome'), bob.next('welcome')]);
    const { randomId } = attempt(null);
    for (const account of ['ann', 'bob']) {
      const sends = [attempt(note(account), { randomId })];
      await allFrames(call(plain(hello(account, { frames: [{ t: 'send', sends }] }))));
    }
    expect((await ann.next('updates')).updates).toMatchObject([{ data: 'ann' }]);
    expect((await bob.next('updates')).updates).toMatchObject([{ data: 'bob' }]);
    expect(await app.notes()).toEqual(['ann', 'bob']);
  });

  test("the app's code runs in its own request's async context, also in a busy process", async () => {
    const storage = new AsyncLocalStorage();
    const seen = [];
    const look = (where, account) => void seen.push({ where, isOwn: storage.getStore() === account });
    const handler = (where) => ({
      allow: () => true,
      run(context) {
        look(where, context.account);
        context.afterCommit?.(() => look('task', context.account));
      },
    });
    const { app, call } = await start({
      authenticate({ token }) {
        look('authenticate', token);
        // Uses up the turn, so that the next hello has to wait for one.
        for (const until = Date.now() + SLICE_MS; Date.now() <= until; );
        return token;
      },
      operations: { look: handler('operation') },
      queries: { look: handler('query') },
      signals: { look: handler('signal') },
    });
    const visit = (account) => {
      const frames = [
        { t: 'send', sends: [attempt({ type: 'look' })] },
        { t: 'query', id: 1, name: 'look', params: null },
        { t: 'signal', data: { type: 'look' } },
      ];
      return Promise.all([
        allFrames(call(plain(hello(account, { frames })))),
        app.sync.transaction(() => look('transaction', account)),
        app.sync.read(() => look('read', account)),
      ]);
    };
    await Promise.all(range(8).map((index) => storage.run(`user${index}`, visit, `user${index}`)));
    expect(new Set(seen.map(({ where }) => where)).size).toBe(7);
    expect([...new Set(seen.filter(({ isOwn }) => !isOwn).map(({ where }) => where))]).toEqual([]);
  });

  test('a stream ends when its token expires, or its account is disconnected', async () => {
    const authenticate = ({ token }) =>
      token === 'ann' ? { account: token, expiresAt: Date.now() + 500 } : token;
    const { app, call } = await start({ authenticate });
    const [ann, bob] = await Promise.all(
      ['ann', 'bob'].map((each) => framesOf(call(listening(hello(each))))),
    );
    await bob.next('welcome');
    await app.sync.disconnect('bob');
    for (const frames of [ann, bob]) expect((await frames.rest()).at(-1).error.code).toBe('unauthorized');
  });
});

describe('other sites', () => {
  const from = (origin, site, more = {}) =>
    plain(sending('ann', [origin]), { origin, ...(site && { 'sec-fetch-site': site }), ...more });

  test.each([
    ['https://other.test', 'cross-site'],
    ['https://blog.app.test', 'same-site'],
    ['null', 'cross-site'],
    ['https://other.test', undefined],
    ['https://other.test', 'cross-site', { 'x-forwarded-host': 'other.test' }],
  ])('%s (%s) can neither send nor read the refusal', async (origin, site, more) => {
    const { app, call } = await start();
    for (const method of ['POST', 'OPTIONS']) {
      const response = await call({ ...from(origin, site, more), method });
      expect([response.status, response.headers.get('access-control-allow-origin')]).toEqual([403, null]);
    }
    expect(await app.notes()).toEqual([]);
    expect(app.logs[0].message).toContain(origin);
  });

  test('a listed origin gets CORS with credentials, and the own one needs no Host', async () => {
    const { app, call } = await start({ origins: ['https://listed.test'] });
    for (const method of ['OPTIONS', 'POST']) {
      const response = await call({ ...from('https://listed.test', 'cross-site'), method });
      expect(Object.fromEntries(response.headers)).toMatchObject({
        'access-control-allow-origin': 'https://listed.test',
        'access-control-allow-credentials': 'true',
        vary: 'origin',
      });
      await response.text();
    }
    await allFrames(call(from('https://public.test', 'same-origin', { host: '127.0.0.1:3000' })));
    expect(await app.notes()).toEqual(['https://listed.test', 'https://public.test']);
  });

  test('what a form or a link can send is refused', async () => {
    const { app, call } = await start();
    for (const type of ['text/plain', 'application/x-www-form-urlencoded', 'text/plain; application/json'])
      expect((await call(plain(sending('ann', ['no']), { 'content-type': type }))).status).toBe(415);
    expect((await call({})).status).toBe(405);
    expect(await app.notes()).toEqual([]);
  });
});

describe('bad bodies', () => {
  const signals = range(MAX_FRAMES_PER_HELLO + 1).map(() => ({ t: 'signal', data: null }));
  const inflating = gzipSync(Buffer.alloc(MAX_FRAME_BYTES + 1, ' '));

  test.each([
    ['an empty one', { ...plain({}), body: undefined }, 'invalid-frame'],
    ['one that is no JSON', { ...plain({}), body: '{"t":' }, 'invalid-frame'],
    ['one with no hello', plain(sendOf('no')), 'invalid-frame'],
    ['a second hello', packed(hello('ann'), [hello('bob'), sendOf('no')]), 'invalid-frame'],
    ['a rest that is no gzip', packed(hello('ann'), Buffer.from('plain')), 'invalid-frame'],
    ['too many frames', packed(hello('ann'), signals), 'invalid-frame'],
    ['gzip that inflates past the limit', packed(hello('ann'), inflating), 'frame-too-large'],
    ['the same from a stranger, uninflated', packed(hello('ann', { token: '' }), inflating), 'unauthorized'],
  ])('%s', async (_, init, code) => {
    const { app, call } = await start();
    expect(await errorOf(call(init))).toBe(code);
    expect([await app.notes(), app.logs]).toEqual([[], []]);
  });

  test('an endless one is read no further than the limit', async () => {
    const { call } = await start();
    let bytes = 0;
    const chunk = new Uint8Array(65_536);
    const body = new ReadableStream({
      pull(controller) {
        bytes += chunk.length;
        controller.enqueue(chunk);
      },
    });
    expect((await call({ ...plain({}), body, duplex: 'half' })).status).toBe(413);
    expect(bytes).toBeLessThan(MAX_FRAME_BYTES + 4 * chunk.length);
  });

  test('a preflight does not wait behind those of unknown length', async () => {
    const { call } = await start();
    let answered = 0;
    const posts = range(200).map(() =>
      call(plain({}, { 'content-type': 'text/plain' })).then(() => answered++),
    );
    expect((await call({ method: 'OPTIONS' })).status).toBe(204);
    expect(answered).toBeLessThan(posts.length / 2);
    await Promise.all(posts);
  });

  test('one that the app has read already is named as the cause', async () => {
    const { app } = await start();
    const request = new Request('http://app.test/sync', plain(hello('ann')));
    await request.text();
    const call = await listen(async (incoming, response) => {
      await text(incoming);
      await app.sync.handleRequest(incoming, response);
    });
    for (const response of [await app.sync.fetch(request), await call(plain(hello('ann')))])
      expect((await response.json()).code).toBe('body-consumed');
  });
});

describe('limits', () => {
  test("requests and sockets draw on one account's rate of sends", async () => {
    const { app, call } = await start({ limits: { sends: { perSecond: 0.001, burst: 2 } } });
    await (await app.connect('ann')).send(note('by socket'));
    const results = await resultsOf(call(plain(sending('ann', ['by route', 'over']))));
    expect(results).toMatchObject([{ status: 'sent' }, { error: { code: 'rate-limited' }, unsent: true }]);
    expect(await resultsOf(call(plain(sending('bob', ['other']))))).toMatchObject([{ status: 'sent' }]);
  });

  test('a request counts as a socket until it has been answered', async () => {
    const { app, call } = await start({ limits: { maxAccountSockets: 1 } });
    const held = holdNextNote(app);
    const first = resultsOf(call(plain(sending('ann', ['slow']))));
    await held.entered;
    expect(await allFrames(call(plain(sending('ann', ['no']))))).toMatchObject([
      { t: 'error', waitMs: 5000 },
    ]);
    held.release();
    await first;
    await allFrames(call(plain(sending('ann', ['next']))));
    expect(await app.notes()).toEqual(['slow', 'next']);
  });

  test('a stream that nobody reads is dropped', async () => {
    const { app, call } = await start({ limits: { maxBufferedBytes: 200_000 } });
    await call(listening(hello('ann')));
    await expect.poll(() => app.metrics.some(({ name }) => name === 'open')).toBe(true);
    for (const _ of range(30)) await app.publish({ account: 'ann' }, ['x'.repeat(50_000)]);
    await expect.poll(() => closes(app)).toEqual(['slow-reader']);
  });

  test('an answer that nobody reads holds its session no longer than a silent socket', async () => {
    useFakeClock();
    const { app, call } = await start();
    await call(plain(hello('ann')));
    await vi.waitUntil(() => app.metrics.some(({ name }) => name === 'open'));
    await vi.advanceTimersByTimeAsync(95_000);
    expect(closes(app)).toEqual(['unavailable']);
  });
});

describe('listening', () => {
  test("replaces the device's older stream or socket, which a send does not", async () => {
    const { app, call } = await start();
    const socket = await app.connect('ann', { device: 'device' });
    await allFrames(call(plain(sending('ann', ['one']))));
    await socket.untilUpdates('account', 1);
    const older = await framesOf(call(listening(hello('ann'))));
    expect((await socket.error()).code).toBe('superseded');
    await call(listening(hello('ann')));
    expect((await older.rest()).at(-1).error.code).toBe('superseded');
  });

  test('once ends at the welcome, and poll at the first news', async () => {
    const { app, call } = await start();
    const [, welcome] = await allFrames(call(listening(hello('ann'), 'once')));
    expect(welcome).toMatchObject({ t: 'welcome', behind: { account: 0, seq: 0 } });
    const socket = await app.connect('ann');
    const cursors = { account: await socket.cursor('account'), seq: await socket.cursor('seq') };
    const poll = await framesOf(call(listening(hello('ann', { cursors }), 'poll')));
    expect((await poll.next('welcome')).behind).toEqual({});
    await app.publish({ account: 'ann' }, ['news']);
    expect(await poll.rest()).toMatchObject([{ t: 'updates', updates: [{ data: 'news' }] }]);
    const behind = await allFrames(call(listening(hello('ann', { cursors }), 'poll')));
    expect(behind.at(-1).behind).toEqual({ account: 1 });
  });

  test('a stream has a pong every 15 s, and ends within five minutes', async () => {
    useFakeClock();
    const { call } = await start();
    const frames = await framesOf(call(listening(hello('ann'))));
    await frames.next('welcome');
    for (const id of [1, 2, 3, 4, 5, 6, 7]) {
      await vi.advanceTimersByTimeAsync(15_000);
      expect(await frames.next('pong')).toMatchObject({ id });
    }
    await vi.advanceTimersByTimeAsync(195_000);
    expect((await frames.rest()).filter(({ t }) => t !== 'pong' && t !== 'alive')).toEqual([]);
  });

  test('ends when the host only aborts the request', async () => {
    const { app, call } = await start();
    const controller = new AbortController();
    const frames = await framesOf(call({ ...listening(hello('ann')), signal: controller.signal }));
    await frames.next('welcome');
    controller.abort();
    await expect.poll(() => closes(app)).toEqual(['closed']);
  });

  test("lets Node's server close once the sync server has", async () => {
    const { app } = await start();
    let finished;
    const call = await listen((request, response) => {
      finished = once(response, 'finish');
      return app.sync.handleRequest(request, response);
    });
    const frames = await framesOf(call(listening(hello('ann'))));
    await frames.next('welcome');
    await app.sync.close();
    expect((await frames.rest()).at(-1).error.code).toBe('shutting-down');
    await finished;
    expect(await errorOf(call(plain(sending('ann', ['late']))))).toBe('shutting-down');
  });
});

test("inflates no more of an account's requests while its queue is full, and the rest in the end", async () => {
  const { app, call } = await start({ limits: { maxAccountQueuedBytes: 1_000_000 } });
  const hold = holdNextNote(app);
  const results = range(12).map(() => resultsOf(call(packed(hello('eve'), [sendOf('x'.repeat(600_000))]))));
  await hold.entered;
  await expect.poll(() => app.sync.stats().queuedJobs, { timeout: 10_000 }).toBeGreaterThan(1);
  expect(app.sync.stats().queuedJobs).toBeLessThan(4);
  hold.release();
  expect((await Promise.all(results)).flat().map(({ status }) => status)).toEqual(Array(12).fill('sent'));
});

test('reads long bodies in turns, so that the event loop goes round meanwhile', async () => {
  const { app } = await start();
  let chunks = 0;
  const pull = (controller) =>
    ++chunks > 1000 ? controller.close() : controller.enqueue(new Uint8Array(40_000));
  const post = () =>
    app.sync.fetch(
      new Request('http://127.0.0.1/sync', {
        ...packed(hello('eve'), []),
        body: new ReadableStream({ pull }),
        duplex: 'half',
      }),
    );
  const responses = range(50).map(post);
  await new Promise((resolve) => setImmediate(resolve));
  expect(chunks).toBeLessThan(250);
  await Promise.all(responses);
});

describe('a crowd of new requests', () => {
  /** The getter stands in for a framework that takes `costMs` to build a body's stream at its first use. */
  function crowd(app, { costMs, headers = {} }) {
    const begun = [];
    const answers = range(200).map((index) => {
      const init = plain(hello('eve'));
      const request = new Request('http://127.0.0.1/sync', {
        ...init,
        headers: { ...init.headers, ...headers },
      });
      Object.defineProperty(request, 'bodyUsed', {
        get() {
          begun.push(index);
          Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, costMs);
          return false;
        },
      });
      return allFrames(app.sync.fetch(request));
    });
    return { begun, answered: Promise.all(answers) };
  }

  test('does not go ahead of an account that is signed in', async () => {
    const { app } = await start();
    const ann = await app.connect('ann');
    const { begun, answered } = crowd(app, { costMs: 2, headers: { 'content-length': '100' } });
    await new Promise((resolve) => setImmediate(resolve));
    await ann.send(note('hi'));
    expect(begun.length).toBeLessThan(100);
    await answered;
    expect(begun).toEqual(range(200));
  });

  test('has few bodies of unknown length begun in one round of the event loop', async () => {
    const { app } = await start();
    const { begun, answered } = crowd(app, { costMs: 0 });
    await new Promise((resolve) => setImmediate(resolve));
    expect(begun.length).toBeLessThan(5);
    await answered;
    expect(begun).toEqual(range(200));
  });
});
