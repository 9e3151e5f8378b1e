/** The host permissions that a site needs. */
import { isHttpRule } from './rules/match.ts';
import type { Site } from './store.ts';

/** Firefox can't match a port, so the extension's side checks the whole origin. */
export function pagePattern(origin: string): string {
  const { protocol, hostname } = new URL(origin);
  return `${protocol}//${hostname}/*`;
}

/**
 * A browser shows an extension a cookie only if it has the cookie's own scheme and domain. Without both
 * schemes and each parent domain, a change of login could go unseen.
 */
export function hostPatterns({ origin, rules, frames = [] }: Site): string[] {
  const hosts = [origin, ...frames, ...rules.filter(isHttpRule).map(({ url }) => url)].flatMap((url) => {
    const { hostname } = new URL(url);
    const labels = /^[\d.]+$/.test(hostname) ? [hostname] : hostname.split('.');
    return [hostname, ...labels.slice(1, -1).map((_, index) => labels.slice(index + 1).join('.'))];
  });
  return [...new Set(hosts)].map((host) => `*://${host}/*`);
}

/** Whether one host is the other or below it, or they are siblings. Cookies are shared no further than that. */
export function isSameSite(a: string, b: string): boolean {
  const [first, second] = [a, b].map((url) => hostPatterns({ origin: url, rules: [] }).slice(0, 2));
  return !!first?.some((pattern) => second?.includes(pattern));
}
