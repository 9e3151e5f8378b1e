/** Playwright makes every page believe that it is visible and focused. Under Puppeteer only the one in front is. */
import { launch } from 'puppeteer-core';
import { test as base, expect } from 'vitest';
import { CHROMIUM_ARGS, chromiumPath } from './browser.ts';
import { untilFollowing, World } from './world.ts';

export const WORKERS = [
  ['a SharedWorker', ''],
  ['no SharedWorker', 'noSharedWorker'],
];

export const test = base.extend({
  chromium: [
    // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern.
    async ({}, use) => {
      const browser = await launch({
        executablePath: chromiumPath(),
        args: [...CHROMIUM_ARGS, '--no-sandbox'],
        // These would keep a hidden tab's timers as fast as a visible one's.
        ignoreDefaultArgs: ['--disable-background-timer-throttling', '--disable-renderer-backgrounding'],
      });
      await use(browser);
      await browser.close();
    },
    { scope: 'file' },
  ],
  world: async ({ chromium }, use) => {
    const pages = [];
    const context = {
      pages: () => pages.filter((page) => !page.isClosed()),
      newPage: async () => pages[pages.push(await chromium.newPage()) - 1],
    };
    const world = await World.start({ context });
    await use(world);
    const errors = await Promise.all(
      context.pages().map((page) => page.evaluate(() => globalThis.app?.errors ?? [])),
    );
    await world.close();
    expect(errors.flat()).toEqual([]);
  },
});

export const seen = (page, read, ...args) => expect.poll(() => page.evaluate(read, ...args));

/** Opens a tab in front of the others, with the chat features in its worker. */
export async function openTab(world: World, query = '', connection = 'online') {
  const page = await world.open(`features&${query}`);
  await whenLoaded(page, connection);
  return page;
}

export async function whenLoaded(page, connection = 'online') {
  await seen(page, () => globalThis.chat?.loaded && client.status.connection).toBe(connection);
  if (connection === 'online') await untilFollowing(page);
}

/** The first is hidden, and without SharedWorker it is also the one whose worker is the owner. */
export async function hiddenAndFront(world: World, query = '') {
  const tabs = [await openTab(world, query), await openTab(world, query)];
  await seen(tabs[0], () => document.visibilityState).toBe('hidden');
  await seen(tabs[1], () => document.hasFocus()).toBe(true);
  return tabs;
}

export async function goOffline(world: World, page) {
  world.link.offline();
  await seen(page, () => client.status.connection).not.toBe('online');
}

/** The event ends the backoff. */
export async function goOnline(world: World, page) {
  world.link.online();
  await page.evaluate(() => dispatchEvent(new Event('online')));
  await seen(page, () => client.status.connection).toBe('online');
}
