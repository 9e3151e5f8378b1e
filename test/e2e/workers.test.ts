import { expect } from 'vitest';
import { enterBfcache } from '../support/bfcache.ts';
import { expectEverywhere, test } from '../support/fixtures.ts';
import { numbered, send, states, texts, until } from '../support/world.ts';

const oneSocket = (world) => expect.poll(() => world.server.sockets()).toBe(1);

/** A tab that a script opened, and that may therefore close itself. */
async function popup(world, query) {
  const opener = await world.browser.context.newPage();
  await opener.goto(`${world.site.url}/blank`);
  const [page] = await Promise.all([
    opener.waitForEvent('popup'),
    opener.evaluate((url) => void open(url), `/?${query}`),
  ]);
  await until(page, () => globalThis.app);
  return page;
}

async function pause(world, page) {
  const session = await world.browser.context.newCDPSession(page);
  await session.send('Debugger.enable');
  const paused = new Promise((resolve) => session.once('Debugger.paused', resolve));
  await session.send('Runtime.evaluate', { expression: 'setTimeout(() => { debugger; })' });
  await paused;
  return () => session.detach();
}

test('tabs recover by themselves from worker after worker being killed mid-burst', async ({ world }) => {
  const all = numbered('m', 150);
  const tabs = await world.tabs(3);
  const sending = tabs[0].evaluate(async (all) => {
    for (const text of all) await chat.send({ text }).saved;
  }, all);
  for (let kills = 1; kills <= 3; kills++) {
    await expect.poll(() => world.killWorker()).toBe(1);
    await expect.poll(() => world.wire.frames('hello').length).toBeGreaterThan(kills);
  }
  await sending;
  await expectEverywhere(world, tabs, all);
  await oneSocket(world);
});

test('a worker that is alive but stuck is replaced, and cannot write when it wakes', async ({ world }) => {
  const tabs = await world.tabs(2);
  await send(tabs[0], 'before');
  await expectEverywhere(world, tabs, ['before']);
  // A synchronous request blocks the worker's thread until the site answers it.
  const wake = Promise.withResolvers();
  const blocked = Promise.withResolvers();
  world.site.script = (url, code) => {
    if (!url.searchParams.has('block')) return code;
    blocked.resolve();
    return wake.promise;
  };
  await world.inWorker(`setTimeout(() => {
    const request = new XMLHttpRequest();
    request.open('GET', '/worker.js?block', false);
    request.send();
  })`);
  await blocked.promise;

  await send(tabs[0], 'during');
  await send(tabs[1], 'also during');
  await expectEverywhere(world, tabs, ['before', 'during', 'also during']);
  // A new owner may repeat an attempt of the one that it replaced, so only those from here on are counted.
  await until(tabs[0], () => client.outbox.entries.length === 0);
  const beforeWaking = world.wire.attempts.length;
  wake.resolve('');
  await world.inWorker('1');
  await send(tabs[0], 'after');
  await expectEverywhere(
    world,
    [...tabs, await world.online()],
    ['before', 'during', 'also during', 'after'],
  );
  await oneSocket(world);
  expect(world.wire.attempts.slice(beforeWaking).map(({ payload }) => payload.body.text)).toEqual(['after']);
});

test('a worker that restarts on the same port is noticed', async ({ world }) => {
  // As in Safari: the old instance vanishes with its locks, and a new one gets the old port, with no event in the tab.
  world.site.script = (url, code) => {
    if (url.pathname !== '/worker.js') return code;
    const inner = `${code};self.postMessage('started')`;
    return url.searchParams.has('inner') ? inner : undefined;
  };
  const tab = await world.open('manual');
  await tab.evaluate(() => {
    let inner;
    let farEnd;
    globalThis.restart = () => {
      inner?.terminate();
      inner = new Worker('/worker.js?inner', { type: 'module' });
      inner.onmessage = ({ data }) => farEnd.postMessage(data);
    };
    restart();
    globalThis.SharedWorker = class extends EventTarget {
      constructor() {
        super();
        ({ port1: this.port, port2: farEnd } = new MessageChannel());
        farEnd.onmessage = ({ data }) => inner.postMessage(data);
      }
    };
    app.start();
  });
  await send(tab, 'before');
  await tab.evaluate(() => restart());
  await send(tab, 'after');
  await expectEverywhere(world, [tab], ['before', 'after']);
});

test('a crashed tab leaves its saved send to the others', async ({ world }) => {
  const [doomed, survivor] = await world.tabs(2);
  world.link.offline();
  await send(doomed, 'orphan');
  const session = await world.browser.context.newCDPSession(doomed);
  session.send('Page.crash').catch(() => undefined);
  await expect.poll(() => states(survivor)).toEqual(['orphan:pending']);
  world.link.online();
  await expectEverywhere(world, [survivor], ['orphan']);
});

test.for(['', 'extendedLifetime', 'manual'])(
  'the last tab sends and closes in one task (%s)',
  async (mode, { world }) => {
    const tab = await popup(world, mode);
    if (mode !== 'manual') await until(tab, () => client.status.connection === 'online');
    const closed = tab.waitForEvent('close');
    await tab.evaluate(() =>
      setTimeout(() => {
        // With `manual`, the worker is constructed in this same task.
        if (!globalThis.client) app.start();
        for (const text of ['one', 'two']) chat.send({ text });
        close();
      }),
    );
    await closed;
    if (mode === 'extendedLifetime') await expect.poll(() => world.server.texts()).toEqual(['one', 'two']);

    const next = await world.open(mode === 'manual' ? '' : mode);
    await send(next, 'three');
    await expectEverywhere(world, [next], ['one', 'two', 'three']);
    expect(await next.evaluate(() => Object.keys(localStorage))).toEqual([]);
  },
);

test('a tab comes back from bfcache with no hole, and its send is not doubled', async ({ world }) => {
  const [tab, other] = await world.tabs(2);
  await tab.evaluate(() => addEventListener('pagehide', () => chat.send({ text: 'leaving' })));
  const goBack = await enterBfcache(world, tab);
  await expect.poll(() => texts(other)).toEqual(['leaving']);
  await send(other, 'meanwhile');
  await expectEverywhere(world, [other], ['leaving', 'meanwhile']);

  const evaluate = await goBack();
  await evaluate(`chat.send({ text: 'back' })`);
  await expectEverywhere(world, [other], ['leaving', 'meanwhile', 'back']);
  await expect
    .poll(() => evaluate('chat.messages.map((m) => m.body.text + m.state).join()'))
    .toBe('leavingsent,meanwhilesent,backsent');
});

test('a frozen tab holds nobody up, and catches up when it wakes', async ({ world }) => {
  const [tab, frozen] = await world.tabs(2);
  const resume = await pause(world, frozen);
  await world.killWorker();
  await send(tab, ...numbered('m', 3));
  await expectEverywhere(world, [tab], numbered('m', 3));
  await resume();
  await expectEverywhere(world, [frozen], numbered('m', 3));
});

test.for(['frozen', 'closed', 'throwing'])(
  'when the tab asked for a token is %s, another is asked',
  async (fate, { world }) => {
    const [other, asked] = [await world.online(), await world.online()];
    await asked.evaluate((fate) => {
      app.getToken = () =>
        fate === 'throwing' ? Promise.reject(new Error('no')) : new Promise(() => undefined);
    }, fate);
    const resume = fate === 'frozen' && (await pause(world, asked));
    await world.server.disconnect('ann');
    if (fate === 'closed') await until(asked, () => app.tokenRequests.length > 0).then(() => asked.close());

    await until(other, () => app.tokenRequests.includes(true) && client.status.connection === 'online');
    await world.server.post('general', 'ann', 1);
    await expectEverywhere(world, [other], ['post 1']);
    if (resume) await resume();
  },
);

test("the worker's memory returns to baseline after 100 tabs die without unload events", async ({
  world,
}) => {
  // The heap's size also follows the compiler, so this counts what the worker holds: ports, collections and their items.
  const census = `
    const tracked = [];
    addEventListener('connect', ({ ports }) => tracked.push(new WeakRef(ports[0])));
    for (const name of ['Map', 'Set']) {
      globalThis[name] = class extends globalThis[name] {
        constructor(items) {
          super(items);
          tracked.push(new WeakRef(this));
        }
      };
    }
    globalThis.countHeld = () => tracked.flatMap((ref) => ref.deref() ?? []).reduce((sum, { size = 0 }) => sum + 1 + size, 0);`;
  world.site.script = (url, code) => (url.pathname === '/worker.js' ? census + code : code);
  const tab = await world.online();
  // Each frame is a client of its own, with its own port and lock. A removed frame gets no chance to clean up.
  const openAndKill = (count) =>
    tab.evaluate(async (count) => {
      for (let i = 0; i < count; i++) {
        const frame = document.body.appendChild(
          Object.assign(document.createElement('iframe'), { src: '/?manual' }),
        );
        await new Promise((loaded) => frame.addEventListener('load', loaded));
        frame.contentWindow.addEventListener('pagehide', (event) => event.stopImmediatePropagation());
        frame.contentWindow.app.start();
        await frame.contentWindow.client.outbox.list();
        frame.remove();
      }
    }, count);
  const countHeld = async () => {
    await world.browser.commandWorker(world.site.url, 'HeapProfiler.collectGarbage');
    return (await world.inWorker('countHeld()')).result.value;
  };
  const baseline = await countHeld();

  await openAndKill(100);
  // A leak of one item a tab would add 100. The margin is for streams that were still syncing at the baseline.
  await expect.poll(countHeld, { interval: 250 }).toBeLessThan(baseline + 20);
  expect(await tab.evaluate(async () => (await navigator.locks.query()).pending.length)).toBe(3);
});

test('a send made while the worker starts 2 s late completes', async ({ world }) => {
  world.site.script = (url, code) =>
    new Promise((resolve) => setTimeout(resolve, url.pathname === '/worker.js' ? 2000 : 0, code));
  const tab = await world.open();
  expect(await tab.evaluate(() => chat.send({ text: 'early' }).settled)).toBe('sent');
  await expectEverywhere(world, [tab], ['early']);
});

test('a worker script that is a 404 gives a clear error, and the text is kept through a reload', async ({
  world,
}) => {
  world.site.script = (url, code) => (url.pathname === '/worker.js' ? undefined : code);
  const tab = await world.open();
  const error = await tab.evaluate(() =>
    chat.send({ text: 'kept' }).saved.catch(({ code, message }) => ({ code, message })),
  );
  expect(error).toEqual({ code: 'worker-unavailable', message: expect.stringContaining('Check its URL') });
  expect(await states(tab)).toEqual(['kept:failed']);
  expect(await tab.evaluate(() => client.status.error.code)).toBe('worker-unavailable');

  await tab.goto(`${world.site.url}/blank`);
  world.site.script = (_, code) => code;
  await tab.goto(world.site.url);
  await expect.poll(() => states(tab)).toEqual(['kept:failed']);
  await tab.evaluate(() => void chat.retry(chat.messages[0].key));
  await expectEverywhere(world, [tab], ['kept']);
});

test('without SharedWorker, tabs share one socket and hand it on', async ({ world }) => {
  const tabs = await world.tabs(3, 'noSharedWorker');
  for (const [i, tab] of tabs.entries()) await send(tab, `m${i + 1}`);
  await expectEverywhere(world, tabs, numbered('m', 3));
  expect(world.link.accepted).toBe(1);

  world.link.offline();
  await send(tabs[0], 'm4');
  await tabs.shift().close();
  await send(tabs[1], 'm5');
  world.link.online();
  await expectEverywhere(world, tabs, numbered('m', 5));
  await oneSocket(world);
});
