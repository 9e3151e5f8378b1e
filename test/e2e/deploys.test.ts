import { expect, onTestFinished } from 'vitest';
import { startChatServer } from '../support/chat-server.ts';
import { expectEverywhere, test } from '../support/fixtures.ts';
import { send, states, until } from '../support/world.ts';

const isOutdated = (tab) => tab.evaluate(() => client.status.outdated ?? false);
const nextProtocol = (code) => code.replace('TAB_PROTOCOL_VERSION = ', '$&1 + ');

/** From now on the worker's URL serves `build`, which signs every text that it sends. */
function deploy(world, build) {
  const signing = `globalThis.BUILD = '${build}';
    const { send: sendFrame } = WebSocket.prototype;
    WebSocket.prototype.send = function (frame) {
      sendFrame.call(this, frame.replaceAll('"text":"', '$&${build} '));
    };`;
  world.site.script = (url, code) => (url.pathname === '/worker.js' ? signing + code : code);
}

/** Its first send is made before it has a worker. */
async function openAndSend(world, query, text) {
  const tab = await world.open(`manual&${query}`);
  const outcome = await tab.evaluate((text) => {
    app.start();
    return chat.send({ text }).settled;
  }, text);
  expect(outcome).toBe('sent');
  return tab;
}

test('a deploy beside an old tab with sends waiting, then a rollback, keeps one owner', async ({ world }) => {
  const ownerEpoch = () => world.wire.frames('hello').at(-1).epoch;
  const old = await world.online('build=1');
  world.link.offline();
  await send(old, 'old');
  const deployed = await world.open('build=2');
  await send(deployed, 'new');
  world.link.online();
  await expectEverywhere(world, [old, deployed], ['old', 'new']);
  await expect.poll(ownerEpoch).toBe(2);
  await expect.poll(() => world.server.sockets()).toBe(1);

  await deployed.close();
  const rolledBack = await world.online('build=1');
  await send(rolledBack, 'rolled back');
  await send(old, 'old again');
  await expectEverywhere(world, [old, rolledBack], ['old', 'new', 'rolled back', 'old again']);
  await expect.poll(() => world.server.sockets()).toBe(1);
});

test('a tab that is too old for the new owner is told to reload, and keeps its text', async ({ world }) => {
  const old = await world.online('build=1');
  world.site.script = (_, code) => nextProtocol(code);
  const deployed = await world.online('build=2');
  await until(old, () => client.status.error?.code === 'outdated');
  expect(await old.evaluate(() => chat.send({ text: 'late' }).settled)).toBe('failed');

  await old.goto(`${world.site.url}/?build=2`);
  await expect.poll(() => states(old)).toEqual(['late:failed']);
  await old.evaluate(() => void chat.retry(chat.messages[0].key));
  await expectEverywhere(world, [old, deployed], ['late']);
});

test.for(['', 'noFallback', 'noSharedWorker'])(
  'a new build at the same URL takes over, and only old tabs are told (%s)',
  async (mode, { world }) => {
    deploy(world, 'A');
    const old = await world.tabs(2, mode);
    expect(world.link.accepted).toBe(1);
    expect(await isOutdated(old[0])).toBe(false);

    deploy(world, 'B');
    const deployed = await world.online(mode);
    for (const tab of old) await until(tab, () => client.status.outdated);
    await send(old[0], 'old');
    await send(deployed, 'new');
    await expectEverywhere(world, [...old, deployed], ['B old', 'B new']);
    expect(await isOutdated(deployed)).toBe(false);
    await expect.poll(() => world.server.sockets()).toBe(1);
  },
);

test.for(['', 'noSharedWorker'])(
  'old tabs are told of a new page that finds its build running already (%s)',
  async (mode, { world }) => {
    deploy(world, 'A');
    const old = await world.online();
    deploy(world, 'B');
    await world.killWorker();
    expect(await old.evaluate(() => chat.send({ text: 'old' }).settled)).toBe('sent');
    await expectEverywhere(world, [old], ['B old']);

    const deployed = await world.online(mode);
    await until(old, () => client.status.outdated);
    expect(await isOutdated(deployed)).toBe(false);
  },
);

test('a page whose worker script cannot be loaded again goes on with the worker that runs', async ({
  world,
}) => {
  deploy(world, 'A');
  const first = await world.online();
  world.site.script = (url, code) => (url.pathname === '/worker.js' ? undefined : code);
  const second = await openAndSend(world, '', 'hi');
  await expectEverywhere(world, [first, second], ['A hi']);
  expect(world.link.accepted).toBe(1);
});

test("a new page's first send is not left to the old build, and neither is a rolled-back page's", async ({
  world,
}) => {
  deploy(world, 'A');
  await world.online('build=1');
  deploy(world, 'B');
  const deployed = await openAndSend(world, 'build=2', 'new');
  deploy(world, 'A');
  const rolledBack = await openAndSend(world, 'build=1', 'back');
  await expectEverywhere(world, [deployed, rolledBack], ['B new', 'A back']);
  expect([await isOutdated(deployed), await isOutdated(rolledBack)]).toEqual([true, false]);
});

test.for(['build=2', 'build=1'])(
  "a new page's first send succeeds beside a worker of an older protocol (%s)",
  async (query, { world }) => {
    await world.online('build=1');
    world.site.script = (_, code) => nextProtocol(code);
    const deployed = await openAndSend(world, query, 'new');
    await expectEverywhere(world, [deployed], ['new']);
  },
);

test('an old build whose worker starts again does not unseat the new one', async ({ world }) => {
  const old = await world.online('build=1');
  world.site.script = (url, code) => (url.searchParams.get('build') === '2' ? nextProtocol(code) : code);
  const deployed = await openAndSend(world, 'build=2', 'one');
  await old.evaluate(() => void client.onStatus(() => Object.assign(globalThis, { greeted: true })));
  await world.browser.killSharedWorkers(`${world.site.url}/worker.js?build=1`);
  await until(old, () => globalThis.greeted);
  await send(deployed, 'two');
  await expectEverywhere(world, [deployed], ['one', 'two']);
  expect(await old.evaluate(() => client.status.error.code)).toBe('outdated');
});

test('an operation that an old server lacks waits for the new server, and so does its lane', async ({
  world,
}) => {
  await world.server.kill();
  const old = await startChatServer({ port: world.server.port, dir: world.server.dir, isOld: true });
  onTestFinished(() => old.kill());
  const tab = await world.online();
  const settled = tab.evaluate(() => {
    const payloads = [{ type: 'echo' }, { type: 'count', counter: 'a', by: 1 }];
    return Promise.all(payloads.map((payload) => client.send('lane', payload).settled));
  });
  await expect
    .poll(() =>
      tab.evaluate(async () => (await client.outbox.list()).map(({ state, error }) => error?.code ?? state)),
    )
    .toEqual(['unknown-operation', expect.any(String)]);
  await old.kill();
  await world.server.start();
  expect(await settled).toEqual(['sent', 'sent']);
});
