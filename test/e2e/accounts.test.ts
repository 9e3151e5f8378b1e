import { expect } from 'vitest';
import { enterBfcache } from '../support/bfcache.ts';
import { expectEverywhere, test } from '../support/fixtures.ts';
import { numbered, send, texts, until } from '../support/world.ts';

const authors = async (world) =>
  (await world.server.messages()).map(({ from, body }) => `${from}:${body.text}`);

test('a token that expires mid-burst is refreshed, and nothing is lost or reordered', async ({ world }) => {
  const tab = await world.open('manual');
  const count = await tab.evaluate(async () => {
    app.getToken = (account, refresh) => (refresh ? account : `${account}:${Date.now() + 700}`);
    app.start();
    let count = 0;
    while (!app.tokenRequests.includes(true)) await chat.send({ text: `m${++count}` }).saved;
    return count;
  });
  await expectEverywhere(world, [tab], numbered('m', count));
  expect(await tab.evaluate(() => app.tokenRequests)).toContain(true);
});

test('what X queued before signing out is neither sent as Y nor shown to Y, and waits for X', async ({
  world,
}) => {
  const [tab, otherTab] = await world.tabs(2, 'user=x');
  await send(tab, 'read by x');
  await expectEverywhere(world, [tab, otherTab], ['read by x']);
  world.link.offline();
  await send(tab, 'queued by x');
  await tab.evaluate(() => client.signOut());
  await until(otherTab, () => client.status.connection === 'closed' && chat.messages.length === 0);
  expect(await tab.evaluate(() => Promise.try(() => chat.send({})).catch(({ code }) => code))).toBe('closed');
  world.link.online();

  const y = await world.online('user=y');
  await send(y, 'from y');
  await expectEverywhere(world, [y], ['read by x', 'from y']);
  expect(await y.evaluate(() => client.outbox.list())).toEqual([]);
  expect(await world.server.sockets()).toBe(1);

  await world.online('user=x');
  await expect.poll(() => authors(world)).toEqual(['x:read by x', 'y:from y', 'x:queued by x']);
});

test('signing out with discard erases the outbox and the cache', async ({ world }) => {
  const tab = await world.online();
  await send(tab, 'cached');
  await expectEverywhere(world, [tab], ['cached']);
  world.link.offline();
  const settled = await tab.evaluate(async () => {
    const { settled } = chat.send({ text: 'discarded' });
    await client.signOut({ discard: true });
    return settled;
  });
  expect(settled).toBe('unknown');

  await tab.reload();
  await until(tab, () => chat.loaded);
  expect(await texts(tab)).toEqual([]);
  expect(await tab.evaluate(() => client.outbox.list())).toEqual([]);
});

test('a page that was in bfcache during a sign-out comes back closed and empty', async ({ world }) => {
  const [cached, other] = await world.tabs(2);
  await send(cached, 'private');
  await expectEverywhere(world, [cached, other], ['private']);
  const goBack = await enterBfcache(world, cached);
  await other.evaluate(() => client.signOut());

  const evaluate = await goBack();
  await expect.poll(() => evaluate('client.status.connection')).toBe('closed');
  expect(await evaluate('chat.messages')).toEqual([]);
  await expect.poll(() => world.server.sockets()).toBe(0);

  const signedIn = await world.online();
  await expectEverywhere(world, [signedIn], ['private']);
});

test('sign-outs at once all close their clients, and one that came too late to discard says so', async ({
  world,
}) => {
  const tab = await world.online();
  await send(tab, 'private');
  await expectEverywhere(world, [tab], ['private']);
  const outcomes = await tab.evaluate(async () => {
    const others = [app.connect('ann'), app.connect('ann')];
    for (const other of others) await other.outbox.list();
    const signOut = (each, options) =>
      each.signOut(options).then(
        () => `done, ${each.status.connection}`,
        ({ message }) => `${message} ${each.status.connection}`,
      );
    return Promise.all([
      signOut(client),
      signOut(client),
      signOut(others[0]),
      signOut(others[1], { discard: true }),
    ]);
  });
  expect(outcomes).toEqual([
    ...Array(3).fill('done, closed'),
    'Another sign-out came first, so unsent entries may be left. closed',
  ]);
  expect(await texts(tab)).toEqual([]);
});

test("a sign-out left waiting in bfcache does not erase the next sign-in's sends", async ({ world }) => {
  const [cached, other] = await world.tabs(2);
  world.link.offline();
  await cached.evaluate(() => {
    addEventListener('pagehide', () => {
      client.signOut({ discard: true }).catch(({ code }) => (globalThis.refusal = code));
    });
  });
  const goBack = await enterBfcache(world, cached);
  await other.evaluate(() => client.signOut());
  const next = await world.open();
  await send(next, 'after signing in again');

  const evaluate = await goBack();
  await expect.poll(() => evaluate('client.status.connection')).toBe('closed');
  expect(await evaluate('globalThis.refusal')).toBe('closed');
  world.link.online();
  await expectEverywhere(world, [next], ['after signing in again']);
});

test("when the cookie changes under a live worker, one account's entry is not sent as the other's", async ({
  world,
}) => {
  const signIn = (value) => world.browser.context.addCookies([{ name: 'user', value, url: world.site.url }]);
  await signIn('x');
  const tab = await world.online('user=x&cookie');
  world.link.offline();
  await send(tab, 'queued by x');
  await signIn('y');
  world.link.online();
  await until(tab, () => client.status.error?.code === 'account-mismatch');
  expect(await tab.evaluate(() => client.status.connection)).toBe('unauthorized');
  expect(await authors(world)).toEqual([]);

  await signIn('x');
  await expect.poll(() => authors(world)).toEqual(['x:queued by x']);
  await world.browser.context.clearCookies();
});

test('two accounts side by side have a socket each, and see only their own direct chats', async ({
  world,
}) => {
  const direct = await world.server.openDirect('ann', 'cy');
  const [ann, bob] = [await world.online(), await world.online('user=bob')];
  await ann.evaluate((id) => client.chat(id).send({ text: 'private' }).settled, direct);
  await send(ann, 'public');
  await expectEverywhere(world, [ann, bob], ['public']);

  expect(await world.server.sockets()).toBe(2);
  expect(await world.browser.sharedWorkers(world.site.url)).toHaveLength(1);
  expect(await ann.evaluate((id) => client.chat(id).messages.length, direct)).toBe(1);
  expect(await bob.evaluate(() => JSON.stringify(app.events))).not.toContain('private');
  await expect(bob.evaluate((id) => client.chat(id).loadOlder(), direct)).rejects.toThrow();
});

test('close() lets sends made just before it go on without the tab', async ({ world }) => {
  const [tab, other] = await world.tabs(2);
  await tab.evaluate(async () => {
    const { saved } = chat.send({ text: 'last words' });
    await Promise.all([client.close(), saved]);
  });
  await expectEverywhere(world, [other], ['last words']);
  expect(await tab.evaluate(() => client.status.connection)).toBe('closed');
});

test("a sign-out in another tab is each subscriber's last event", async ({ world }) => {
  const tabs = await world.tabs(2);
  await tabs[0].evaluate(() => client.signOut());
  for (const tab of tabs) {
    await until(tab, () => client.status.connection === 'closed');
    expect(await tab.evaluate(() => app.events.at(-1))).toEqual({
      type: 'reset',
      reason: 'signedOut',
      cursor: '',
    });
  }
});
