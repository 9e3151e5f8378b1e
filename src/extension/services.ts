/** What only the background can do, and how the other parts ask for it. */
import { browser } from 'wxt/browser';
import type { Jar, SiteChange } from './store.ts';

/** Where the offscreen document asks the background for cookies, while that is awake. */
export const AWAKE_CHANNEL = 'tabpost-cookies-awake';

export interface Summary {
  /** Entries, and other sends that may not have arrived. */
  waiting: number;
  needsUser: boolean;
  delivered: number;
  proposals: number;
}

/** `names` overrides the guess of which cookies say who is signed in. */
export interface CookieQuery {
  url: string;
  names?: string[];
}

/** `stamp` is a hash of them all, or empty without any. */
export interface LoginCookies {
  jar: Jar;
  stamp: string;
}

/** The host's requests that end in `mark` are made on behalf of a page of `from`, to the origin `to`. */
export interface Disguise {
  mark: string;
  from: string;
  to: string;
  referrer: string;
  method: string;
}

export interface Services {
  /** Resolves once the host is running. It is all that a content script may ask for. */
  wake(): Promise<void>;
  /** Each change takes effect once the browser has granted its hosts, which may be at once. */
  propose(changes: SiteChange[]): Promise<void>;
  /** The browser's prompt has ended: what it didn't allow is dropped. */
  settle(): Promise<void>;
  /** Switches a site off, and gives back the hosts that no other site needs. */
  remove(origin: string): Promise<void>;
  /** Gives nothing for an address that the browser has not granted. */
  cookies(queries: CookieQuery[]): Promise<(LoginCookies | null)[]>;
  disguise(disguises: Disguise[]): Promise<void>;
  show(summary: Summary): Promise<void>;
  /** Without words, it takes the site's notification away. */
  notify(origin: string, words?: { title: string; message: string }): Promise<void>;
}

export interface ServiceCall {
  service: keyof Services;
  args: unknown[];
}

function remote<Name extends keyof Services>(service: Name): Services[Name] {
  const call = async (...args: unknown[]) => {
    const reply = await browser.runtime.sendMessage({ service, args } satisfies ServiceCall);
    if (!reply || reply.error) throw new Error(reply?.error ?? 'The background did not answer.');
    return reply.value;
  };
  return call;
}

export const background: Services = {
  wake: remote('wake'),
  propose: remote('propose'),
  settle: remote('settle'),
  remove: remote('remove'),
  cookies: remote('cookies'),
  disguise: remote('disguise'),
  show: remote('show'),
  notify: remote('notify'),
};
