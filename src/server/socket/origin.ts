import type { ServerOptions, UpgradeRequest } from '../types.ts';

/**
 * Browsers attach cookies to any site's WebSocket, so only the server's own pages and listed origins may connect.
 * A request without `Origin` is not from a browser, and carries no credentials but its own.
 */
export function isOriginAllowed({ headers }: UpgradeRequest, origins: ServerOptions['origins']): boolean {
  const { origin, host } = headers;
  if (origin === undefined) return true;
  // A page cannot set this header on an upgrade, so it is the proxy's.
  const forwardedHost = String(headers['x-forwarded-host'] ?? '').split(',')[0];
  if (isSameHost(origin, host) || isSameHost(origin, forwardedHost)) return true;
  if (typeof origins === 'function') return origins(origin) === true;
  return isListed(origin, origins);
}

/**
 * The same for an HTTP request. Unlike an upgrade, it has the browser's own word on where it comes from, which holds
 * whatever a proxy does to `Host`, and whatever headers the app's CORS lets a page set.
 */
export function isSiteAllowed({ headers }: UpgradeRequest, origins: ServerOptions['origins']): boolean {
  const site = headers['sec-fetch-site'];
  if (site === undefined) return isOriginAllowed({ headers }, origins);
  return site === 'same-origin' || isOriginAllowed({ headers: { origin: headers.origin } }, origins);
}

export function isListed(origin: string, origins: string[] = []): boolean {
  return origins.some((listed) => listed.trim().replace(/\/$/, '').toLowerCase() === origin);
}

function isSameHost(origin: string, host: string | undefined): boolean {
  if (!host || !URL.canParse(origin)) return false;
  const page = new URL(origin);
  const server = `${page.protocol}//${host.trim()}`;
  return page.origin !== 'null' && URL.canParse(server) && new URL(server).origin === page.origin;
}
