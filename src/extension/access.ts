import { browser } from 'wxt/browser';
import { hostPatterns } from './hosts.ts';
import type { SiteRules } from './rules/schema.ts';

export function hasAccess(site: SiteRules): Promise<boolean> {
  return browser.permissions.contains({ origins: hostPatterns(site) });
}

/** Call it directly from a click, before any `await`. */
export function requestAccess(...sites: SiteRules[]): Promise<boolean> {
  return browser.permissions.request({ origins: sites.flatMap(hostPatterns) });
}
