import { expose } from 'comlink';
import { browser } from 'wxt/browser';
import { hash } from '../hash.ts';
import { hostPatterns } from '../hosts.ts';
import { AWAKE_CHANNEL } from '../marks.ts';
import { loginCookies } from '../rules/secrets.ts';
import type { Services } from '../services.ts';

/** Returns the service, and also offers it on a channel, which is faster than a message but wakes nothing. */
export function serveCookieStamps(): Services['cookieStamp'] {
  const allowed = new Set<string>();
  browser.permissions.onRemoved.addListener(() => allowed.clear());

  async function cookieStamp(url: string, names: string[] | undefined): Promise<string> {
    if (!allowed.has(url)) {
      const seesAll = await browser.permissions.contains({
        origins: hostPatterns({ origin: url, rules: [] }),
      });
      if (!seesAll) throw new Error(`tabpost has no access to ${new URL(url).host}.`);
      allowed.add(url);
    }
    const cookies = names?.length === 0 ? [] : await browser.cookies.getAll({ url });
    const login = names ? cookies.filter(({ name }) => names.includes(name)) : loginCookies(cookies);
    return login.length > 0 ? hash(login.map(({ name, value }) => `${name}=${value}`).sort()) : '';
  }

  expose({ cookieStamp }, new BroadcastChannel(AWAKE_CHANNEL));
  return cookieStamp;
}
