import { expect } from 'vitest';
import { test } from '../support/fixtures.ts';
import { pass } from '../support/frame-proxy.ts';
import { until } from '../support/world.ts';

/** Opens a key as the page's `view`. `shown` gets each new value, once the key has been fetched. */
const openView = (tab, name, key) =>
  tab.evaluate(
    async ([name, key]) => {
      globalThis.view = client.view(app.views[name], key);
      globalThis.shown = [];
      view.subscribe(() => view.status === 'ready' && shown.at(-1) !== view.value && shown.push(view.value));
      await view.opened();
      return view.status;
    },
    [name, key],
  );
const add = (tab, by, fields = {}) =>
  tab.evaluate((operation) => client.send('sums', operation).saved, {
    type: 'count',
    counter: 'a',
    by,
    ...fields,
  });
const reaches = (tab, value) => until(tab, (value) => view.status === 'ready' && view.value === value, value);
const settles = (tab) => until(tab, () => client.outbox.entries.length === 0);
const isSum = ({ name }) => name === 'sum';

for (const query of ['', 'noSharedWorker']) {
  test(`a view works offline in several tabs, across a reload, and counts each send once [${query}]`, async ({
    world,
  }) => {
    const [first, second] = await world.tabs(2, query);
    for (const tab of [first, second]) await openView(tab, 'counters', 'a');
    for (const tab of [first, second]) await reaches(tab, 0);
    await add(first, 1);
    await settles(first);

    world.link.offline();
    await add(first, 10);
    await add(second, 100);
    await reaches(first, 111);
    await second.reload();
    expect(await openView(second, 'counters', 'a')).toBe('ready');
    expect(await second.evaluate(() => [view.state, view.value, view.entries.length])).toEqual([1, 111, 2]);

    world.link.online();
    for (const tab of [first, second])
      await until(tab, () => view.state === 111 && view.entries.length === 0);
    expect(await first.evaluate(() => shown)).toEqual([0, 1, 11, 111]);
    expect(await second.evaluate(() => shown)).toEqual([111]);
  });
}

test('an entry stays in the view from its reply until its update', async ({ world }) => {
  const tab = await world.online();
  await openView(tab, 'counters', 'a');
  await reaches(tab, 0);
  const held = [];
  world.wire.down = (frame, forward) => {
    if (frame.t === 'updates') {
      const results = frame.updates.map(({ randomId, stream, pts }) => ({
        randomId,
        status: 'sent',
        at: { stream, pts },
      }));
      forward({ t: 'results', results });
    }
    held.push(() => forward(frame));
  };
  await add(tab, 5);
  await until(tab, () => view.entries[0]?.state === 'sent');
  expect(await tab.evaluate(() => [view.state, view.value])).toEqual([0, 5]);

  world.wire.down = pass;
  for (const forward of held) forward();
  await settles(tab);
  expect(await tab.evaluate(() => shown)).toEqual([0, 5]);
});

for (const late of ['the request', 'the answer']) {
  test(`a load and an update that overtakes ${late} give one right sum`, async ({ world }) => {
    const [tab, device] = [await world.online(), await world.otherDevice()];
    await add(device, 1);
    await settles(device);

    let release;
    const hold = (isLate, otherwise) => (frame, forward) => {
      if (release || !isLate(frame)) otherwise(frame, forward);
      else release = () => forward(frame);
    };
    // A pong would tell the worker that what is held has been lost.
    world.wire.down = (frame, forward) => forward(frame.t === 'pong' ? { t: 'alive' } : frame);
    if (late === 'the request') world.wire.up = hold(isSum, pass);
    else
      world.wire.down = hold(
        ({ t, id }) => t === 'answer' && id === world.wire.sent.find(isSum)?.id,
        world.wire.down,
      );
    expect(await openView(tab, 'counters', 'a')).toBe('loading');
    await expect.poll(() => release).toBeDefined();
    await add(device, 10);
    await until(tab, () => app.events.at(-1).updates?.at(-1).data.by === 10);

    release();
    await reaches(tab, 11);
    expect(await tab.evaluate(() => shown)).toEqual([11]);
    expect(world.wire.sent.filter(isSum)).toHaveLength(1);
  });
}

test('not fetched yet, empty and forbidden are three statuses', async ({ world }) => {
  const tab = await world.online();
  world.link.offline();
  await until(tab, () => client.status.connection === 'offline');
  const statuses = () => tab.evaluate(() => opened.map(({ status }) => status));
  await tab.evaluate(async () => {
    globalThis.opened = ['empty', 'secret'].map((key) => client.view(app.views.counters, key));
    await opened[1].opened();
  });
  expect(await statuses()).toEqual(['loading', 'loading']);
  world.link.online();
  await expect.poll(statuses).toEqual(['ready', 'forbidden']);
});

test('a reducer that throws is reported, and its view alone is fetched again', async ({ world }) => {
  const [tab, device] = [await world.online(), await world.otherDevice()];
  await openView(tab, 'counters', 'a');
  await reaches(tab, 0);
  await add(device, 3, { breaks: true });
  await world.server.post('general', 'bob', 1);
  await reaches(tab, 3);
  await until(tab, () => chat.messages.length === 1);

  expect(await tab.evaluate(() => app.errors[0])).toContain('The view "counters" failed: An odd update.');
  expect(await tab.evaluate(() => app.events.flatMap(({ updates = [] }) => updates).length)).toBe(2);
  expect(world.wire.frames('hello')).toHaveLength(1);
});

test('a failed entry is taken back, and reported', async ({ world }) => {
  const tab = await world.online();
  await openView(tab, 'counters', 'a');
  await reaches(tab, 0);
  await world.server.fail('no', { permanent: true });
  await add(tab, 7, { text: 'no' });
  await until(tab, () => app.errors.length > 0 && client.status.stopped === 1);
  expect(await tab.evaluate(() => [shown, view.entries[0].state])).toEqual([[0, 7, 0], 'failed']);
  expect(await tab.evaluate(() => app.errors)).toEqual([
    expect.stringContaining('This message is not allowed.'),
  ]);
});

test('an operation holds the ids of several unconfirmed entries, at any depth, across a reload', async ({
  world,
}) => {
  const tab = await world.online();
  world.link.offline();
  await tab.evaluate(() => {
    const note = (text, links) => client.send(text, { type: 'note', folder: 'home', text, links });
    const [one, two] = [note('one', {}), note('two', {})];
    return note('both', { to: [one.id, { deep: two.id }] }).saved;
  });
  await tab.reload();
  await openView(tab, 'notes', 'home');
  const [one, two, both] = await tab.evaluate(() => view.value);
  expect(both).toMatchObject({ isPending: true, links: { to: [one.id, { deep: two.id }] } });

  world.link.online();
  await settles(tab);
  expect(await tab.evaluate(() => view.value.at(-1))).toEqual({
    id: 'note-both',
    text: 'both',
    links: { to: ['note-one', { deep: 'note-two' }] },
  });
  expect(await tab.evaluate(() => shown.filter(({ length }) => length !== 3))).toEqual([]);
});

test('a closed view follows its updates, and opens from disk with no connection', async ({ world }) => {
  const [tab, device] = [await world.online(), await world.otherDevice()];
  await openView(tab, 'counters', 'a');
  await reaches(tab, 0);
  await tab.evaluate(() => view.close());
  await add(device, 4);
  await until(tab, () => app.events.at(-1).updates?.at(-1).data.by === 4);

  world.link.offline();
  await world.killWorker();
  await tab.reload();
  expect(await openView(tab, 'counters', 'a')).toBe('ready');
  expect(await tab.evaluate(() => view.value)).toBe(4);
});

test('a view that the worker lacks says how to add it', async ({ world }) => {
  const tab = await world.online();
  const error = await tab.evaluate(async () => {
    const view = client.view({ ...app.views.counters, name: 'other' }, 'a');
    await view.opened();
    return view.error;
  });
  expect(error).toEqual({
    code: 'unknown-view',
    message: 'Add the view "other" to the views of startWorker.',
  });
});
