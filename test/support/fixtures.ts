import { test as base, expect } from 'vitest';
import { Browser } from './browser.ts';
import { send, sent, states, World } from './world.ts';

/** One browser for a test file, and a fresh server, proxies and origin for each test. */
export const test = base.extend({
  browser: [
    // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern.
    async ({}, use) => {
      const browser = await Browser.launch({ ignoreDefaultArgs: ['--disable-back-forward-cache'] });
      await use(browser);
      await browser.close();
    },
    { scope: 'file' },
  ],
  world: async ({ browser }, use) => {
    const world = await World.start(browser);
    await use(world);
    await world.close();
  },
});

/** The server and every given tab end with exactly these messages, confirmed, and no tab saw an uncaught error. */
export async function expectEverywhere(world: World, pages, all: string[], chat = 'general') {
  for (const page of pages) {
    await expect.poll(() => states(page)).toEqual(sent(all));
    expect(await page.evaluate(() => app.errors)).toEqual([]);
  }
  expect(await world.server.texts(chat)).toEqual(all);
}

/** Plain and compressed requests, a push that a buffering `fetch` would hold back, and a restart. */
export async function expectRouteToWork(world: World) {
  const tab = await world.overRoute();
  const all = ['small', 'large'.repeat(10_000), 'pushed', 'after the restart'];
  await send(tab, all[0], all[1]);
  await expectEverywhere(world, [tab], all.slice(0, 2));
  await world.server.post('general', 'ann', [{ text: all[2] }]);
  await expect.poll(() => states(tab), { timeout: 10_000 }).toEqual(sent(all.slice(0, 3)));
  await world.server.kill();
  await send(tab, all[3]);
  await world.server.start();
  await expectEverywhere(world, [tab], all);
}
