import { expect } from 'vitest';
import { startBackend } from '../package/http-backend.ts';
import { openWithTransport } from '../package/http-site.ts';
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
