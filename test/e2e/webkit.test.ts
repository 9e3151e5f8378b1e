import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { expectEverywhere, expectRouteToWork } from '../support/fixtures.ts';
import { WebKit, webKitPath } from '../support/webkit.ts';
import { numbered, send, texts, World } from '../support/world.ts';

const missing = !webKitPath() && !process.env.CI;
if (missing) console.warn('Skipped: the WebKit tests. On Debian, install webkit2gtk-driver and xvfb.');

let webKit;
let world;

function useWebKit(options?) {
  beforeAll(async () => {
    webKit = await WebKit.launch(options);
  });
  afterAll(() => webKit?.close());
  beforeEach(async () => {
    world = await World.start(webKit);
    world.site.script = (url, code) => (url.pathname === '/page.js' ? webKit.script + code : code);
  });
  afterEach(() => world.close());
}

describe.skipIf(missing)('in WebKit', () => {
  useWebKit();

  test('three tabs use one socket and show the same list, also after an outage', async () => {
    const tabs = await world.tabs(3);
    for (const [i, tab] of tabs.entries()) await send(tab, `m${i + 1}`);
    await expectEverywhere(world, tabs, numbered('m', 3));
    expect(world.link.accepted).toBe(1);

    world.link.offline();
    await send(tabs[0], 'm4');
    await tabs.shift().close();
    await send(tabs[0], 'm5');
    world.link.online();
    await expectEverywhere(world, tabs, numbered('m', 5));
  });

  test('the route carries sends and pushes', () => expectRouteToWork(world));

  test('200 sends made offline survive a reload in the same task', async () => {
    const all = numbered('m', 200);
    const tab = await world.online();
    world.link.offline();
    await tab.reload((all) => {
      for (const text of all) chat.send({ text });
    }, all);
    await expect.poll(() => texts(tab)).toEqual(all);
    world.link.online();
    await expectEverywhere(world, [tab], all);
  });

  test.for(['', 'noFallback'])('a new worker takes over when the network process dies (%s)', async (mode) => {
    const tabs = await world.tabs(2, mode);
    world.link.offline();
    await send(tabs[0], 'before');
    webKit.killNetworkProcess();
    await send(tabs[1], 'after');
    world.link.online();
    await expectEverywhere(world, tabs, ['before', 'after']);

    // Again, and with the tab gone that started the worker.
    await tabs.shift().close();
    webKit.killNetworkProcess();
    await send(tabs[0], 'again');
    await expectEverywhere(world, tabs, ['before', 'after', 'again']);
    await expect.poll(() => world.server.sockets()).toBe(1);
  });
});

describe.skipIf(missing)('in a private WebKit window', () => {
  useWebKit({ isPrivate: true });

  test.for([5, 5e6])('a file of %i bytes is saved, outlives its worker, and is sent', async (size) => {
    const tab = await world.online();
    world.link.offline();
    const key = await tab.evaluate(async (size) => {
      const handle = chat.send(
        { text: 'photo' },
        { files: [new File(['bytes'.padStart(size)], 'a.png', { type: 'image/png' })] },
      );
      await handle.saved;
      return handle.key;
    }, size);
    await tab.reload();
    const stored = await tab.evaluate(async (key) => {
      const file = await client.outbox.file(key, 0);
      return [file.type, file.size, (await file.text()).trim()];
    }, key);
    expect(stored).toEqual(['image/png', size, 'bytes']);

    world.link.online();
    await expectEverywhere(world, [tab], ['photo']);
    const [file] = await tab.evaluate(() => chat.messages[0].files);
    const uploaded = await (await fetch(`${world.server.url}/media/${file.media}`)).text();
    expect([uploaded.length, uploaded.trim()]).toEqual([size, 'bytes']);
  });
});
