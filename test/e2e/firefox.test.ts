import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import puppeteer from 'puppeteer-core';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { firefoxPath } from '../support/browser.ts';
import { expectEverywhere, expectRouteToWork } from '../support/fixtures.ts';
import { numbered, send, texts, until, World } from '../support/world.ts';

const executablePath = firefoxPath();
const missing = !executablePath && !process.env.CI;
if (missing) console.warn('Skipped: the Firefox tests. Put firefox on PATH, or set FIREFOX_PATH.');

describe.skipIf(missing)('in Firefox', () => {
  let userDataDir;
  let firefox;
  let world;
  const launch = async () => {
    firefox = await puppeteer.launch({ browser: 'firefox', executablePath, userDataDir });
  };
  const pages = [];
  const context = {
    pages: () => pages.filter((page) => !page.isClosed()),
    newPage: async () => pages[pages.push(await firefox.newPage()) - 1],
  };

  beforeAll(() => {
    userDataDir = mkdtempSync(join(tmpdir(), 'tabpost-firefox-'));
    return launch();
  });
  afterAll(async () => {
    await firefox?.close();
    rmSync(userDataDir, { recursive: true, force: true, maxRetries: 5 });
  });
  beforeEach(async () => {
    world = await World.start({ context });
  });
  afterEach(() => world.close());

  test('five tabs use one socket and show the same list', async () => {
    const tabs = await world.tabs(5);
    for (const [i, tab] of tabs.entries()) await send(tab, `m${i + 1}`);
    await expectEverywhere(world, tabs, numbered('m', 5));
    expect(world.link.accepted).toBe(1);
  });

  test('the route carries sends and pushes', () => expectRouteToWork(world));

  test('200 sends made offline survive an immediate reload and a browser restart', async () => {
    const all = numbered('m', 200);
    const tab = await world.online();
    world.link.offline();
    await Promise.all([
      tab.waitForNavigation(),
      tab.evaluate((all) => {
        setTimeout(() => {
          for (const text of all) chat.send({ text });
          location.reload();
        });
      }, all),
    ]);
    await until(tab, () => globalThis.chat?.messages.length === 200);

    await firefox.close();
    pages.length = 0;
    await launch();
    const reopened = await world.open();
    await expect.poll(() => texts(reopened)).toEqual(all);
    world.link.online();
    await expectEverywhere(world, [reopened], all);
  });

  test('the last tab sends and closes in one task, before its worker has started', async () => {
    const opener = await context.newPage();
    await opener.goto(`${world.site.url}/blank`);
    await opener.evaluate(() => void Object.assign(globalThis, { popup: open('/?manual') }));
    await until(opener, () => popup.app);
    await opener.evaluate(() => popup.eval(`app.start(); chat.send({ text: 'last' }); close();`));
    await until(opener, () => popup.closed);

    const next = await world.open();
    await expectEverywhere(world, [next], ['last']);
  });

  test('tabs recover when the worker dies', async () => {
    const suicide = `new BroadcastChannel('die').onmessage = () => close();`;
    world.site.script = (url, code) => (url.pathname === '/worker.js' ? suicide + code : code);
    const tabs = await world.tabs(2);
    world.link.offline();
    await send(tabs[0], 'before');
    await tabs[0].evaluate(() => new BroadcastChannel('die').postMessage(''));
    await send(tabs[1], 'after');
    world.link.online();
    await expectEverywhere(world, tabs, ['before', 'after']);
    await expect.poll(() => world.wire.frames('hello').at(-1).epoch).toBeGreaterThan(1);
  });

  test('ownership passes to a new build, and from one dedicated worker to the next', async () => {
    const first = await world.online('noSharedWorker');
    const second = await world.online('noSharedWorker');
    await send(first, 'one');
    await first.close();
    await send(second, 'two');
    const deployed = await world.online('build=2');
    await send(deployed, 'three');
    await expectEverywhere(world, [second, deployed], ['one', 'two', 'three']);
    await expect.poll(() => world.wire.frames('hello').at(-1).epoch).toBe(3);
    await expect.poll(() => world.server.sockets()).toBe(1);
  });
});
