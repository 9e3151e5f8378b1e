import { test as base, expect } from 'vitest';
import { Browser } from './browser.ts';
import { sent, states, World } from './world.ts';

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
