import { isInDoubt } from '../../core/doubt.ts';
import type { Entry } from '../../core/entry.ts';
import type { Failure } from '../../protocol/errors.ts';
import type { HttpOutcome } from '../../transports/http/outcome.ts';
import type { Owner } from '../../worker/owner.ts';
import type { Sighting } from '../messages.ts';
import { type Captured, captured, type Login, OTHER_LOGIN } from '../payload.ts';
import type { HttpRule } from '../rules/schema.ts';
import { isLoginName } from '../rules/secrets.ts';
import { type Credentials, Identities, type Identity, loginKey } from './identities.ts';
import { SIGNED_OUT } from './judge.ts';
import { isJustCaptured } from './probes.ts';

/** A refusal may have been the server's own fault, so a pause is not for ever. */
const PAUSE_MS = 5 * 60_000;

const PAUSED: HttpOutcome = { status: 'retry', error: SIGNED_OUT, unsent: true };
const LOGIN_CHANGED: Failure = {
  code: 'login-changed',
  message:
    'Your sign-in has changed since you wrote this. If you send it now, it goes as whoever is signed in.',
};
const SOMEONE_ELSE: Failure = {
  code: OTHER_LOGIN,
  message: 'Someone else is signed in. It goes out when its author signs in again.',
};
const NEW_SESSION: Failure = {
  code: 'new-session',
  message: 'You have signed in again since, so the server would not know a repeat.',
};

/**
 * Keeps each entry to the login it was written under.
 *
 *     same credentials -> send
 *     changed -> identity check: same user -> send with the new ones; another -> wait for the author
 *             -> no way to tell -> ask the user
 */
export class Logins {
  readonly #owner: Owner;
  readonly #identities: Identities;
  /** The latest credentials that a page sent to each origin. They are only ever in memory. */
  readonly #seen = new Map<string, Pick<Sighting, 'headers' | 'csrf'> & { at: number }>();
  /** Logins whose identity check is running, or has found nobody. */
  readonly #asked = new Set<string>();
  #resumedAt = 0;

  constructor(owner: Owner) {
    this.#owner = owner;
    this.#identities = new Identities(owner);
  }

  async notice(sighting: Sighting, rules: HttpRule[]): Promise<void> {
    // A send has every credential that its page holds, so one that it lacks is gone.
    const last = sighting.isSend ? undefined : this.#seen.get(sighting.origin);
    const headers = { ...last?.headers, ...sighting.headers };
    this.#seen.set(sighting.origin, { headers, csrf: sighting.csrf ?? last?.csrf, at: Date.now() });
    for (const entry of this.#owner.outbox.entries.values()) {
      if (entry.error?.code === SIGNED_OUT.code) this.#owner.outbox.lanes.reconsider(entry, true);
    }
    this.#owner.turn();
    for (const rule of rules) {
      if (rule.identity && rule.url.startsWith(`${sighting.origin}/`)) await this.#learn(rule, sighting);
    }
  }

  resume(): void {
    this.#resumedAt = Date.now();
  }

  /** Pauses an entry whose credentials were refused. Returns whether newer ones are at hand. */
  refuse(key: string, doubted: boolean): boolean {
    const entry = this.#owner.outbox.entries.get(key);
    if (!entry) return false;
    this.#note(entry, { refusedAt: Date.now(), doubted: doubted || captured(entry.payload).login.doubted });
    return this.#renew(captured(entry.payload)) !== undefined;
  }

  /** A pause lasts until a page makes another request, or the credentials change. */
  async checkPause(payload: Captured, rule: HttpRule): Promise<HttpOutcome | undefined> {
    const { refusedAt, cookieStamp } = payload.login;
    if (refusedAt === undefined || Math.abs(Date.now() - refusedAt) > PAUSE_MS) return undefined;
    const seenAt = this.#seen.get(new URL(payload.url).origin)?.at ?? 0;
    if (Math.max(seenAt, this.#resumedAt) > refusedAt || this.#renew(payload)) return undefined;
    return (await this.#identities.cookieStamp(rule, payload.cookies)) === cookieStamp ? PAUSED : undefined;
  }

  async checkLogin(entry: Entry, rule: HttpRule): Promise<HttpOutcome | undefined> {
    const payload = captured(entry.payload);
    const { login, cookies } = payload;
    const wasRefused = login.refusedAt !== undefined;
    if (!wasRefused && isJustCaptured(payload)) return undefined;

    const renewed = (wasRefused && this.#renew(payload)) || payload;
    const current = { ...renewed, cookieStamp: await this.#identities.cookieStamp(rule, cookies) };
    const [was, is] = await Promise.all([loginKey({ ...payload, ...login }), loginKey(current)]);
    if (was !== is && login.offered !== is) {
      const objection = await this.#compareUsers(entry, rule, await this.#identities.recall(was), current);
      if (objection === SIGNED_OUT) return PAUSED;
      if (objection && objection !== SOMEONE_ELSE) this.#note(entry, { offered: is });
      if (objection) return { status: 'rejected', error: objection };
    }
    const bound: Login = { cookieStamp: current.cookieStamp, doubted: login.doubted };
    this.#owner.outbox.update(entry, { payload: { ...renewed, login: bound } });
    return undefined;
  }

  /** Whether the browser still holds the cookies that the entry was last checked against. */
  async hasSameCookies(payload: Captured, rule: HttpRule): Promise<boolean> {
    if (isJustCaptured(payload)) return true;
    return (await this.#identities.cookieStamp(rule, payload.cookies)) === payload.login.cookieStamp;
  }

  /** Why an entry can't go out under credentials that are not its own, if there is a reason. */
  async #compareUsers(
    entry: Entry,
    rule: HttpRule,
    author: Identity | undefined,
    current: Credentials,
  ): Promise<Failure | undefined> {
    const user = author?.user ?? captured(entry.payload).login.awaitedUser;
    if (!user || !rule.identity) return LOGIN_CHANGED;
    let present = await this.#identities.ask(rule, current);
    // Someone may have signed in while that request travelled.
    const cookieStamp = await this.#identities.cookieStamp(rule, current.cookies);
    if (cookieStamp !== current.cookieStamp)
      present = await this.#identities.ask(rule, { ...current, cookieStamp });
    if (!present) return SIGNED_OUT;
    if (present.user !== user) {
      this.#note(entry, { awaitedUser: user });
      return SOMEONE_ELSE;
    }
    return present.session !== author?.session && isInDoubt(entry) ? NEW_SESSION : undefined;
  }

  /** The payload with the latest credentials, if any differs. */
  #renew(payload: Captured): Captured | undefined {
    const seen = this.#seen.get(new URL(payload.url).origin);
    // One that was written before signing in would otherwise be refused for ever, and block its lane.
    const isAnonymous = !Object.keys(payload.headers).some(isLoginName);
    const fresh = Object.entries(seen?.headers ?? {}).filter(([name, value]) =>
      name in payload.headers ? payload.headers[name] !== value : isAnonymous && isLoginName(name),
    );
    const csrf = payload.csrf && { ...payload.csrf, current: seen?.csrf ?? payload.csrf.current };
    if (fresh.length === 0 && csrf?.current === payload.csrf?.current) return undefined;
    return { ...payload, headers: { ...payload.headers, ...Object.fromEntries(fresh) }, csrf };
  }

  /** An outage hides who is signed in, so each new login is asked about as soon as it is seen. */
  async #learn(rule: HttpRule, { headers, cookies }: Sighting): Promise<void> {
    const credentials = { headers, cookies, cookieStamp: await this.#identities.cookieStamp(rule, cookies) };
    const key = await loginKey(credentials);
    let present = await this.#identities.recall(key);
    if (!present && !this.#asked.has(key)) {
      this.#asked.add(key);
      present = await this.#identities.ask(rule, credentials).catch(() => void this.#asked.delete(key));
    }
    if (present) this.#welcomeBack(present.user);
  }

  #welcomeBack(user: string): void {
    const { outbox } = this.#owner;
    const awaiting = [...outbox.entries.values()].filter(
      ({ payload }) => captured(payload).login.awaitedUser === user,
    );
    for (const entry of awaiting.sort((a, b) => a.order - b.order)) {
      this.#note(entry, { awaitedUser: undefined });
      const isYoung = Date.now() - entry.shownAt <= (entry.maxAgeMs ?? 0);
      if (entry.state === 'failed' && isYoung) outbox.retry(entry, Date.now());
    }
    this.#owner.turn();
  }

  #note(entry: Entry, fields: Partial<Login>): void {
    const payload = captured(entry.payload);
    this.#owner.outbox.update(entry, { payload: { ...payload, login: { ...payload.login, ...fields } } });
  }
}
