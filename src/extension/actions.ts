import { browser } from 'wxt/browser';
import { TabpostError } from '../protocol/errors.ts';
import { hostPatterns } from './hosts.ts';
import { background } from './services.ts';
import { applyChange, type SiteChange } from './store.ts';

/**
 * Call it from a click, before any `await`. The browser's prompt closes the popup at once, so it is the background
 * that holds the changes, and applies them when their hosts are granted.
 */
export async function changeSites(...changes: SiteChange[]): Promise<void> {
  const origins = changes.flatMap((change) => hostPatterns(applyChange(undefined, change)));
  const [, granted] = await Promise.all([
    background.propose(changes),
    browser.permissions.request({ origins }).catch(() => false),
  ]);
  await background.settle();
  if (!granted)
    throw new TabpostError(
      'no-access',
      'Nothing was changed, because the browser did not get your permission.',
    );
}
