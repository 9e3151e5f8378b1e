import { browser } from 'wxt/browser';

const ANSWER_MS = 2000;

/**
 * Chromium can lose the message that joins a new panel to DevTools, and then answers none of its calls.
 * Only a new document joins again. The call below needs nothing from the page, so a busy page causes no reload.
 */
export function reloadIfUnheard(): void {
  const [navigation] = performance.getEntriesByType('navigation') as PerformanceNavigationTiming[];
  // Once only, or a DevTools that is merely slow would never show the panel.
  if (navigation?.type === 'reload') return;
  const timer = setTimeout(() => location.reload(), ANSWER_MS);
  browser.devtools.inspectedWindow.getResources(() => clearTimeout(timer));
}
