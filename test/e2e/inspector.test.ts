import { expect } from 'vitest';
import { optIn } from '../support/devtools-app.ts';
import { expectEverywhere, test } from '../support/fixtures.ts';
import { numbered, send, states, texts, until } from '../support/world.ts';

async function watched(world) {
  await optIn(world);
  const tab = await world.online();
  await tab.evaluate(() => watch());
  await until(tab, () => source.state.snapshot);
  return tab;
}

const setFaults = (tab, faults) => tab.evaluate((faults) => source.setFaults(faults), faults);
const events = (tab, kind) =>
  tab.evaluate((kind) => source.state.snapshot.events.filter((event) => event.kind === kind), kind);
const rows = (tab) => tab.evaluate(() => source.state.snapshot.entries);
const reasons = (tab) =>
  tab.evaluate(() => {
    const { snapshot } = source.state;
    return snapshot.entries.map((row) => explain(row, snapshot).reason);
  });
const sendPhoto = (tab) =>
  tab.evaluate(
    () => chat.send({ text: 'photo' }, { files: [new File([new Uint8Array(4e6)], 'a.jpg')] }).saved,
  );

test('a lost reply is retried by itself, and the server already has it', async ({ world }) => {
  const tab = await watched(world);
  await setFaults(tab, { loseNextReply: true });
  await send(tab, 'one', 'two');

  await expect.poll(() => states(tab)).toEqual(['one:pending', 'two:sent']);
  expect(await world.server.texts()).toEqual(['one', 'two']);
  await expectEverywhere(world, [tab], ['one', 'two']);
  await expect
    .poll(() => rows(tab))
    .toMatchObject([
      { repeat: true, history: [{ error: { code: 'simulated-lost-reply' } }, { outcome: 'sent' }] },
      { repeat: undefined, history: [{ outcome: 'sent' }] },
    ]);
  expect(await events(tab, 'repeat')).toHaveLength(1);
  expect(await tab.evaluate(() => source.state.faults.loseNextReply)).toBe(false);
});

test('without automatic retry lost replies stay in doubt, even across a reconnect, and Retry doubles none', async ({
  world,
}) => {
  const tab = await watched(world);
  const all = numbered('m', 5);
  await setFaults(tab, { lostReplies: 1, autoRetry: false });
  const keys = await send(tab, ...all);
  await expect.poll(() => states(tab)).toEqual(all.map((text) => `${text}:unknown`));
  expect(await world.server.texts()).toEqual(all);

  await setFaults(tab, { lostReplies: 0 });
  await tab.evaluate(() => source.act({ t: 'reconnect' }));
  await expect.poll(async () => (await events(tab, 'difference')).at(-1).reason).toBe('connect');
  expect(await states(tab)).toEqual(all.map((text) => `${text}:unknown`));

  await tab.evaluate((keys) => keys.map((key) => chat.retry(key)), keys);
  await expectEverywhere(world, [tab], all);
  await expect.poll(() => events(tab, 'repeat')).toHaveLength(5);
  await until(tab, () => chat.messages.every(({ position }) => position !== undefined));
});

test('a dropped update shows as a gap that a difference closes', async ({ world }) => {
  const tab = await watched(world);
  await setFaults(tab, { dropNextUpdate: true });
  await world.server.post('general', 'bob', [{ text: 'dropped' }]);
  await expect.poll(() => events(tab, 'dropped-update')).toHaveLength(1);
  const [{ stream, pts }] = await events(tab, 'dropped-update');
  const row = () =>
    tab.evaluate((name) => source.state.snapshot.streams.find((row) => row.stream === name), stream);
  expect(await row()).toMatchObject({ pts: pts - 1, serverPts: pts });

  await world.server.post('general', 'bob', [{ text: 'next' }]);
  await expect
    .poll(() => events(tab, 'gap'))
    .toMatchObject([{ stream, from: pts, to: pts, result: 'difference' }]);
  expect((await events(tab, 'difference')).at(-1)).toMatchObject({
    reason: 'gap',
    from: pts - 1,
    updates: 2,
  });
  expect(await row()).toMatchObject({ pts: pts + 1, serverPts: pts + 1, held: 0, gap: undefined });
  await expect.poll(() => texts(tab)).toEqual(['dropped', 'next']);
});

test('latency slows an upload, offline interrupts it, and the order holds', async ({ world }) => {
  const tab = await watched(world);
  await setFaults(tab, { latencyMs: 1000 });
  await sendPhoto(tab);
  await send(tab, 'one', 'two');
  await expect.poll(async () => (await reasons(tab))[2]).toMatch(/^Behind an upload at [1-9]\d?%/);

  await setFaults(tab, { offline: true, latencyMs: 200 });
  await expect.poll(async () => (await rows(tab))[0].error?.message).toBe('Offline is being simulated.');
  await expect.poll(() => world.server.sockets()).toBe(0);
  await setFaults(tab, { offline: false, latencyMs: 60 });
  await expectEverywhere(world, [tab], ['photo', 'one', 'two']);
  await expect.poll(async () => (await rows(tab))[2].state).toBe('sent');
  const [{ uploadedAt, sentAt, settledAt }] = await rows(tab);
  expect(sentAt).toBeGreaterThanOrEqual(uploadedAt);
  expect(settledAt - sentAt).toBeGreaterThanOrEqual(55);
});

test('faults outlive the worker, and end with the last subscriber or with their tab', async ({ world }) => {
  const lab = await watched(world);
  const other = await world.online();
  await setFaults(lab, { paused: true });
  await send(other, 'one');
  await expect.poll(() => reasons(lab)).toEqual(['Sending is paused.']);
  await lab.evaluate(() => unwatch());
  await expectEverywhere(world, [other], ['one']);

  await lab.evaluate(() => watch());
  await setFaults(lab, { offline: true });
  await until(lab, () => source.state.snapshot?.faults.offline);
  const owner = await lab.evaluate(() => source.state.snapshot.owner.id);
  await world.killWorker();
  await until(
    lab,
    (old) => source.state.snapshot.owner.id !== old && source.state.snapshot.faults.offline,
    owner,
  );
  await send(other, 'two');
  await expect.poll(() => reasons(lab)).toContain('Offline is being simulated.');
  await lab.close();
  await expectEverywhere(world, [other], ['one', 'two']);
});

test('a bad fault is refused by name, and changes nothing', async ({ world }) => {
  const tab = await watched(world);
  await expect(setFaults(tab, { offline: true, lostReplies: 50 })).rejects.toThrow(
    'lostReplies must be a number from 0 to 1.',
  );
  await until(tab, () => !source.state.faults.offline);
  await send(tab, 'hi');
  await expectEverywhere(world, [tab], ['hi']);
});
