import type { Client, OutboxEntry } from '../../client/index.ts';
import type { Failure } from '../../protocol/errors.ts';
import type { Attempt } from '../../protocol/wire.ts';
import type { HttpOutcome } from '../../transports/http/outcome.ts';
import { hash } from '../hash.ts';
import type { Tokens } from '../messages.ts';
import { type Captured, captured } from '../payload.ts';
import { isHttpRule, parseBody, read } from '../rules/match.ts';
import type { HttpRule } from '../rules/schema.ts';
import type { Site } from '../store.ts';
import { type Network, UNREACHABLE } from './network.ts';
import type { Identity, People } from './people.ts';
import { isCsrfLocator, SeenTokens, withTokens } from './tokens.ts';

const IDENTITY_DEADLINE_MS = 10_000;
/** A site whose token changes with every page would otherwise be tried for ever. */
const MAX_REFUSALS = 3;
/** In place of a version: it was parked only because an earlier entry was, which may have gone on since. */
const BEHIND = 'behind';

export const SIGNED_OUT: Failure = {
  code: 'signed-out',
  message: 'The site wants a fresh sign-in. Open the page where you wrote this, and sign in if it asks.',
};
export const LOGIN_CHANGED: Failure = {
  code: 'login-changed',
  message: 'Your sign-in may have changed since you wrote this. Retry sends it as whoever is signed in now.',
};
const SOMEONE_ELSE: Failure = {
  code: 'other-login',
  message: 'Someone else is signed in. It goes out when its author signs in again.',
};
const NEW_SESSION: Failure = {
  code: 'new-session',
  message: 'You have signed in again since, so the server would not know a repeat.',
};
const REFUSED: Failure = {
  code: 'refused',
  message: 'The site keeps refusing it. Put it back, and send it from the page.',
};
const OVERTAKING: Failure = { code: 'overtaking', message: 'An earlier message goes first.' };
const PARKING_CODES = [SIGNED_OUT, LOGIN_CHANGED, SOMEONE_ELSE, OVERTAKING].map(({ code }) => code);

/** It has stepped out of its lane, so that nothing is stuck behind it, until the sign-in changes. */
export const isParked = ({ state, error }: OutboxEntry): boolean =>
  state === 'failed' && PARKING_CODES.includes(error?.code ?? '');

export const isUnderWay = ({ state }: OutboxEntry): boolean => state === 'sending' || state === 'pending';

/** Either the credentials to put in place of the entry's own, or why it can't go. */
export type Clearance = { fresh: Tokens; objection?: undefined } | { objection: HttpOutcome };

interface Parts {
  site(): Site;
  client: Client;
  people: People;
  network: Network;
}

/** Keeps each delayed entry to its author, and its credentials fresh. */
export class Logins {
  readonly #parts: Parts;
  readonly #seen = new SeenTokens();
  /** By key: the credentials that were last refused, and how often that has happened. */
  readonly #refusals = new Map<string, { credentials: string; count: number }>();
  /** By key: the `#version` that a parked entry was last tried at. */
  readonly #triedAt = new Map<string, string>();
  /** Counts new tokens and the user's answers. */
  #changes = 0;
  #asking: Promise<unknown> | undefined;
  #isAskedAgain = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Pages report their credentials only while these are of use. */
  get wantsTokens(): boolean {
    const { client, people } = this.#parts;
    const isWaiting = client.outbox.entries.some(({ error }) => error);
    return isWaiting || (!!this.#identityRule && !people.get(people.current).user);
  }

  get isAsking(): boolean {
    return this.#asking !== undefined;
  }

  /** Returns whether they are news. */
  noteTokens(origin: string, tokens: Tokens): boolean {
    const isNews = this.#seen.note(origin, tokens, this.#parts.people.since);
    if (isNews) this.#changes += 1;
    return isNews;
  }

  /** An outage hides who is signed in, so this is asked as soon as the answer may have changed. */
  async identify(): Promise<void> {
    const rule = this.#identityRule;
    this.#isAskedAgain = !!this.#asking;
    if (!rule || this.#asking) return;
    const { site, people } = this.#parts;
    const tokens = this.#seen.latest(rule.url, people.since);
    const cookies = rule.url.startsWith(`${site().origin}/`) || people.hasLogin(rule);
    this.#asking = this.#ask(rule, { site: site().origin, cookies }, tokens).catch(() => undefined);
    await this.#asking;
    this.#asking = undefined;
    if (this.#isAskedAgain) await this.identify();
  }

  /** `own` are the credentials that the entry was written with. */
  async clear(attempt: Attempt, rule: HttpRule, own: Tokens): Promise<Clearance> {
    const { people, client } = this.#parts;
    const { randomId: key, lane } = attempt;
    const payload = captured(attempt.payload);
    const park = (error: Failure) => ({ objection: { status: 'rejected', error } as const });
    await people.lookClosely();
    const changes = this.#changes;
    this.#triedAt.set(key, this.#version());

    const { entries } = client.outbox;
    const { shownAt = 0 } = entries.find((entry) => entry.key === key) ?? {};
    const earlier = entries.filter((entry) => entry.lane === lane && entry.shownAt < shownAt);
    const ahead = earlier.find(isParked);
    if (ahead?.error) {
      this.#triedAt.set(key, BEHIND);
      return park(ahead.error);
    }
    // A parked entry comes back at its lane's tail, and so behind any that was being tried again just then.
    if (attempt.generation && earlier.some(isUnderWay)) {
      this.#triedAt.delete(key);
      return park(OVERTAKING);
    }

    const author = people.authorOf(payload);
    const { user, session, circle } = people.get(author);
    const canAsk = !!rule.identity && !!user;
    if (!canAsk && people.relation(author) !== 'same') return park(LOGIN_CHANGED);

    const refusal = this.#refusals.get(key);
    const isNewLogin = author !== people.current && circle !== people.get(people.current).circle;
    const seen =
      refusal || author !== people.current ? this.#seen.latest(payload.url, people.since, own) : {};
    // A token that says who is asking is replaced only once the user is known to be the same.
    const mayRenew = (locator: string) => isCsrfLocator(locator) || canAsk || author !== people.current;
    const fresh = Object.fromEntries(
      Object.entries(seen).filter(
        ([locator, value]) => locator in own && own[locator] !== value && mayRenew(locator),
      ),
    );
    // Some servers end the new session when they are shown the old one's token.
    const isStale =
      isNewLogin && Object.keys(own).some((locator) => isCsrfLocator(locator) && !(locator in seen));

    if (rule.identity) {
      const tokens = { ...own, ...fresh };
      const isOwnLogin =
        isNewLogin && Object.keys(own).some((locator) => !isCsrfLocator(locator) && !(locator in seen));
      // The answer would be about the old sign-in.
      if (isOwnLogin) return park(SIGNED_OUT);
      const present = await this.#ask(rule, payload, tokens).catch(() => null);
      // The answer counts as tried. Tokens that came while it travelled don't.
      this.#triedAt.set(key, this.#version(changes));
      if (present === null) return { objection: UNREACHABLE };
      if (user && !present) return park(SIGNED_OUT);
      if (user && present?.user !== user) return park(SOMEONE_ELSE);
      if (user && present?.session !== session && attempt.repeatWithinMs !== undefined)
        return park(NEW_SESSION);
    }
    return isStale || refusal?.credentials === this.#credentials(fresh) ? park(SIGNED_OUT) : { fresh };
  }

  /** The server has refused these credentials. Returns the entry's outcome. */
  refuse(key: string, fresh: Tokens, token: 'csrf' | 'login'): HttpOutcome {
    const count = (this.#refusals.get(key)?.count ?? 0) + 1;
    this.#refusals.set(key, { credentials: this.#credentials(fresh), count });
    if (token === 'login') this.#parts.people.hint();
    // Newer tokens may be at hand already.
    if (token === 'csrf' || this.#identityRule) this.#triedAt.delete(key);
    else this.#triedAt.set(key, this.#version());
    return { status: 'rejected', error: count > MAX_REFUSALS ? REFUSED : SIGNED_OUT };
  }

  /** The user wants these tried again, whatever came of it before. */
  forget(keys: string[]): void {
    // An entry that is about to be parked, for a reason from before this, gets another try too.
    this.#changes += 1;
    for (const key of keys)
      if (this.#refusals.has(key)) this.#refusals.set(key, { credentials: '', count: 0 });
  }

  /** Puts parked entries back in their lanes, in order, if anything has changed that they may be waiting for. */
  review(): void {
    const { outbox } = this.#parts.client;
    const keys = new Set(outbox.entries.map(({ key }) => key));
    for (const map of [this.#refusals, this.#triedAt])
      for (const key of map.keys()) if (!keys.has(key)) map.delete(key);
    // Those still under way are about to be parked too, and would otherwise end up ahead.
    const busy = new Set(outbox.entries.filter(isUnderWay).map(({ lane }) => lane));
    const parked = outbox.entries.filter((entry) => isParked(entry) && !busy.has(entry.lane));
    for (const lane of Map.groupBy(parked, (entry) => entry.lane).values()) {
      const young = lane.filter(
        ({ createdAt = 0, shownAt, maxAgeMs = Infinity }) =>
          Date.now() - Math.min(createdAt, shownAt) < maxAgeMs,
      );
      const mustWait = ({ key, shownAt }: OutboxEntry) =>
        this.#triedAt.get(key) === BEHIND
          ? lane.some((other) => other.shownAt < shownAt)
          : this.#triedAt.get(key) === this.#version();
      if (young.every(mustWait)) continue;
      for (const { key } of young.sort((a, b) => a.shownAt - b.shownAt)) {
        this.#triedAt.set(key, this.#version());
        outbox.retry(key);
      }
    }
  }

  #version(changes: number = this.#changes): string {
    const { people } = this.#parts;
    return `${people.current} ${people.get(people.current).user} ${changes}`;
  }

  get #identityRule(): HttpRule | undefined {
    return this.#parts
      .site()
      .rules.filter(isHttpRule)
      .find(({ identity }) => identity);
  }

  #credentials(fresh: Tokens): string {
    return JSON.stringify([this.#parts.people.current, fresh]);
  }

  /** Gives nothing if nobody is signed in, and throws if it can't tell. */
  async #ask(
    { url, identity, method }: HttpRule,
    { site, from, cookies }: Pick<Captured, 'site' | 'from' | 'cookies'>,
    tokens: Tokens,
  ): Promise<Identity | undefined> {
    const { people, network } = this.#parts;
    const [person, askedAt] = [people.current, Date.now()];
    const [address, headers] = withTokens(
      { url: new URL(identity?.url ?? '', url).href, headers: {} },
      tokens,
    );
    address.hash = await network.disguise({ site, from, url, method });
    const response = await network.fetch(address, {
      headers,
      credentials: cookies ? 'include' : 'omit',
      redirect: 'manual',
      signal: AbortSignal.timeout(IDENTITY_DEADLINE_MS),
    });
    const fields = { body: parseBody(await response.text()) };
    await people.lookClosely();
    if (response.status >= 500 || response.status === 429) throw new Error('The server is down.');
    if (person !== people.current) throw new Error('The sign-in changed while the question travelled.');
    const [user, session] = [identity?.user, identity?.session].map((locator) => read(fields, locator));
    if (response.status !== 200 || !user) return undefined;
    const found = { user: await hash(user), session: session && (await hash(session)) };
    people.identify(found, askedAt);
    return found;
  }
}
