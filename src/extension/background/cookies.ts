import { expose } from 'comlink';
import { browser } from 'wxt/browser';
import { hasAccess } from '../access.ts';
import { hash } from '../hash.ts';
import { loginCookies, looksLikeLogin } from '../rules/secrets.ts';
import { AWAKE_CHANNEL, type CookieQuery, type LoginCookies, type Services } from '../services.ts';

/** Returns the service, and also offers it on a channel, which is faster than a message but wakes nothing. */
export function serveCookies(): Services['cookies'] {
  const allowed = new Set<string>();
  browser.permissions.onRemoved.addListener(() => allowed.clear());

  async function read({ url, names }: CookieQuery): Promise<LoginCookies | null> {
    if (!allowed.has(url) && !(await hasAccess({ origin: url, rules: [] }))) return null;
    allowed.add(url);
    const all = await browser.cookies.getAll({ url });
    const login = names ? all.filter(({ name }) => names.includes(name)) : loginCookies(all);
    const pairs = login.map(({ name, value }) => `${name}=${value}`);
    const [stamp, ...hashes] = await Promise.all([
      hash(pairs.toSorted()),
      ...pairs.map((pair) => hash(pair)),
    ]);
    const jar = login.map((cookie, index) => [
      cookie.name,
      { hash: hashes[index], isLogin: !!names || looksLikeLogin(cookie) },
    ]);
    return { jar: Object.fromEntries(jar), stamp: login.length > 0 ? stamp : '' };
  }

  const cookies: Services['cookies'] = (queries) => Promise.all(queries.map(read));
  expose({ cookies }, new BroadcastChannel(AWAKE_CHANNEL));
  return cookies;
}
