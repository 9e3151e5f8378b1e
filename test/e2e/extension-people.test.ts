/** A message goes out only as its author, and only its author sees it. */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { press } from '../support/extension.ts';
import { shareExtension } from '../support/extension-fixture.ts';
import { awayOf, byExtension, composer, post, queueOf, recentOf, say } from '../support/extension-site.ts';
import { jsonChat } from '../support/extension-stand-ins.ts';

const world = shareExtension();
const IDENTITY = { identity: { url: '/api/me', user: 'body.name' } };
const shown = (popup) => popup.locator('main').innerText();

/** Ann writes during an outage and leaves. Her session ends, and the server comes back. */
async function leaveBehind(site, ...texts) {
  const page = await site.signIn(world.extension.context, 'ann');
  await say(page, 'warm');
  await page.locator('#messages li').waitFor();
  const popup = await world.expectQueue(site);
  site.down();
  await say(page, ...texts);
  await expect.poll(() => queueOf(popup)).toEqual(texts.map((text) => `${text}: Waiting`));
  await page.close();
  site.app.sessions.clear();
  site.up();
  await expect.poll(() => queueOf(popup)).toEqual(texts.map((text) => `${text}: Not sent`));
  return popup;
}

test("with an identity check, one user's entry is neither sent as, shown to, nor in the way of another", async () => {
  const site = await world.protectedSite((site) => [site.chatRule(IDENTITY)]);
  const popup = await leaveBehind(site, 'private');
  const bob = await site.signIn(world.extension.context, 'bob');
  await popup.getByText('Another user has 1 message').waitFor();
  await say(bob, 'mine');
  await expect.poll(() => recentOf(popup)).toEqual(['mine: Delivered']);
  expect(await shown(popup)).not.toMatch(/private|warm|That was me/);
  expect(site.lines).toEqual(['ann: warm', 'bob: mine']);
  await bob.close();

  await site.signIn(world.extension.context, 'ann');
  await expect.poll(() => awayOf(popup)).toEqual(['private: Delivered']);
  expect(site.lines).toEqual(['ann: warm', 'bob: mine', 'ann: private']);
  expect(await recentOf(popup)).toEqual(['warm: Delivered']);
});

test('a fresh token that comes while the identity check travels still lets the entry go', async () => {
  const site = await world.protectedSite((site) => [site.chatRule(IDENTITY)]);
  const popup = await leaveBehind(site, 'private');
  const handle = site.app.handle.bind(site.app);
  site.app.handle = async (request, response) => {
    if (request.url === '/api/me') await sleep(byExtension(request) ? 1500 : 700);
    return handle(request, response);
  };
  await site.signIn(world.extension.context, 'ann');
  await expect.poll(() => awayOf(popup)).toEqual(['private: Delivered']);
});

test('without one, three that wait through a new sign-in are hidden, and one answer sends them in order', async () => {
  const site = await world.protectedSite((site) => [site.chatRule()], 'chat.app.localhost');
  site.server.prependListener('request', (_, response) => {
    const set = response.setHeader.bind(response);
    response.setHeader = (name, value) =>
      set(name, name === 'set-cookie' ? `${value}; Domain=app.localhost` : value);
  });
  const popup = await leaveBehind(site, 'first', 'second', 'third');
  const page = await site.signIn(world.extension.context, 'ann');
  await popup.getByText('3 messages from before').waitFor();
  await say(page, 'new');
  await expect.poll(() => site.lines).toEqual(['ann: warm', 'ann: new']);
  expect(await shown(popup)).not.toMatch(/first|second|third|warm/);

  await press(popup, 'That was me: retry');
  await expect.poll(() => site.lines.slice(2)).toEqual(['ann: first', 'ann: second', 'ann: third']);
});

test.each([
  [
    'an identity check, though the switch is never seen',
    { identity: { url: '/me', user: 'body.user' } },
    'Another user',
  ],
  ['no identity check', {}, 'Your sign-in may have changed'],
])(
  'under a cookie that stays the same across sign-ins, with %s, a message waits',
  async (_, fields, words) => {
    const site = await world.protectedSite((site) => [site.rawRule(fields)]);
    const { context } = world.extension;
    let [user, isBusy] = ['ann', false];
    const stored = [];
    await context.addCookies([{ name: 'PHPSESSID', value: 'same', url: site.origin }]);
    site.pages['/app'] = composer(`return json('/raw/send', { text })`);
    site.routes['GET /me'] = () => ({ body: { user } });
    site.routes['GET /as-bob'] = () => ({ status: 302, headers: { location: '/app' } });
    site.answer = ({ body }) => void stored.push(`${user} ${body}`);
    site.probeStatus = () => (isBusy ? 503 : 204);
    const page = await site.open(context, '/app');
    await say(page, 'warm');
    const popup = await world.expectQueue(site);
    await expect.poll(() => recentOf(popup)).toEqual(['warm: Delivered']);
    isBusy = true;
    await say(page, 'private');
    await expect.poll(() => queueOf(popup)).toEqual(['private: Waiting']);
    await page.close();
    user = 'bob';
    if (!fields.identity) await say(await site.open(context, '/as-bob'), 'mine');
    if (!fields.identity) await expect.poll(() => queueOf(popup)).toHaveLength(2);
    isBusy = false;
    await popup.getByText(words).waitFor();
    await expect.poll(() => stored.slice(1)).toEqual(fields.identity ? [] : ['bob {"text":"mine"}']);
  },
);

test('a cookie that is swapped during an outage stops a message, and one that each post sets does not', async () => {
  const site = await world.site();
  const messages = jsonChat(site);
  const store = site.routes['POST /say'];
  site.routes['POST /say'] = (request) => ({
    ...store(request),
    headers: { 'set-cookie': `last_session=${messages.length}; HttpOnly` },
  });
  const { context } = world.extension;
  const signIn = (value) => context.addCookies([{ name: 'sid', value, url: site.origin }]);
  await signIn('ann');
  const { page, popup } = await world.learn(site);
  site.down();
  await say(page, 'one', 'two', 'three');
  await expect.poll(world.badge).toBe('3');
  await page.close();
  site.up();
  await expect.poll(() => awayOf(popup)).toEqual(['one: Delivered', 'two: Delivered', 'three: Delivered']);

  const again = await site.open(context, '/app');
  site.down();
  await say(again, 'private');
  await expect.poll(world.badge).toBe('1');
  await signIn('bob');
  site.up();
  await popup.getByText('1 message from before').waitFor();
  await again.getByText('was not sent').waitFor();
  expect(messages).toHaveLength(4);
});

test.each([
  ['query', `json('/say?access_token=' + globalThis.token, { text })`],
  ['body', `json('/say', { text, token: globalThis.token })`],
])(
  'a token in the %s that expires is not sent again, holds nothing up, and is renewed on one word',
  async (_, call) => {
    const site = await world.site();
    const messages = [];
    let token = 'first-token';
    site.pages['/app'] = () => `<script>token = '${token}'</script>${composer(`return ${call}`)}`;
    site.routes['POST /say'] = ({ url, body }) =>
      (url + body).includes(token) ? { body: { id: messages.push(JSON.parse(body).text) } } : { status: 401 };
    const { page, popup } = await world.learn(site);
    site.down();
    await say(page, 'one', 'two');
    await expect.poll(world.badge).toBe('2');
    await page.close();
    token = 'second-token';
    site.up();
    await expect.poll(() => queueOf(popup)).toEqual(['one: Not sent', 'two: Not sent']);
    await say(await site.open(world.extension.context, '/app'), 'three');
    await expect.poll(() => messages).toEqual(['The first one', 'three']);
    await expect.poll(() => queueOf(popup)).toEqual(['one: Not sent', 'two: Not sent']);
    await press(popup, 'Retry');
    await expect.poll(() => messages).toEqual(['The first one', 'three', 'one', 'two']);
    expect(site.received).toHaveLength(5);
  },
);

test('after a new sign-in of the same user, the old CSRF token is never shown to the server', async () => {
  const site = await world.protectedSite((site) => [site.chatRule(IDENTITY)]);
  const popup = await leaveBehind(site, 'patient');
  const tokens = [];
  site.server.on('request', ({ method, url, headers }) => {
    if (method === 'POST' && url === '/api/messages') tokens.push(headers['x-csrf-token']);
  });
  await site.signIn(world.extension.context, 'ann');
  await expect.poll(() => awayOf(popup)).toEqual(['patient: Delivered']);
  expect(tokens).toEqual([...site.app.sessions.values()].map(({ csrf }) => csrf));
});

test('a lost reply stays in doubt through a new sign-in and a refused Send again', async () => {
  const site = await world.protectedSite((site) => [site.chatRule()]);
  const page = await site.signIn(world.extension.context, 'ann');
  site.repliesToLose = 1;
  await say(page, 'it is there');
  const popup = await world.expectQueue(site, 'it is there: May have been sent');
  await page.close();
  await site.signIn(world.extension.context, 'ann');
  await press(popup, 'That was me: show');
  site.app.sessions.clear();
  await press(popup, 'Send again');
  await popup.getByText(/sign-in/).waitFor();
  expect(await queueOf(popup)).toEqual(['it is there: May have been sent']);
  expect(site.lines).toEqual(['ann: it is there']);
});

test("a stale CSRF token is replaced from the same user's next request, and nothing else is", async () => {
  const site = await world.protectedSite((site) => [site.rawRule()]);
  site.answer = ({ body }) => (body.includes('stale') ? { status: 419 } : {});
  const page = await site.open(world.extension.context);
  const init = { headers: { 'content-type': 'application/x-www-form-urlencoded' } };
  site.down();
  const call = await post(page, '/raw/send', 'text=a%20b&_token=stale%2B', init);
  await world.expectQueue(site, 'a b: Waiting');
  site.up();
  expect(await call.outcome()).toMatch(/^419/);
  await world.expectQueue(site, 'a b: Not sent');
  expect(await (await post(page, '/raw/send', 'text=c&_token=fresh%2F', init)).outcome()).toMatch(/^200/);
  expect(site.bodies.slice(1)).toEqual(['text=a%20b&_token=fresh%2F', 'text=c&_token=fresh%2F']);
});

test('an app that renews its token on a 401 and tries again sends one copy', async () => {
  const site = await world.protectedSite((site) => [
    site.rawRule({ identity: { url: '/raw/me', user: 'body.id' } }),
  ]);
  const users = { 'Bearer old': 'ann', 'Bearer new': 'ann' };
  const stored = [];
  site.answer = ({ url, headers, body }) => {
    const id = users[headers.authorization];
    if (id && url === '/raw/send') stored.push(`${headers.authorization} ${body}`);
    return id ? { body: { id } } : { status: 401 };
  };
  const page = await site.open(world.extension.context);
  const send = async (text, token) =>
    (await post(page, '/raw/send', text, { headers: { authorization: `Bearer ${token}` } })).outcome();
  await send('first', 'old');
  await expect
    .poll(() => site.received.some(({ url, headers }) => url === '/raw/me' && headers.authorization))
    .toBe(true);
  delete users['Bearer old'];

  expect(await send('second', 'old')).toMatch(/^401/);
  expect(await send('second', 'new')).toBe('200 {"id":"ann"}');
  await world.expectQueue(site);
  expect(stored).toEqual(['Bearer old first', 'Bearer new second']);
});
