import { type Remote, wrap } from 'comlink';
import { Deadline } from '../../transports/http/deadline.ts';
import { readReply } from '../../transports/http/outcome.ts';
import type { Owner } from '../../worker/owner.ts';
import { hash } from '../hash.ts';
import { COOKIE_CHANNEL, mark } from '../marks.ts';
import { read } from '../rules/match.ts';
import type { HttpRule } from '../rules/schema.ts';
import { isCredentialName, isLoginName, pickHeaders } from '../rules/secrets.ts';
import type { Services } from '../services.ts';
import { UNREACHABLE } from './probes.ts';

const DEADLINE_MS = 10_000;
const STAMP_DEADLINE_MS = 3000;
const MAX_REMEMBERED = 200;

export interface Credentials {
  headers: Record<string, string>;
  cookies: boolean;
  cookieStamp: string;
}

export interface Identity {
  user: string;
  session?: string;
}

/** Equal for two requests of one login. A CSRF token is no part of it. */
export function loginKey({ headers, cookieStamp }: Credentials): Promise<string> {
  return hash(cookieStamp, Object.entries(pickHeaders(Object.entries(headers), isLoginName)).sort());
}

let remote: Remote<Pick<Services, 'cookieStamp'>> | undefined;

/** One for the worker's life. Comlink releases a proxy that is collected, and the host would stop answering. */
function host(): Pick<Services, 'cookieStamp'> {
  remote ??= wrap(new BroadcastChannel(COOKIE_CHANNEL));
  return remote;
}

/** Knows whose each login is. It stores hashes, so it holds no credential. */
export class Identities {
  readonly #owner: Owner;
  readonly #known: Promise<Map<string, Identity>>;

  constructor(owner: Owner) {
    this.#owner = owner;
    this.#known = owner.database
      .get<Map<string, Identity>>('meta', 'logins')
      .then((stored) => stored ?? new Map());
  }

  /** The worker has no `cookies` API, so it asks the host. A TypeError makes the transport try again. */
  async cookieStamp(rule: HttpRule, cookies: boolean): Promise<string> {
    if (!cookies) return '';
    const deadline = new Deadline(this.#owner.signal, STAMP_DEADLINE_MS);
    return deadline
      .race(() => host().cookieStamp(rule.url, rule.loginCookies))
      .catch(() => Promise.reject(new TypeError('The extension could not see who is signed in.')))
      .finally(deadline.end);
  }

  async recall(key: string): Promise<Identity | undefined> {
    return (await this.#known).get(key);
  }

  /** Runs the rule's identity check. Gives nothing if nobody is signed in, and a TypeError if it can't tell. */
  async ask(rule: HttpRule, credentials: Credentials): Promise<Identity | undefined> {
    const { url, identity } = rule;
    if (!identity) return undefined;
    const address = new URL(identity.url, url);
    address.hash = mark(this.#owner.account, 'request');
    const deadline = new Deadline(this.#owner.signal, DEADLINE_MS);
    const reply = await fetch(address, {
      headers: pickHeaders(Object.entries(credentials.headers), isCredentialName),
      credentials: credentials.cookies ? 'include' : 'omit',
      cache: 'no-store',
      redirect: 'manual',
      signal: deadline.signal,
    })
      .then(readReply)
      .catch(() => undefined)
      .finally(deadline.end);
    if (!reply || reply.status >= 500 || reply.status === 429) throw new TypeError(UNREACHABLE.message);
    const fields = { body: reply.json ?? reply.text };
    const user = reply.status === 200 ? read(fields, identity.user) : undefined;
    if (!user) return undefined;

    const session = read(fields, identity.session);
    const found = { user: await hash(user), session: session && (await hash(session)) };
    // If the cookies changed meanwhile, the answer may be about another login than this key's.
    if ((await this.cookieStamp(rule, credentials.cookies)) !== credentials.cookieStamp) return found;
    const [known, key] = await Promise.all([this.#known, loginKey(credentials)]);
    known.set(key, found);
    for (const oldest of [...known.keys()].slice(0, -MAX_REMEMBERED)) known.delete(oldest);
    await this.#owner.database.commit([['meta', 'logins', known]]);
    return found;
  }
}
