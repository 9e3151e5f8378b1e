import type { Browser } from 'wxt/browser';

/**
 * The browser's word on who is connecting. A frame, a private window and a Firefox container each have
 * other cookies than the worker would send.
 */
export function trustedOrigin(sender: Browser.runtime.MessageSender | undefined): string | undefined {
  const tab = sender?.tab as (Browser.tabs.Tab & { cookieStoreId?: string }) | undefined;
  const isOrdinary = tab && !tab.incognito && (tab.cookieStoreId ?? 'firefox-default') === 'firefox-default';
  return isOrdinary && sender?.frameId === 0 ? sender.origin : undefined;
}
