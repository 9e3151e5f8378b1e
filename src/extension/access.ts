import { browser } from 'wxt/browser';
import { hostPatterns } from './hosts.ts';
import type { Site } from './store.ts';

export function hasAccess(site: Site): Promise<boolean> {
  return browser.permissions.contains({ origins: hostPatterns(site) });
}
