import { afterEach, expect, test, vi } from 'vitest';
import { persistWhenWaiting } from '../../src/client/persistence.ts';

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

/** How often it asks, if each count of waiting entries lasts for the given time. */
function requests(vendor, ...spells) {
  vi.useFakeTimers();
  const persist = vi.fn(async () => true);
  vi.stubGlobal('navigator', { vendor, storage: { persist } });
  const note = persistWhenWaiting();
  for (const [waiting, durationMs] of spells) {
    note(waiting);
    vi.advanceTimersByTime(durationMs);
  }
  return persist.mock.calls.length;
}

test('sends that are confirmed promptly ask for nothing', () => {
  expect(requests('Google Inc.', [1, 900], [0, 10], [1, 900], [0, 5000])).toBe(0);
});

test('entries that wait ask once', () => {
  expect(requests('Apple Computer, Inc.', [1, 600], [2, 600], [0, 10], [1, 5000])).toBe(1);
});

test('Firefox is never asked, because it would prompt', () => {
  expect(requests('', [1, 5000])).toBe(0);
});
