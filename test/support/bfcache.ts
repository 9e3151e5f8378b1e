import { expect } from 'vitest';
import type { World } from './world.ts';

/** Leaves the page. Returns a function that goes back, and gives an `evaluate`: Playwright's loses a cached page. */
export async function enterBfcache(world: World, tab) {
  await tab.evaluate(() => {
    addEventListener('pageshow', ({ persisted }) => (globalThis.wasCached = persisted));
    setTimeout(() => (location.href = '/elsewhere'));
  });
  await tab.waitForURL('**/elsewhere');
  const session = await world.browser.context.newCDPSession(tab);
  // The two pages share a heap. A collection may come at any time, and a finalizer that it runs evicts the cached one.
  await session.send('HeapProfiler.collectGarbage');
  return async () => {
    const evaluate = async (expression: string) =>
      (await session.send('Runtime.evaluate', { expression, returnByValue: true })).result.value;
    await evaluate('history.back()');
    await expect.poll(() => evaluate('globalThis.wasCached')).toBe(true);
    return evaluate;
  };
}
