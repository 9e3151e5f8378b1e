import type { Sighting } from '../messages.ts';
import { isSignInAddress, tokensIn } from '../rules/secrets.ts';
import type { PageLink } from './link.ts';

const REPEAT_MS = 1000;
/** Some apps sign in here, and others start a conversation. */
const MAY_SIGN_IN = /\/(sessions?|auth(enticate)?|switch([-_]?(user|account))?)\/?$/i;

/** Tells the host what the page's other requests say of the login. */
export class Sightings {
  readonly #link: PageLink;
  readonly #reported = new Map<string, { json: string; at: number }>();

  constructor(link: PageLink) {
    this.#link = link;
  }

  /** Credentials are reported while they are wanted: at once if they are new, else once a second. */
  note(method: string, url: URL, headers: HeadersInit | undefined): void {
    const { config } = this.#link;
    if (method !== 'GET' && isSignInAddress(url)) this.#link.post({ t: 'sign-in' });
    else if (method !== 'GET' && MAY_SIGN_IN.test(url.pathname)) this.#link.post({ t: 'hint' });
    const { origin } = url;
    if (!config?.wantsTokens || !config.requests.some((rule) => rule.url.startsWith(`${origin}/`))) return;
    // Reading an iterator would use it up before the browser sees it.
    if (headers && 'next' in headers) return;
    const tokens = { ...tokensIn('header', new Headers(headers)), ...tokensIn('query', url.searchParams) };
    const sighting: Sighting = { origin, tokens };
    const json = JSON.stringify(tokens);
    const last = this.#reported.get(origin);
    if (last?.json === json && performance.now() - last.at < REPEAT_MS) return;
    this.#reported.set(origin, { json, at: performance.now() });
    this.#link.post({ t: 'seen', sighting });
  }
}
