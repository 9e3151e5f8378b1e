import { expect, test } from 'vitest';
import { press } from '../support/extension.ts';
import { shareExtension } from '../support/extension-fixture.ts';
import { post, queueOf, say } from '../support/extension-site.ts';

const world = shareExtension();
const { badge } = world;

test('an outage holds the calls, shows on the badge, and ends with each message delivered in order', async () => {
  const site = await world.protectedSite((site) => [site.chatRule()]);
  const page = await site.signIn(world.extension.context, 'ann');
  await say(page, 'before');
  await page.locator('#messages li').waitFor();
  site.down();
  await say(page, 'ok', 'ok', 'three');
  await expect.poll(badge).toBe('3');
  expect(await page.locator('.sending').count()).toBe(3);

  site.up();
  await expect.poll(() => page.locator('#unsent li').count()).toBe(0);
  expect(site.lines).toEqual(['ann: before', 'ann: ok', 'ann: ok', 'ann: three']);
  await expect.poll(badge).toBe('');
});

test('a message outlives a tab that closes in the same task, and the user is told that it arrived', async () => {
  const site = await world.protectedSite((site) => [site.rawRule()]);
  const opener = await site.open(world.extension.context);
  const [page] = await Promise.all([
    opener.waitForEvent('popup'),
    opener.evaluate(() => void open('/blank')),
  ]);
  await (await post(page, '/raw/send', { text: 'first' })).outcome();
  await opener.close();
  site.down();
  await page.evaluate(() =>
    setTimeout(() => {
      fetch('/raw/send', { method: 'POST', body: '{"text":"last words"}' });
      close();
    }),
  );
  const popup = await world.expectQueue(site, 'last words: Waiting');

  site.up();
  const away = popup.getByRole('region', { name: 'Delivered while you were away' });
  await away.getByText('last words').waitFor();
  expect(site.bodies).toEqual(['{"text":"first"}', '{"text":"last words"}']);
  await expect.poll(badge).toBe('✓');
  await press(popup, 'Got it');
  await expect.poll(badge).toBe('');
});

test('without dedup, a lost reply is never repeated unasked: it may have been sent, and the lane waits', async () => {
  const site = await world.protectedSite((site) => [site.chatRule()]);
  const page = await site.signIn(world.extension.context, 'ann');
  await say(page, 'warm');
  await page.locator('#messages li').waitFor();
  site.down();
  await say(page, 'doubt', 'next');
  const popup = await world.expectQueue(site, 'doubt: Waiting', 'next: Waiting');
  site.repliesToLose = 1;
  site.up();
  await expect.poll(() => queueOf(popup)).toEqual(['doubt: May have been sent', 'next: Waiting']);
  expect(site.lines).toEqual(['ann: warm', 'ann: doubt']);
  await expect.poll(() => popup.evaluate(() => chrome.notifications.getAll())).toHaveProperty([site.origin]);

  site.repliesToLose = 1;
  await press(popup, 'Discard');
  await press(popup, 'Really discard');
  await expect.poll(() => queueOf(popup)).toEqual(['next: May have been sent']);
  await press(popup, 'Send again');
  await expect.poll(() => site.lines).toEqual(['ann: warm', 'ann: doubt', 'ann: next', 'ann: next']);
});

test('inside a dedup window a lost reply is retried unaided with the same key, and past it the user is asked', async () => {
  const site = await world.protectedSite((site) => [
    site.rawRule({ addIdHeader: 'Idempotency-Key', dedupWindowSeconds: 60 }),
    site.rawRule({ name: 'Brief', url: `${site.origin}/raw/brief`, id: 'body.id', dedupWindowSeconds: 0.05 }),
  ]);
  const page = await site.open(world.extension.context);
  site.repliesToLose = 1;
  expect(await (await post(page, '/raw/send', { text: 'once' })).outcome()).toBe('200 {"n":2}');
  const [first, second] = site.received.map(({ headers }) => headers['idempotency-key']);
  expect(first).toMatch(/^\w{16}/);
  expect(second).toBe(first);

  site.repliesToLose = 1;
  await post(page, '/raw/brief', { id: 'a1', text: 'late' });
  await world.expectQueue(site, 'late: May have been sent');
  expect(site.received).toHaveLength(3);
});

test("a rule's success test, lanes, pacing and maximum age are obeyed", async () => {
  const site = await world.protectedSite((site) => [
    site.rawRule({ success: { when: { 'body.errno': 0 } }, minIntervalSeconds: 0.5 }),
    site.rawRule({ name: 'Rooms', url: `${site.origin}/raw/:room/say`, lane: 'path.room' }),
    site.rawRule({ name: 'Brief', url: `${site.origin}/raw/brief`, maxAgeSeconds: 0.3 }),
  ]);
  const times = [];
  site.answer = ({ url, body }) => {
    if (url === '/raw/send') times.push(Date.now());
    if (url.includes('busy')) return { status: 429 };
    return { body: body.includes('spam') ? { errno: 1000, errmsg: 'Looks like spam' } : { errno: 0 } };
  };
  const page = await site.open(world.extension.context);
  site.down();
  expect(await (await post(page, '/raw/brief', { text: 'stale' })).outcome()).toBe('TypeError');
  for (const text of ['busy', 'calm']) await post(page, `/raw/${text}/say`, { text });
  for (const text of ['spam', 'one', 'two']) await post(page, '/raw/send', { text });
  const popup = await world.extension.popup(site.origin);
  await expect.poll(() => queueOf(popup)).toHaveLength(6);
  // Only a lane that has met the outage is paced.
  await popup.getByRole('listitem').filter({ hasText: 'spam' }).getByText('can’t be reached').waitFor();
  await page.close();
  site.up();
  await expect.poll(() => queueOf(popup)).toEqual(['stale: Not sent', 'busy: Waiting', 'spam: Not sent']);
  expect(times[2] - times[1]).toBeGreaterThanOrEqual(500);
  await popup.getByText('Looks like spam').waitFor();
  await popup.getByText('waited too long').waitFor();
});

test("a stale CSRF token pauses the entry until the same user's next request brings a fresh one", async () => {
  const site = await world.protectedSite((site) => [site.chatRule()]);
  const page = await site.signIn(world.extension.context, 'ann');
  site.down();
  await say(page, 'one', 'two');
  const popup = await world.expectQueue(site, 'one: Waiting', 'two: Waiting');
  await page.close();
  for (const session of site.app.sessions.values()) session.csrf = 'rotated';
  site.up();
  await popup.getByText('wants a fresh sign-in').first().waitFor();
  expect(site.lines).toEqual([]);

  await site.open(world.extension.context, '/');
  await expect.poll(() => site.lines).toEqual(['ann: one', 'ann: two']);
});

test('a message that was refused before signing in is not sent later, and does not block the next', async () => {
  const site = await world.protectedSite((site) => [site.rawRule()]);
  site.answer = ({ headers }) => ({ status: headers.authorization ? 200 : 401 });
  const page = await site.open(world.extension.context);
  expect(await (await post(page, '/raw/send', { text: 'early' })).outcome()).toMatch(/^401/);
  const init = { headers: { authorization: 'Bearer ann' } };
  expect(await (await post(page, '/raw/send', { text: 'later' }, init)).outcome()).toMatch(/^200/);
  await world.expectQueue(site);
  expect(site.received.filter(({ headers }) => headers.authorization)).toHaveLength(1);
});

test("a page sends for itself, once, while the extension's storage is broken", async () => {
  const site = await world.protectedSite((site) => [site.rawRule()]);
  const page = await site.open(world.extension.context);
  await (await post(page, '/raw/send', 'through')).outcome();
  // As after a downgrade: the database has a version that this build can't open.
  await world.extension.optionsPage.evaluate(async (name) => {
    const { target } = await new Promise((onsuccess) =>
      Object.assign(indexedDB.open(name, 99), { onsuccess }),
    );
    target.result.close();
  }, `tabpost:${site.origin}`);
  expect(await (await post(page, '/raw/send', 'direct')).outcome()).toBe('200 {"n":2}');
  expect(site.bodies).toEqual(['through', 'direct']);
});

test('a held call gets its answer though the worker, the host and the background are each killed', async () => {
  const { extension } = world;
  const site = await world.protectedSite((site) => [site.rawRule()]);
  const page = await site.open(extension.context);
  site.down();
  const call = await post(page, '/raw/send', { text: 'tough' });
  await (await world.expectQueue(site, 'tough: Waiting')).close();
  await extension.kill('shared_worker');
  await extension.kill('service_worker');
  await extension.kill('background_page', 'offscreen');
  site.up();
  expect(await call.outcome()).toBe('200 {"n":1}');

  await extension.kill('service_worker');
  expect(await (await post(page, '/raw/send', { text: 'wakes it' })).outcome()).toBe('200 {"n":2}');
  expect(site.bodies).toEqual(['{"text":"tough"}', '{"text":"wakes it"}']);
  expect(site.log.at(-2)).toBe('OPTIONS /raw/send');
});

/**
 * Posts while the probe gets no answer. The attempt that overlaps a probe's first moment is taken back, and the worker
 * asks its host for a check once that is stored.
 */
async function postBehindProbe(site, page, text) {
  const probe = Promise.withResolvers();
  site.beforeProbe = () => probe.promise;
  const popup = await world.extension.popup(site.origin);
  await popup.evaluate((origin) => {
    globalThis.bridge = new BroadcastChannel(`tabpost-bridge ${origin}`);
    globalThis.checking = new Promise((resolve) => {
      bridge.onmessage = ({ data }) => data.t === 'check' && resolve();
    });
  }, site.origin);
  const call = await post(page, '/raw/send', { text });
  await popup.evaluate(() => checking);
  await expect
    .poll(() => queueOf(popup))
    .toEqual([expect.toBeOneOf([`${text}: Sending`, `${text}: Waiting`])]);
  return { call, popup, probe };
}

test('a send waits for a slow probe, and a crash during that wait leaves it in no doubt', async () => {
  const site = await world.protectedSite((site) => [site.rawRule()]);
  const page = await site.open(world.extension.context);
  expect(await (await post(page, '/raw/send', { text: 'warm' })).outcome()).toBe('200 {"n":1}');
  const { call, popup, probe } = await postBehindProbe(site, page, 'held back');
  await popup.close();
  await world.extension.kill('shared_worker');
  expect(site.bodies).toEqual(['{"text":"warm"}']);

  probe.resolve();
  expect(await call.outcome()).toBe('200 {"n":2}');
});

test('a send that is discarded, or whose author signs out, while its probe is out never leaves', async () => {
  const site = await world.protectedSite((site) => [site.rawRule()]);
  const page = await site.signIn(world.extension.context, 'ann');
  expect(await (await post(page, '/raw/send', { text: 'warm' })).outcome()).toBe('200 {"n":1}');
  for (const text of ['discarded', 'private']) {
    const { call, popup, probe } = await postBehindProbe(site, page, text);
    if (text === 'private') await site.signIn(world.extension.context, 'bob');
    else for (const name of ['Discard', 'Really discard']) await press(popup, name);
    await expect.poll(() => queueOf(popup)).toEqual([]);
    probe.resolve();
    if (text === 'private') await page.getByText('was not sent').waitFor();
    else expect(await call.outcome()).toBe('TypeError');
  }
  expect(site.bodies).toEqual(['{"text":"warm"}']);
});

test('after a true browser restart, with no tab open, entries go out with the same bytes, cookies and Origin', async () => {
  const { extension } = world;
  const site = await world.protectedSite((site) => [
    site.chatRule(),
    site.rawRule({ addIdHeader: 'Idempotency-Key', dedupWindowSeconds: 600 }),
  ]);
  const page = await site.signIn(extension.context, 'ann');
  site.down();
  await say(page, 'one', 'two');
  await page.evaluate(() => {
    const body = new FormData();
    body.set('text', 'photo');
    body.set('file', new Blob([Uint8Array.from({ length: 256 }, (_, byte) => byte)]), 'all.bin');
    fetch('/raw/send', { method: 'POST', body });
  });
  await world.expectQueue(site, 'one: Waiting', 'two: Waiting', 'photo: Waiting');

  site.answer = () => ({ status: site.received.length === 1 ? 503 : 200 });
  await extension.restart(() => site.up());
  await expect.poll(() => [site.lines, site.received.length]).toEqual([['ann: one', 'ann: two'], 2]);
  const [failed, { headers, body }] = site.received;
  expect(body).toEqual(failed.body);
  expect(headers).toMatchObject({
    origin: site.origin,
    'sec-fetch-site': 'same-origin',
    cookie: expect.stringMatching(/^session=/),
  });
  const form = await new Response(body, { headers: { 'content-type': headers['content-type'] } }).formData();
  expect([...(await form.get('file').bytes())]).toEqual([...Array(256).keys()]);

  // The scripts are still registered.
  const again = await site.open(extension.context);
  site.down();
  await post(again, '/raw/send', { text: 'later' });
  await world.expectQueue(site, 'later: Waiting');
});

test('a reload of the extension keeps entries and held calls, and the open page is hooked once', async () => {
  const { extension } = world;
  const site = await world.protectedSite((site) => [site.rawRule()]);
  const page = await site.open(extension.context);
  const hook = await page.evaluateHandle(() => fetch);
  site.down();
  const held = await post(page, '/raw/send', { text: 'before' });
  await (await world.expectQueue(site, 'before: Waiting')).close();

  await extension.manage((id) => chrome.developerPrivate.reload(id), extension.id);
  site.up();
  expect(await held.outcome()).toBe('200 {"n":1}');
  expect(await (await post(page, '/raw/send', { text: 'after' })).outcome()).toBe('200 {"n":2}');
  expect(site.log.slice(-2)).toEqual(['OPTIONS /raw/send', 'POST /raw/send']);
  expect(await page.evaluate((before) => fetch === before, hook)).toBe(true);
});

test('with the extension switched off under it, a page sends for itself', async () => {
  const { extension } = world;
  const site = await world.protectedSite((site) => [site.rawRule()]);
  const page = await site.open(extension.context);
  await (await post(page, '/raw/send', 'through')).outcome();
  const probes = site.probes;
  await extension.manage((id) => chrome.management.setEnabled(id, false), extension.id);
  expect(await (await post(page, '/raw/send', 'direct')).outcome()).toBe('200 {"n":2}');

  await extension.manage((id) => chrome.management.setEnabled(id, true), extension.id);
  const sendAndSee = async () => {
    await (await post(page, '/raw/send', 'again')).outcome();
    return site.probes;
  };
  expect(site.probes).toBe(probes);
  await expect.poll(sendAndSee).toBeGreaterThan(probes);
});
