import { expect } from 'vitest';
import { expectEverywhere, test } from '../support/fixtures.ts';
import { pass } from '../support/frame-proxy.ts';
import { numbered, send, states, until } from '../support/world.ts';

const dropping =
  (...kinds) =>
  (frame, forward) =>
    kinds.includes(frame.t) || forward(frame);

/** Holds frames of these kinds until the returned function is called. */
function hold(wire, direction, ...kinds) {
  const held = [];
  wire[direction] = (frame, forward) =>
    kinds.includes(frame.t) ? held.push(() => forward(frame)) : forward(frame);
  return () => {
    wire[direction] = pass;
    for (const release of held) release();
  };
}

/** Records the lists that the tab's chat tells of from now on, with no repeats. A new chat may first tell that it is still empty. */
const record = (tab) =>
  tab.evaluate(() => {
    globalThis.lists = [];
    let last = chat.messages.length === 0 ? '' : undefined;
    chat.subscribe(() => {
      const list = chat.messages.map(({ body, state }) => `${body.text}:${state}`).join();
      if (list !== last) lists.push(list);
      last = list;
    });
  });
const recorded = (tab) => tab.evaluate(() => lists);
const emptied = (tab) => expect.poll(() => tab.evaluate(() => client.outbox.list())).toEqual([]);

test('a commit whose reply is lost, then a restart of worker and server, gives one message', async ({
  world,
}) => {
  const tab = await world.online();
  world.wire.down = dropping('results', 'updates', 'pong');
  await send(tab, 'once');
  await expect.poll(() => world.server.texts()).toEqual(['once']);
  await world.server.kill();
  await world.killWorker();
  world.wire.down = pass;
  await world.server.start();

  await expectEverywhere(world, [tab], ['once']);
  await emptied(tab);
});

test('an update confirms a send whose reply comes after it was given up on', async ({ world }) => {
  const tab = await world.online();
  await record(tab);
  const release = hold(world.wire, 'down', 'results');
  await send(tab, 'hi');
  await expect.poll(() => world.wire.frames('ping').length).toBeGreaterThan(0);
  release();
  await send(tab, 'next');

  await expectEverywhere(world, [tab], ['hi', 'next']);
  const lists = (await recorded(tab)).filter((list) => !list.includes('next'));
  expect(lists).toEqual(['hi:sending', 'hi:sent']);
  expect(world.wire.attempts).toHaveLength(2);
});

test('a reply whose update is lost, then a reset, leaves nothing pending', async ({ world }) => {
  const tab = await world.online();
  world.wire.down = dropping('updates');
  const release = hold(world.wire, 'up', 'differences');
  await tab.evaluate(() => chat.send({ text: 'hi' }).settled);
  await world.server.prune();
  release();

  await until(tab, () => app.events.some(({ reason }) => reason === 'tooLong'));
  await expectEverywhere(world, [tab], ['hi']);
  await emptied(tab);
});

test('with updates late, sends drain at reply speed and no message blinks out, even across a reload', async ({
  world,
}) => {
  const all = numbered('m', 20);
  const tab = await world.online();
  const release = hold(world.wire, 'down', 'updates', 'differences', 'answer');
  await tab.evaluate(async (all) => {
    globalThis.lengths = [];
    chat.subscribe(() => lengths.push(chat.messages.length));
    for (const text of all) await chat.send({ text }).settled;
  }, all);
  const lengths = await tab.evaluate(() => lengths);
  expect(lengths).toEqual(lengths.toSorted((a, b) => a - b));
  await tab.evaluate(() => client.outbox.list());

  await tab.reload();
  await expectEverywhere(world, [tab], all);
  expect(await tab.evaluate(() => chat.messages.some(({ position }) => position))).toBe(false);
  await record(tab);
  release();
  await emptied(tab);
  expect(await recorded(tab)).toEqual([all.map((text) => `${text}:sent`).join()]);
});

test('five tabs that all press retry put one attempt in flight', async ({ world }) => {
  const first = await world.online();
  await world.server.fail('again', { permanent: true });
  const [key] = await send(first, 'again');
  await expect.poll(() => states(first)).toEqual(['again:failed']);
  await first.close();
  await world.server.heal();

  const tabs = await world.tabs(5);
  const release = hold(world.wire, 'up', 'send', 'ping');
  await Promise.all(tabs.map((tab) => tab.evaluate((key) => chat.retry(key).saved, key)));
  release();
  await expectEverywhere(world, tabs, ['again']);
  expect(world.wire.attempts.map(({ randomId, generation }) => [randomId, generation])).toEqual([
    [key, undefined],
    [key, 1],
  ]);
});

test('five pipelined sends stay in order when the first gets a temporary error', async ({ world }) => {
  const tab = await world.online();
  await world.server.fail('m1', { times: 2 });
  await send(tab, ...numbered('m', 5));
  await expectEverywhere(world, [tab], numbered('m', 5));
  expect(world.wire.frames('send').map(({ sends }) => sends.length)).toEqual([5, 5, 5]);
});

test('a rejected send shows its reason, and delays neither its lane nor another', async ({ world }) => {
  await world.server.join('other', 'ann');
  const tab = await world.online();
  await world.server.fail('A', { permanent: true, code: 'spam', message: 'That looks like spam.' });
  const settled = await tab.evaluate(() => {
    const handles = [
      chat.send({ text: 'A' }),
      chat.send({ text: 'B' }),
      client.chat('other').send({ text: 'C' }),
    ];
    return Promise.all(handles.map(({ settled }) => settled));
  });
  expect(settled).toEqual(['failed', 'sent', 'sent']);
  expect(world.wire.attempts).toHaveLength(3);
  await expect.poll(() => states(tab)).toEqual(['B:sent', 'A:failed']);
  expect(await tab.evaluate(() => chat.messages[1].error)).toEqual({
    code: 'spam',
    message: 'That looks like spam.',
  });

  await tab.evaluate(() => {
    const { key } = chat.messages[1];
    chat.edit(key, { text: 'A, reworded' });
    chat.retry(key);
  });
  await expectEverywhere(world, [tab], ['B', 'A, reworded']);
});

test("the server's wait is obeyed across a worker's death and a focus", async ({ world }) => {
  const tab = await world.online();
  const times = [];
  const refusals = [{ code: 'unavailable' }, { code: 'rate-limited', waitMs: 2000 }];
  world.wire.up = (frame, forward) => {
    if (frame.t !== 'send') return forward(frame);
    const refusal = refusals[times.push(performance.now()) - 1];
    if (times.length === 3) return void world.killWorker();
    if (!refusal) return forward(frame);
    const { randomId } = frame.sends[0];
    const outcome = {
      status: 'retry',
      randomId,
      error: { code: refusal.code, message: '' },
      waitMs: refusal.waitMs,
    };
    world.wire.inject(JSON.stringify({ t: 'results', results: [outcome] }));
  };
  await send(tab, 'patient');
  await until(tab, () => client.outbox.entries[0]?.notBefore);
  await world.killWorker();
  await expect.poll(() => world.wire.frames('hello').length).toBe(2);
  await tab.evaluate(() => dispatchEvent(new Event('focus')));

  await expectEverywhere(world, [tab], ['patient']);
  expect(times[2] - times[1]).toBeGreaterThanOrEqual(1995);
  expect(times).toHaveLength(4);
});

test('offline, edit and cancel change the entry, and a reply and a reaction follow it through a reload', async ({
  world,
}) => {
  const tab = await world.online();
  world.link.offline();
  await until(tab, () => client.status.connection === 'offline');
  const [typo, unwanted] = await send(tab, 'helo', 'unwanted');
  await tab.reload();
  await until(tab, () => chat.messages.length === 2);
  const shown = await tab.evaluate(
    async ([typo, unwanted]) => {
      globalThis.edit = chat.edit(typo, { text: 'hello' });
      chat.react(typo, '🎉');
      chat.react(unwanted, '🎉');
      const reply = chat.send({ text: 'reply' }, { replyTo: typo });
      const shown = [chat.messages[0].body, chat.messages[0].reactions, chat.repliedTo(chat.messages[2]).key];
      await Promise.all([reply.saved, chat.cancel(unwanted)]);
      return shown;
    },
    [typo, unwanted],
  );
  expect(shown).toEqual([{ text: 'hello' }, [{ emoji: '🎉', users: ['ann'] }], typo]);

  world.link.online();
  await expectEverywhere(world, [tab], ['hello', 'reply']);
  await emptied(tab);
  const [hello, reply] = await world.server.messages();
  expect(reply.replyTo).toBe(hello.id);
  expect(hello.reactions).toEqual([{ emoji: '🎉', users: ['ann'] }]);
  expect(hello.editedAt).toBeUndefined();
  expect(await tab.evaluate(() => edit.settled)).toBe('sent');
});

const DURING_AN_ATTEMPT = [
  { action: 'edit', attempt: 'succeeds', list: ['edited'], settled: 'sent' },
  { action: 'edit', attempt: 'fails', list: ['edited'], settled: 'sent' },
  { action: 'cancel', attempt: 'succeeds', list: ['original'], settled: 'sent' },
  { action: 'cancel', attempt: 'fails', list: [], settled: 'cancelled' },
  { action: 'cancel', attempt: 'is lost', list: [], settled: 'cancelled' },
  { action: 'delete', attempt: 'succeeds', list: [], settled: 'sent' },
  { action: 'delete', attempt: 'fails', list: [], settled: 'cancelled' },
];

test.for(DURING_AN_ATTEMPT)(
  '$action during an attempt that $attempt: server and tabs agree',
  async (row, { world }) => {
    const tabs = await world.tabs(2);
    if (row.attempt === 'fails') await world.server.fail('original');
    const release = hold(world.wire, 'up', 'send', 'ping');
    await tabs[0].evaluate(async (action) => {
      globalThis.handle = chat.send({ text: 'original' });
      await handle.saved;
      const acted = chat[action](handle.key, { text: 'edited' });
      await (acted.saved ?? acted);
    }, row.action);
    if (row.attempt === 'is lost') world.link.cut();
    if (row.attempt === 'is lost') world.wire.up = pass;
    else release();

    expect(await tabs[0].evaluate(() => handle.settled)).toBe(row.settled);
    await emptied(tabs[0]);
    await expectEverywhere(world, tabs, row.list);
  },
);

test('a reply fails with the message it refers to, and comes back with its retry', async ({ world }) => {
  const tab = await world.online();
  await world.server.fail('parent', { permanent: true });
  const key = await tab.evaluate(async () => {
    const { key } = chat.send({ text: 'parent' });
    await chat.send({ text: 'reply' }, { replyTo: key }).settled;
    return key;
  });
  expect(await tab.evaluate(() => chat.messages.map(({ error }) => error.code))).toEqual([
    'refused',
    'parent-failed',
  ]);
  await world.server.heal();
  await tab.evaluate((key) => void chat.retry(key), key);

  await expectEverywhere(world, [tab], ['parent', 'reply']);
  const [parent, reply] = await world.server.messages();
  expect(reply.replyTo).toBe(parent.id);
});

test("the app's own uploader runs at once, and texts wait behind its file", async ({ world }) => {
  const tab = await world.online();
  await tab.evaluate(() => {
    chat.send(
      { text: 'photo' },
      { files: [new File([new Uint8Array(4e6).fill(7)], 'photo.png', { type: 'image/png' })] },
    );
    chat.send({ text: 'one' });
    chat.send({ text: 'two' });
  });
  await expectEverywhere(world, [tab], ['photo', 'one', 'two']);
  const [{ files }] = await world.server.messages();
  expect(files).toMatchObject([{ name: 'photo.png', type: 'image/png', size: 4e6 }]);
  const stored = await (await fetch(`${world.server.url}/media/${files[0].media}`)).bytes();
  expect(Buffer.alloc(4e6, 7).equals(stored)).toBe(true);
});

test('send refuses at once what is not JSON or is too large, and names the cause', async ({ world }) => {
  const tab = await world.online();
  const errors = await tab.evaluate(() => {
    const circular = {};
    circular.self = circular;
    return [{ when: new Date() }, { n: [1n] }, circular, undefined, { text: 'x'.repeat(2 ** 20) }].map(
      (body) => {
        try {
          return chat.send(body);
        } catch ({ code, message }) {
          return `${code}: ${message}`;
        }
      },
    );
  });
  expect(errors).toEqual([
    'invalid-payload: payload.body.when is not JSON: Date.',
    'invalid-payload: payload.body.n.0 is not JSON: BigInt.',
    expect.stringMatching(/^invalid-payload: payload.body.self.* is circular/),
    'invalid-payload: payload.body is not JSON: Undefined.',
    expect.stringMatching(/^payload-too-large: .* over the limit of 1048576/),
  ]);
  await send(tab, 'fine');
  await expectEverywhere(world, [tab], ['fine']);
});

test('the outbox refuses the entry past its limit', async ({ world }) => {
  const tab = await world.open('manual');
  const refusal = await tab.evaluate(() => {
    globalThis.SharedWorker = globalThis.Worker = undefined;
    app.start();
    for (let count = 0; ; count++) {
      try {
        client.send('lane', count);
      } catch ({ code }) {
        return { code, count };
      }
    }
  });
  expect(refusal).toEqual({ code: 'outbox-full', count: 100_000 });
});

test('clocks that jump back in the tab and the worker break no order', async ({ world }) => {
  const tab = await world.online();
  world.link.offline();
  const jumpBack = '{ const now = Date.now; Date.now = () => now() - 400 * 86400e3; }';
  await send(tab, 'one');
  await Promise.all([world.inWorker(jumpBack), tab.evaluate(jumpBack)]);
  await send(tab, 'two');
  await world.killWorker();
  await send(tab, 'three');
  world.link.online();
  await expectEverywhere(world, [tab], ['one', 'two', 'three']);
});
