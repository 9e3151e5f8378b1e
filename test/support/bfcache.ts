import { expect } from 'vitest';
import type { World } from './world.ts';

/** Leaves the page. Returns a function that goes back, and gives an `evaluate`: Playwright's loses a cached page. */
export async function enterBfcache(world: World, tab) {
  await tab.evaluate(() => {
    addEventListener('pageshow', ({ persisted }) => (globalThis.wasCached = persisted));
    setTimeout(() => (location.href = '/elsewhere'));
  });
  await tab.waitForURL('**/elsewhere');
  return async () => {
    const session = await world.browser.context.newCDPSession(tab);
    const evaluate = async (expression: string) =>
      (await session.send('Runtime.evaluate', { expression, returnByValue: true })).result.value;
    await evaluate('history.back()');
    await expect.poll(() => evaluate('globalThis.wasCached')).toBe(true);
    return evaluate;
  };
}
