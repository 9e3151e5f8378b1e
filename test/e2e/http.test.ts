import { expect, onTestFinished } from 'vitest';
import { startBackend } from '../package/http-backend.ts';
import { openTab, openWithTransport, startSite } from '../package/http-site.ts';
import { test } from '../support/fixtures.ts';

const send = (tab, ...texts) =>
  tab.evaluate((texts) => texts.map((text) => client.send('main', text).key), texts);
const entries = (tab) =>
  tab.evaluate(async () =>
    (await client.outbox.list()).map(({ payload, state, error }) => [payload, state, error?.code]),
  );
const posted = ({ requests }) =>
  requests.filter(({ method }) => method === 'POST').map(({ body }) => JSON.parse(body));
const connection = (tab) => tab.evaluate(() => client.status.connection);
const expectDrained = (tab) => expect.poll(() => entries(tab)).toEqual([]);

test('without a dedup window, an outage only waits, on another origin too', async ({ browser }) => {
  const api = await startBackend(({ method }, response) => {
    const cors = { 'access-control-allow-origin': '*', 'access-control-allow-headers': 'authorization, *' };
    response.writeHead(method === 'HEAD' ? 404 : 200, method === 'HEAD' ? {} : cors).end();
  });
  const { tab } = await openWithTransport(browser, `httpTransport({ url: '${api.url}/send' })`);
  await api.stop();
  await send(tab, 'one', 'two');
  await expect
    .poll(() => entries(tab))
    .toEqual([
      ['one', 'pending', 'network'],
      ['two', 'pending', undefined],
    ]);
  expect(await connection(tab)).toBe('offline');
  await api.start();
  await expectDrained(tab);
  await expect.poll(() => connection(tab)).toBe('online');
  expect(posted(api)).toEqual(['one', 'two']);
});

test('without a dedup window, a lost reply stops the lane until the user decides', async ({ browser }) => {
  const { tab, site } = await openWithTransport(
    browser,
    `httpTransport({ url: '/send' })`,
    ({ body }, response) => {
      // Cut after the headers: Chromium itself repeats a request whose reused connection closes before them.
      if (body === '"one"') response.write('{', () => response.destroy());
      else response.end();
    },
  );
  const [key] = await send(tab, 'one', 'two');
  await expect
    .poll(() => entries(tab))
    .toEqual([
      ['one', 'unknown', 'may-have-been-sent'],
      ['two', 'pending', undefined],
    ]);
  await tab.evaluate((key) => client.outbox.discard(key), key);
  await expectDrained(tab);
  expect(posted(site)).toEqual(['one', 'two']);
});

test('a redirect to a sign-in page and a portal’s page are not taken for success', async ({ browser }) => {
  let stage = 'redirected';
  const transport = `httpTransport({ url: '/send', dedupWindowMs: Infinity })`;
  const { tab, site } = await openWithTransport(browser, transport, ({ url }, response) => {
    if (stage === 'redirected' && url === '/send') response.writeHead(302, { location: '/login' }).end();
    else response.end(stage === 'unexpected-page' ? '<!doctype html><h1>Free Wi-Fi</h1>' : '{}');
  });
  const [key] = await send(tab, 'one');
  for (stage of ['redirected', 'unexpected-page'])
    await expect.poll(async () => (await entries(tab))[0]?.[2]).toBe(stage);
  stage = 'open';
  await expectDrained(tab);
  const keys = site.requests
    .filter(({ method }) => method === 'POST')
    .map(({ headers }) => headers['idempotency-key']);
  expect(new Set(keys)).toEqual(new Set([key]));
  expect(site.requests.map(({ url }) => url)).not.toContain('/login');
});

test('an expired token is refreshed, and a refused one pauses until a new sign-in', async ({ browser }) => {
  let valid = 'token-1';
  const accepted = [];
  const { tab, site } = await openWithTransport(
    browser,
    `httpTransport({ url: '/send' })`,
    ({ headers, body }, response) => {
      if (headers.authorization !== `Bearer ${valid}`) return response.writeHead(401).end();
      accepted.push(JSON.parse(body));
      response.end();
    },
  );
  await tab.evaluate(() => {
    window.seen = [];
    client.onStatus(({ connection }) => seen.at(-1) === connection || seen.push(connection));
  });
  await send(tab, 'one');
  await expectDrained(tab);
  expect(await tab.evaluate(() => seen)).not.toContain('unauthorized');

  valid = 'new';
  await send(tab, 'two');
  await expect.poll(() => entries(tab)).toEqual([['two', 'pending', 'unauthorized']]);
  const refused = site.requests.length;
  await expect.poll(() => site.requests.length).toBeGreaterThan(refused + 2);
  await tab.evaluate(() => Object.assign(window, { token: 'new' }).token);
  await expectDrained(tab);
  expect(accepted).toEqual(['one', 'two']);
  await expect.poll(() => tab.evaluate(() => seen)).toEqual(['online', 'unauthorized', 'online']);
});

test('long polling confirms a send whose reply never comes, resumes in a new worker, and resets when told', async ({
  browser,
}) => {
  const log = [];
  let oldest = 0;
  const transport = `httpTransport({
    url: '/send',
    updates: longPolling({
      request: ({ cursors }) => ({ url: '/poll/' + (cursors.main?.tag ?? 0) }),
      receive: ({ json }, host) => host.append('main', json.updates, json.next),
      refused: ({ json }, host) => host.reset('main', json.next, ['snapshot']),
      intervalMs: 50,
    }),
  })`;
  const { tab, site } = await openWithTransport(
    browser,
    transport,
    ({ method, url, headers, body }, response) => {
      if (method === 'POST')
        return log.push({ data: JSON.parse(body), randomId: headers['idempotency-key'], result: 7 });
      const from = Number(url.split('/')[2]);
      response
        .writeHead(from < oldest ? 410 : 200)
        .end(JSON.stringify({ updates: log.slice(from), next: String(log.length) }));
    },
  );
  const received = () =>
    tab.evaluate(() =>
      events.flatMap((event) => event.updates?.map(({ data }) => data) ?? event.snapshot ?? []),
    );
  const result = await tab.evaluate(async () => {
    const handle = client.send('main', 'one');
    return [await handle.settled, handle.result];
  });
  expect(result).toEqual(['sent', 7]);
  await expect.poll(received).toEqual(['one']);

  expect(await browser.killSharedWorkers(site.url)).toBe(1);
  log.push({ data: 'two' });
  await expect.poll(received).toEqual(['one', 'two']);
  oldest = log.push({ data: 'pruned' });
  await expect.poll(received).toEqual(['one', 'two', 'snapshot']);
  log.push({ data: 'three' });
  await expect.poll(received).toEqual(['one', 'two', 'snapshot', 'three']);
  expect(posted(site)).toEqual(['one']);
});

test("without dedup, a CDN's outage only waits on another origin too, where its page can't be read", async ({
  browser,
}) => {
  let isDown = false;
  const api = await startBackend((_request, response) => {
    const cors = { 'access-control-allow-origin': '*', 'access-control-allow-headers': 'authorization, *' };
    response.writeHead(isDown ? 521 : 200, isDown ? {} : cors).end();
  });
  const { tab } = await openWithTransport(browser, `httpTransport({ url: '${api.url}/send' })`);
  await send(tab, 'one');
  await expectDrained(tab);
  isDown = true;
  await send(tab, 'two');
  await expect.poll(() => entries(tab)).toEqual([['two', 'pending', 'network']]);
  isDown = false;
  await expectDrained(tab);
  expect(posted(api)).toEqual(['one', 'two']);
});

test('without dedup, a header that CORS does not allow is named, and the entry waits unsent', async ({
  browser,
}) => {
  let allowed = 'authorization, content-type, idempotency-key';
  const api = await startBackend((_request, response) =>
    response
      .writeHead(200, { 'access-control-allow-origin': '*', 'access-control-allow-headers': allowed })
      .end(),
  );
  const { tab } = await openWithTransport(browser, `httpTransport({ url: '${api.url}/send' })`);
  await send(tab, 'one');
  await expect.poll(() => entries(tab)).toEqual([['one', 'pending', 'cors-refused']]);
  await expect.poll(() => tab.evaluate(() => client.status.error?.message)).toContain('tabpost-account');
  allowed += ', tabpost-account, tabpost-generation';
  await expectDrained(tab);
  expect(posted(api)).toEqual(['one']);
});

test('without dedup, a server whose preflight allows only POST gets its sends', async ({ browser }) => {
  const api = await startBackend(({ method, headers }, response) => {
    const isRefused = method === 'OPTIONS' && headers['access-control-request-method'] !== 'POST';
    const cors = { 'access-control-allow-origin': '*', 'access-control-allow-headers': 'authorization, *' };
    response.writeHead(isRefused ? 400 : 200, cors).end();
  });
  const { tab } = await openWithTransport(browser, `httpTransport({ url: '${api.url}/send' })`);
  expect(await tab.evaluate(() => client.send('main', 'one').settled)).toBe('sent');
});

test("with cookies and a server that checks nothing, one account's entries and files wait for its return", async ({
  browser,
}) => {
  let isDown = true;
  const received = [];
  const options = `{
    transport: httpTransport({ request: ({ payload }) => ({ url: '/send', json: payload }), dedupWindowMs: Infinity }),
    upload: async (body) => {
      if (!(await fetch('/upload', { method: 'POST', body })).ok) throw new TypeError('Down');
    },
  }`;
  const site = await startSite(options, ({ method, headers, body }, response) => {
    if (!isDown && method === 'POST') received.push(`${/user=(\w+)/.exec(headers.cookie)[1]}: ${body}`);
    response.writeHead(isDown ? 503 : 200).end();
  });
  onTestFinished(() => browser.context.clearCookies());
  const signIn = async (value) => {
    await browser.context.addCookies([{ name: 'user', value, url: site.url }]);
    return openTab(browser, `${site.url}/?cookie&account=${value}`);
  };
  const ann = await signIn('ann');
  await ann.evaluate(() => {
    client.send('text', 'by ann');
    return client.send('photo', 'caption', { files: [new Blob(['photo'])] }).saved;
  });
  const bob = await signIn('bob');
  await bob.evaluate(() => client.send('text', 'by bob').saved);
  await expect.poll(() => connection(ann)).toBe('unauthorized');
  isDown = false;
  await expectDrained(bob);
  await bob.close();

  // Only Ann's tab is left, and a new worker has not seen Bob.
  await ann.evaluate(
    () => void client.onStatus(({ connection }) => (window.restarted ||= connection !== 'unauthorized')),
  );
  expect(await browser.killSharedWorkers(site.url)).toBe(1);
  await ann.waitForFunction(() => window.restarted && client.status.error?.code === 'account-mismatch');
  await expect
    .poll(async () => (await entries(ann)).map(([, , code]) => code))
    .toEqual(Array(2).fill('account-mismatch'));
  expect(received).toEqual(['bob: "by bob"']);

  await signIn('ann');
  await expectDrained(ann);
  expect(received.slice(1).sort()).toEqual(['ann: "by ann"', 'ann: "caption"', 'ann: photo']);
});

test("with cookies, a tab left open does not receive the next account's updates", async ({ browser }) => {
  const transport = `httpTransport({
    url: '/send',
    updates: longPolling({ request: () => ({ url: '/poll' }), receive() {}, intervalMs: 20 }),
  })`;
  const site = await startSite(`{ transport: ${transport} }`);
  const ann = await openTab(browser, `${site.url}/?cookie&account=ann`);
  await expect.poll(() => connection(ann)).toBe('online');
  const bob = await openTab(browser, `${site.url}/?cookie&account=bob`);
  await expect.poll(() => Promise.all([ann, bob].map(connection))).toEqual(['unauthorized', 'online']);
});

test.for([
  ['a socket', (url) => `webSocketTransport({ url: '${url}/sync?secret=1' })`],
  ['a send', (url) => `httpTransport({ url: '${url}/send?secret=1' })`],
  [
    'an event stream',
    (url) =>
      `httpTransport({ url: '/send', updates: serverSentEvents({ request: () => ({ url: '${url}' }) }) })`,
  ],
])(
  '%s that the Content-Security-Policy blocks is named in the status',
  async ([, transport], { browser }) => {
    const api = await startBackend(() => {});
    const policy = { 'content-security-policy': "connect-src 'self'" };
    const site = await startSite(`{ transport: ${transport(api.url)} }`, undefined, policy);
    const tab = await openTab(browser, site.url);
    await send(tab, 'one');
    await expect.poll(() => tab.evaluate(() => client.status.error?.code)).toBe('csp-blocked');
    const { message } = await tab.evaluate(() => client.status.error);
    expect(message).toContain(new URL(api.url).host);
    expect(message).not.toContain('secret');
  },
);

test("an event stream gives the events, and makes the requests, that the browser's EventSource does", async ({
  browser,
}) => {
  const bodies = [
    '\uFEFFretry: 30\nid: 1\ndata: one\n\n: comment\n\n\ndata\n\ndata:\ndata:  two \n\nid: 2\n\n',
    'event: note\r\ndata: three\r\nretry: soon\r\n\r\nid: 茶\rdata: four\r\r',
    'id: a\0b\ndata: five\nunknown: field\n\nevent: note\n\ndata: six\n\nid: 9\ndata: unfinished\n',
    'id\ndata: seven\n\n',
    '',
  ];
  const ids = { native: [], worker: [] };
  const transport = `httpTransport({
    url: '/send',
    updates: serverSentEvents({
      request: () => ({ url: '/events/worker' }),
      receive: ({ type, data, id }, host) => host.append('main', [{ data: [type, data, id] }], id),
    }),
  })`;
  const { tab } = await openWithTransport(browser, transport, ({ url, headers }, response) => {
    const [, folder, reader] = url.split('/');
    if (folder === 'events') return response.writeHead(307, { location: `/moved/${reader}` }).end();
    if (folder !== 'moved') return response.end();
    const body = bodies[ids[reader].push(headers['last-event-id']) - 1];
    response.writeHead(body === undefined ? 204 : 200, { 'content-type': 'text/event-stream' }).end(body);
  });
  const native = await tab.evaluate(async () => {
    const source = new EventSource('/events/native');
    const seen = [];
    for (const name of ['message', 'note'])
      source.addEventListener(name, ({ type, data, lastEventId }) => seen.push([type, data, lastEventId]));
    await new Promise((resolve) =>
      source.addEventListener('error', () => source.readyState === source.CLOSED && resolve()),
    );
    return seen;
  });
  expect(native).toHaveLength(8);
  await expect.poll(() => ids.worker).toEqual(ids.native);
  await expect
    .poll(() => tab.evaluate(() => events.flatMap(({ updates = [] }) => updates.map(({ data }) => data))))
    .toEqual(native);

  // After the 204 the stream rests, and sends go on.
  expect(await tab.evaluate(() => client.send('main', 'one').settled)).toBe('sent');
  await tab.waitForTimeout(100);
  expect(ids.worker).toEqual(ids.native);
});
