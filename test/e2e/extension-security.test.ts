import { expect, test } from 'vitest';
import { shareExtension } from '../support/extension-fixture.ts';
import { post } from '../support/extension-site.ts';

const world = shareExtension();

/**
 * Speaks to the relay directly, as any script in the page can, and returns the answer's kind. It declines to make
 * the request itself, so the extension does.
 */
function tell(page, message) {
  return page.evaluate(
    (message) =>
      new Promise((resolve) => {
        const say = (said) =>
          document.dispatchEvent(new CustomEvent('tabpost:to-extension', { detail: JSON.stringify(said) }));
        document.addEventListener('tabpost:to-page', ({ detail }) => {
          const { id, t } = JSON.parse(detail);
          if (id !== message.id) return;
          if (t === 'go') for (const t of ['abandon', 'resume']) say({ t, id });
          else resolve(t);
        });
        say(message);
      }),
    message,
  );
}

let count = 0;
const offer = (page, request) =>
  tell(page, {
    t: 'send',
    id: `test:${++count}`,
    request: { method: 'POST', headers: {}, cookies: true, body: { text: '{"kind":"say"}' }, ...request },
  });

const { stored } = world;

test('it asks for no site at install, and stays out of private windows even if it is told not to', async () => {
  const { extension } = world;
  const manifest = await extension.evaluate(() => chrome.runtime.getManifest());
  expect(manifest.incognito).toBe('not_allowed');
  for (const key of [
    'host_permissions',
    'content_scripts',
    'web_accessible_resources',
    'externally_connectable',
  ]) {
    expect(manifest).not.toHaveProperty(key);
  }
  const { incognitoAccess } = await extension.manage(
    (id) => chrome.developerPrivate.getExtensionInfo(id),
    extension.id,
  );
  expect(incognitoAccess).toEqual({ isEnabled: false, isActive: false });

  const site = await world.protectedSite((site) => [site.rawRule()]);
  const privateWindow = await extension.context.browser().newContext();
  const page = await site.open(privateWindow);
  site.down();
  expect(await (await post(page, '/raw/send', { text: 'in private' })).outcome()).toBe('TypeError');
  await privateWindow.close();
  expect(await stored()).not.toContain('in private');
});

test("a page can't make the extension request anything outside that page's own rules", async () => {
  const other = await world.protectedSite((site) => [site.rawRule()]);
  const site = await world.protectedSite((site) => [
    site.rawRule({ url: `${site.origin}/raw/:room/send`, when: { 'body.kind': 'say' } }),
  ]);
  const url = `${site.origin}/raw/a/send`;
  const page = await site.open(world.extension.context);
  const outside = [
    { url: `${other.origin}/raw/send` },
    { url: `${site.origin}/raw/a/delete` },
    { url: `${site.origin}/raw/..%2Fadmin/send` },
    { url: `${url}?_method=DELETE` },
    { url: 'not a url' },
    { url, method: 'PUT' },
    { url, method: 'GET' },
    { url, body: { text: '{"kind":"delete"}' } },
    { url, body: { text: '{"kind":"say","password":"hunter2"}' } },
    { url, body: { text: '{"kind":"say","card":{"cvv":"123"}}' } },
    { url, body: { base64: '!' } },
    { url, headers: { 'x-http-method-override': 'DELETE' } },
    { url, headers: { 'x-a': 'b\r\nx-c: d' } },
  ];
  for (const request of outside) expect(await offer(page, request), JSON.stringify(request)).toBe('pass');
  expect([...site.received, ...other.log]).toEqual([]);

  const headers = {
    origin: other.origin,
    cookie: 'session=made-up',
    referer: other.origin,
    'sec-fetch-site': 'none',
  };
  expect(
    await offer(page, { url: `${url}#tabpost=${encodeURIComponent(other.origin)};request`, headers }),
  ).toBe('response');
  expect(site.received[0].headers).toMatchObject({
    origin: site.origin,
    referer: `${site.origin}/`,
    'sec-fetch-site': 'same-origin',
  });
  expect(site.received[0].headers.cookie).toBeUndefined();
});

test("a redirect can't take a request elsewhere, and a rule for another origin gives a page no more than CORS would", async () => {
  const api = await world.site('localhost');
  const site = await world.protectedSite((site) => [site.rawRule(), api.rawRule({ name: 'Api' })]);
  const page = await site.open(world.extension.context);
  const url = `${api.origin}/raw/send`;
  expect(await offer(page, { url, cookies: false, headers: { 'x-app': '1' } })).toBe('error');
  api.headers = { 'access-control-allow-origin': '*' };
  expect(await offer(page, { url, cookies: true })).toBe('error');
  expect(api.received).toEqual([]);

  api.answer = () => ({
    headers: { 'x-hidden': '1', 'x-shown': '2', 'access-control-expose-headers': 'X-Shown' },
  });
  const answered = page.evaluate(
    () =>
      new Promise((resolve) =>
        document.addEventListener('tabpost:to-page', ({ detail }) => {
          const { response } = JSON.parse(detail);
          if (response) resolve(response.headers.map(([name]) => name));
        }),
      ),
  );
  await offer(page, { url, cookies: false });
  expect(await answered).toEqual(['content-type', 'x-shown']);
  api.answer = () => ({ headers: { 'access-control-allow-origin': 'http://localhost' } });
  expect(await offer(page, { url, cookies: false })).toBe('error');

  site.answer = () => ({ status: 307, headers: { location: `${api.origin}/raw/elsewhere` } });
  offer(page, { url: `${site.origin}/raw/send`, body: { text: '{"text":"moved"}' } }).catch(() => undefined);
  await world.expectQueue(site, 'moved: May have been sent');
  expect(api.received.map(({ url }) => url)).toEqual(['/raw/send', '/raw/send']);
});

test("a page can't reach another site's entries, embed the extension, or use it from a frame or an unprotected port", async () => {
  const { extension } = world;
  const owner = await world.protectedSite((site) => [site.rawRule()]);
  const site = await world.protectedSite((site) => [site.rawRule()]);
  const unprotected = await world.site();
  const request = {
    method: 'POST',
    url: `${owner.origin}/raw/send`,
    headers: {},
    cookies: true,
    body: { text: '{"text":"secret"}' },
  };
  const ownerPage = await owner.open(extension.context);
  const page = await site.open(extension.context);
  await page.evaluate(
    (src) =>
      new Promise((onload) =>
        document.body.append(Object.assign(document.createElement('iframe'), { src, onload })),
      ),
    `${owner.origin}/blank`,
  );
  owner.down();
  const held = tell(ownerPage, { t: 'send', id: 'known:1', request });
  await world.expectQueue(owner, 'secret: Waiting');

  expect(await tell(page, { t: 'resume', id: 'known:1' })).toBe('error');
  expect(await (await post(page.frames()[1], '/raw/send', { text: 'framed' })).outcome()).toBe('TypeError');
  expect(await offer(await unprotected.open(extension.context), request)).toBe('pass');
  const reached = await page.evaluate(async (origin) => {
    const paths = ['offscreen.html', 'popup.html', 'worker.js'];
    const frame = Object.assign(document.createElement('iframe'), { src: `${origin}/offscreen.html` });
    await new Promise((onload) => document.body.append(Object.assign(frame, { onload })));
    return Promise.all(
      paths.map((path) =>
        fetch(`${origin}/${path}`).then(
          () => path,
          () => 'refused',
        ),
      ),
    );
  }, extension.origin);
  expect(reached).toEqual(['refused', 'refused', 'refused']);
  expect(page.frames()[2].url()).not.toContain(extension.origin);

  owner.up();
  expect(await held).toBe('response');
  expect(owner.bodies).toEqual(['{"text":"secret"}']);
});

test('credentials are stored only with their entry: delivery, discard and switching off each erase them', async () => {
  const site = await world.protectedSite((site) => [
    site.rawRule({ identity: { url: '/raw/me', user: 'body.id' } }),
  ]);
  site.answer = () => ({ body: { id: 'ann', renewed: 'SECRET-response' } });
  const page = await site.open(world.extension.context);
  await world.extension.context.addCookies([
    { name: 'session', value: 'SECRET-cookie', url: site.origin, httpOnly: true },
  ]);
  const send = (name) =>
    post(
      page,
      '/raw/send',
      { text: name, _csrf: `SECRET-${name}`, padding: 'x'.repeat(name === 'sent' ? 60_000 : 0) },
      { headers: { 'x-api-key': `SECRET-${name}` } },
    );
  const secrets = async () => [...new Set((await stored()).match(/SECRET-\w+/g))].sort();

  await (await send('sent')).outcome();
  site.down();
  await send('discarded');
  await send('erased');
  const popup = await world.expectQueue(site, 'discarded: Waiting', 'erased: Waiting');
  expect(await secrets()).toEqual(['SECRET-discarded', 'SECRET-erased']);
  expect(await popup.content()).not.toContain('SECRET');

  for (const name of ['Discard', 'Really discard'])
    await popup.getByRole('button', { name }).first().press('Enter');
  await expect.poll(secrets).toEqual(['SECRET-erased']);
  await world.extension.stopAll();
  await expect.poll(secrets).toEqual([]);
  // Besides the send, the site heard only the probe and the identity check.
  expect(new Set(site.log.filter((line) => line !== 'HEAD /raw/send'))).toEqual(
    new Set(['GET /blank', 'GET /raw/me', 'OPTIONS /raw/send', 'POST /raw/send']),
  );
});
