/**
 * `fetch` can't set `Origin` and the like, so declarativeNetRequest does. The worker picks the headers by a
 * fragment on the URL, which never leaves the browser.
 */
export type Purpose = 'request' | `preflight-${string}`;

export function mark(site: string, purpose: Purpose): string {
  return `#tabpost=${encodeURIComponent(site)};${purpose}`;
}

/** Where the worker asks the host for cookie stamps. */
export const COOKIE_CHANNEL = 'tabpost-cookies';
/** Where the offscreen document asks the background for them, while that is awake. */
export const AWAKE_CHANNEL = 'tabpost-cookies-awake';
