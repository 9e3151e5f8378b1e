import type { Browser } from 'wxt/browser';
import { isSameSite, pagePattern } from '../hosts.ts';
import type { ToRelay } from '../messages.ts';
import type { Site } from '../store.ts';

type Sender = Browser.runtime.MessageSender;

/** The browser's word on who is connecting. */
export interface Place {
  /** The origin of the tab. A frame belongs to the site that it is shown in. */
  site: string;
  origin: string;
  /** Without its query. */
  url: string;
  tabId: number;
  frameId: number;
}

/** A document with a relay in it. */
export interface Page extends Place {
  post(message: ToRelay): void;
}

/** A private window and a Firefox container each have other cookies than the host would send. */
export function placeOf({ tab, origin, url, frameId = 0 }: Sender = {}): Place | undefined {
  const { cookieStoreId = 'firefox-default' } = (tab ?? {}) as { cookieStoreId?: string };
  const site = frameId === 0 ? origin : URL.parse(tab?.url ?? '')?.origin;
  if (tab?.id === undefined || tab.incognito || cookieStoreId !== 'firefox-default') return undefined;
  if (!site || !origin?.startsWith('http')) return undefined;
  return { site, origin, url: origin + (URL.parse(url ?? '')?.pathname ?? ''), tabId: tab.id, frameId };
}

/** Whether the user's "Protect this site" covers a frame of this origin. */
export function covers({ origin, frames = [] }: Site, frame: string): boolean {
  return pagePattern(frame) === pagePattern(origin) || frames.includes(frame);
}

/** The browser holds most cookies back from such a request, and would not from the extension's. */
export function isThirdParty({ site, origin }: Place, url: string): boolean {
  return !isSameSite(site, origin) || !isSameSite(site, url);
}

export function isExtensionPage({ url }: Sender = {}): boolean {
  return url?.startsWith(new URL('/', location.href).href) ?? false;
}
