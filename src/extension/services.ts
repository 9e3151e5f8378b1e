/** What only the background can do, and how the other parts ask for it. */
import { browser } from 'wxt/browser';
import type { Site } from './store.ts';

export interface Summary {
  /** Entries and unconfirmed frames, on all sites. */
  waiting: number;
  needsUser: boolean;
  delivered: number;
  proposals: number;
}

export interface Services {
  /** Resolves once the host is running. It is all that a content script may ask for. */
  wake(): Promise<void>;
  /** Stores the sites, and returns those of them that were stored before. */
  save(sites: Site[]): Promise<Site[]>;
  /** Brings scripts and header rules in line with the sites. `origin`'s open tabs get the scripts too. */
  sync(origin: string): Promise<void>;
  /** A hash of the login cookies that go to `url`, or empty without any. `names` overrides the guess. */
  cookieStamp(url: string, names: string[] | undefined): Promise<string>;
  show(summary: Summary): Promise<void>;
  notify(origin: string, title: string, message: string): Promise<void>;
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
  save: remote('save'),
  sync: remote('sync'),
  cookieStamp: remote('cookieStamp'),
  show: remote('show'),
  notify: remote('notify'),
};
