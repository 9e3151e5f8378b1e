import { expect } from 'vitest';
import { expectEverywhere, test } from '../support/fixtures.ts';
import { pass } from '../support/frame-proxy.ts';
import { numbered, send, texts, until } from '../support/world.ts';

const GENERAL = 'channel:general';
const differences = (world) => world.wire.frames('difference').filter(({ stream }) => stream === GENERAL);
const resets = (tab) =>
  tab.evaluate(() => app.events.filter(({ reason }) => reason === 'tooLong').map(({ stream }) => stream));

/** A pong that overtakes a held answer would tell the worker that the answer is lost. */
const withoutPong = (frame) => (frame.t === 'pong' ? { t: 'alive' } : frame);

async function goOffline(world, tab) {
  world.link.offline();
  await until(tab, () => client.status.connection === 'offline');
  world.wire.sent.length = 0;
}

async function goOnline(world, tab) {
  world.link.online();
  await tab.evaluate(() => dispatchEvent(new Event('online')));
}

test('on a plain server, a live update that overtakes the difference waits for it', async ({ world }) => {
  world.wire.isPlain = true;
  const tab = await world.online();
  await goOffline(world, tab);
  await world.server.post('general', 'ann', 3);
  let release;
  world.wire.down = (frame, forward) => {
    if (frame.value?.updates) release = () => forward(frame);
    else forward(withoutPong(frame));
    if (frame.t === 'updates') release();
  };
  await goOnline(world, tab);
  await expect.poll(() => release).toBeDefined();
  await world.server.post('general', 'ann', [{ text: 'live' }]);

  await expectEverywhere(world, [tab], [...numbered('post ', 3), 'live']);
  expect(differences(world)).toHaveLength(1);
});

test('on a plain server, a difference whose answer never comes is asked for again, unaided', async ({
  world,
}) => {
  world.wire.isPlain = true;
  const tab = await world.online();
  await goOffline(world, tab);
  await world.server.post('general', 'ann', 2);
  world.wire.down = (frame, forward) => {
    if (frame.value?.updates) world.wire.down = pass;
    else forward(frame);
  };
  await goOnline(world, tab);
  await expectEverywhere(world, [tab], numbered('post ', 2));
  expect(differences(world)).toHaveLength(2);
});

test('on a plain server, slices that never advance back off, show as stalled, and repeat nothing', async ({
  world,
}) => {
  world.wire.isPlain = true;
  const tab = await world.online();
  await goOffline(world, tab);
  await world.server.post('general', 'ann', 4);
  let stuck;
  world.wire.down = (frame, forward) => {
    if (!frame.value?.updates) return forward(frame);
    stuck ??= {
      type: 'slice',
      updates: frame.value.updates.slice(0, 2),
      head: frame.value.updates.at(-1).pts,
    };
    forward({ ...frame, value: stuck });
  };
  await goOnline(world, tab);
  await until(tab, () => client.status.stalled);
  await expect.poll(() => differences(world).length).toBeGreaterThanOrEqual(4);
  expect(differences(world).length).toBeLessThan(7);
  expect(await texts(tab)).toEqual(numbered('post ', 2));

  world.wire.down = pass;
  await expectEverywhere(world, [tab], numbered('post ', 4));
  await until(tab, () => !client.status.stalled);
});

test('on a plain server, a worker that dies after each of three slices resumes from the stored slice', async ({
  world,
}) => {
  world.wire.isPlain = true;
  const tab = await world.online();
  await goOffline(world, tab);
  await world.server.post('general', 'ann', 8);
  let budget = 1;
  world.wire.down = (frame, forward) => {
    if (!frame.value?.updates) return forward(frame);
    const { updates } = frame.value;
    const slice = { type: 'slice', updates: updates.slice(0, 2), head: updates.at(-1).pts };
    if (budget-- > 0) forward(updates.length > 2 ? { ...frame, value: slice } : frame);
  };
  await goOnline(world, tab);
  const first = await expect
    .poll(() => differences(world)[0])
    .toBeDefined()
    .then(() => differences(world)[0].cursor.pts);

  for (const stored of [2, 4, 6]) {
    await expect.poll(() => texts(tab)).toEqual(numbered('post ', stored));
    await expect.poll(() => budget).toBeLessThan(0);
    world.wire.sent.length = 0;
    budget = 1;
    await world.killWorker();
    await expect.poll(() => world.wire.frames('hello')[0]?.cursors[GENERAL].pts).toBe(first + stored);
  }
  await expectEverywhere(world, [tab], numbered('post ', 8));
});

test('a dropped last update is found by the next heartbeat', async ({ world }) => {
  const tab = await world.online();
  let dropped = false;
  world.wire.down = (frame, forward) => {
    if (frame.t === 'updates') dropped = true;
    else forward(frame);
  };
  await world.server.post('general', 'ann', 1);
  await expect.poll(() => dropped).toBe(true);
  expect(await texts(tab)).toEqual([]);

  // Focus makes the heartbeat due at once. The unit tests cover its idle interval.
  await tab.evaluate(() => dispatchEvent(new Event('focus')));
  await expectEverywhere(world, [tab], ['post 1']);
  expect(world.wire.frames('ping').length).toBeGreaterThan(0);
  expect(world.link.accepted).toBe(1);
});

test('a pruned log gives one reset in every tab, and waiting sends land once', async ({ world }) => {
  const tabs = await world.tabs(2);
  await goOffline(world, tabs[0]);
  await send(tabs[0], 'a', 'b');
  await world.server.post('general', 'ann', 3);
  await world.server.prune();
  await goOnline(world, tabs[0]);

  await expectEverywhere(world, tabs, [...numbered('post ', 3), 'a', 'b']);
  for (const tab of tabs) expect(await resets(tab)).toEqual([GENERAL]);
});

test('a server restored from backup causes a reset, even after it refilled past our pts', async ({
  world,
}) => {
  const tab = await world.online();
  await world.server.post('general', 'ann', [{ text: 'kept' }]);
  await world.server.backUp();
  await world.server.post('general', 'ann', [{ text: 'forgotten' }]);
  await expect.poll(() => texts(tab)).toEqual(['kept', 'forgotten']);
  await goOffline(world, tab);
  await send(tab, 'waiting');
  await world.server.restore();
  await world.server.post('general', 'ann', 3);
  await goOnline(world, tab);

  await expectEverywhere(world, [tab], ['kept', ...numbered('post ', 3), 'waiting']);
  expect(await resets(tab)).toEqual([GENERAL]);
});

test('a wiped server causes a reset that keeps the outbox', async ({ world }) => {
  const tab = await world.online();
  await send(tab, 'before');
  await expectEverywhere(world, [tab], ['before']);
  await goOffline(world, tab);
  await send(tab, 'waiting');
  await world.server.wipe();
  await goOnline(world, tab);

  await expectEverywhere(world, [tab], ['waiting']);
  expect((await resets(tab)).filter((stream) => stream === GENERAL)).toHaveLength(1);
});

test("another device's edit, delete, reaction and read mark all show after an outage", async ({ world }) => {
  const tab = await world.online();
  const keys = await send(tab, 'one', 'two', 'three');
  await expectEverywhere(world, [tab], ['one', 'two', 'three']);
  const device = await world.otherDevice();
  await goOffline(world, tab);

  await device.evaluate(async ([one, two, three]) => {
    const handles = [
      chat.edit(one, { text: 'ONE' }),
      chat.delete(two),
      chat.react(three, '👍'),
      chat.markRead(),
    ];
    await Promise.all(handles.map(({ settled }) => settled));
  }, keys);
  await goOnline(world, tab);

  await expectEverywhere(world, [tab, device], ['ONE', 'three']);
  await until(tab, () => chat.reads.get('ann') === chat.messages[1].position);
  expect(await tab.evaluate(() => chat.messages[1].reactions)).toEqual([{ emoji: '👍', users: ['ann'] }]);
});

test('typing reaches the other member live, and is never stored', async ({ world }) => {
  const [ann, bob] = [await world.online(), await world.online('user=bob')];
  await bob.evaluate(() => void client.onSignal((signal) => (globalThis.heard = signal)));
  const before = await bob.evaluate(() => app.events.length);
  await ann.evaluate(() => client.signal({ type: 'chat.typing', chat: 'general' }));
  await expect
    .poll(() => bob.evaluate(() => globalThis.heard))
    .toEqual({ type: 'chat.typing', chat: 'general', user: 'ann' });
  expect(await bob.evaluate(() => app.events.length)).toBe(before);
});

test('a channel that is joined is followed, and one that is lost stops being tracked', async ({ world }) => {
  const tab = await world.online();
  const secret = () => tab.evaluate(() => client.chat('secret').messages.map(({ body }) => body.text));
  await world.server.join('secret', 'ann');
  await world.server.post('secret', 'ann', 1);
  await expect.poll(secret).toEqual(['post 1']);

  await goOffline(world, tab);
  await world.server.leave('secret', 'ann');
  await world.server.post('general', 'ann', 1);
  await goOnline(world, tab);
  await expect.poll(secret).toEqual([]);
  await expectEverywhere(world, [tab], ['post 1']);

  await goOffline(world, tab);
  await goOnline(world, tab);
  await expect.poll(() => world.wire.frames('hello')).toHaveLength(1);
  expect(Object.keys(world.wire.frames('hello')[0].cursors).sort()).toEqual(['account', GENERAL, 'seq']);
});

for (const isPlain of [false, true]) {
  test(`a client in 1,000 channels, 3 of which changed, fetches 3 from ${isPlain ? 'a plain' : 'the'} server`, async ({
    world,
  }) => {
    await world.server.join(numbered('c', 1000), 'ann');
    const tab = await world.online();
    await until(tab, () => app.events.filter(({ reason }) => reason === 'first').length === 1003);
    await goOffline(world, tab);
    world.wire.isPlain = isPlain;
    const changed = ['c1', 'c500', 'c999'];
    for (const id of changed) await world.server.post(id, 'ann', 1);
    await goOnline(world, tab);

    await until(tab, () => app.events.flatMap(({ updates = [] }) => updates).length === 3);
    const asked = [
      ...world.wire.frames('difference'),
      ...world.wire.frames('differences').flatMap(({ wanted }) => wanted),
    ];
    const others = asked.map(({ stream }) => stream).filter((stream) => stream !== GENERAL);
    expect(others.sort()).toEqual(changed.map((id) => `channel:${id}`));
    expect(world.wire.frames('hello').map(({ cursors }) => Object.keys(cursors).length)).toEqual(
      isPlain ? [2, 1003] : [2],
    );
  });
}

test('a long absence arrives in slices, with progress, into a bounded list', async ({ world }) => {
  const tab = await world.online();
  await tab.evaluate(() => {
    globalThis.progress = [];
    client.onStatus(({ catchUp }) => catchUp && progress.push(catchUp));
  });
  await goOffline(world, tab);
  await world.server.post('general', 'ann', 15_000);
  await goOnline(world, tab);

  await until(tab, () => chat.messages.at(-1)?.body.text === 'post 15000' && !client.status.catchUp);
  expect(await texts(tab)).toEqual(numbered('post ', 15_000).slice(-10_000));
  const progress = await tab.evaluate(() => progress);
  expect(progress.length).toBeGreaterThan(0);
  expect(progress.every(({ done, total }) => done < total && total === 15_000)).toBe(true);
});

test('loadOlder pages back to the start, and an edit made while a page travels is kept', async ({
  world,
}) => {
  await world.server.join('general', 'ann');
  await world.server.post('general', 'ann', 170);
  const tab = await world.online();
  const device = await world.otherDevice();
  await device.evaluate(async () => {
    while (chat.hasOlder) await chat.loadOlder();
  });
  expect((await texts(tab)).length).toBeLessThan(170);

  let release;
  world.wire.down = (frame, forward) => {
    if (frame.t === 'answer') release = () => forward(frame);
    else forward(withoutPong(frame));
    if (frame.t === 'updates') setTimeout(release, 50);
  };
  const loading = tab.evaluate(() => chat.loadOlder(200));
  await expect.poll(() => release).toBeDefined();
  await device.evaluate(() => chat.edit(chat.messages[0].key, { text: 'edited' }).settled);
  await loading;

  await expectEverywhere(world, [tab], ['edited', ...numbered('post ', 170).slice(1)]);
  expect(await tab.evaluate(() => chat.hasOlder)).toBe(false);
});

test('loadOlder rejects with the code offline when the server is out of reach', async ({ world }) => {
  await world.server.join('general', 'ann');
  await world.server.post('general', 'ann', 170);
  const tab = await world.online();
  await goOffline(world, tab);
  expect(await tab.evaluate(() => chat.loadOlder().catch(({ code }) => code))).toBe('offline');
});

test('a subscriber replays from its cursor after a reload, and is reset from a cursor that is unknown', async ({
  world,
}) => {
  const tab = await world.online();
  const echo = (n) => tab.evaluate((n) => client.send('lane', { type: 'echo', n }).settled, n);
  await echo(1);
  await until(tab, () => app.events.at(-1).updates?.[0].data.n === 1);
  const cursor = await tab.evaluate(() => app.events.at(-1).cursor);
  await echo(2);
  await echo(3);
  await tab.reload();
  await tab.evaluate((after) => {
    globalThis.seen = { replayed: [], stranger: [] };
    client.subscribe((event) => seen.replayed.push(...event.updates.map(({ data }) => data.n)), { after });
    client.subscribe((event) => seen.stranger.push(event.reason ?? event.type), { after: 'nonsense' });
  }, cursor);
  await until(tab, () => seen.replayed.length === 2);
  await echo(4);
  await expect
    .poll(() => tab.evaluate(() => seen))
    .toEqual({ replayed: [2, 3, 4], stranger: ['expired', 'updates'] });
});

test('garbled frames and a subscriber that throws harm nothing else', async ({ world }) => {
  const tab = await world.online();
  await tab.evaluate(() => {
    const fail = () => {
      throw new Error('app bug');
    };
    for (const subscribe of [chat.subscribe, client.onStatus, (listener) => client.subscribe(listener)])
      subscribe(fail);
    chat.subscribe(() => (globalThis.rendered = chat.messages.length));
  });
  const junk = [
    '',
    '{',
    'null',
    '{"t":"updates","updates":[{"pts":"x"}]}',
    '{"t":"constructor"}',
    '{"t":"results"}',
  ];
  for (const message of [...junk, Buffer.from([1, 2, 3])]) world.wire.inject(message);
  await send(tab, 'still works');

  await until(tab, () => chat.messages[0].position !== undefined && rendered === 1);
  expect(world.link.accepted).toBe(1);
  expect(new Set(await tab.evaluate(() => app.errors))).toEqual(new Set(['Uncaught Error: app bug']));
});
