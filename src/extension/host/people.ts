import pLimit from 'p-limit';
import { randomId } from '../../protocol/names.ts';
import { fromBase64 } from '../base64.ts';
import { hash } from '../hash.ts';
import type { Captured } from '../payload.ts';
import { isHttpRule } from '../rules/match.ts';
import type { HttpRule } from '../rules/schema.ts';
import type { CookieQuery, Services } from '../services.ts';
import {
  FIRST_PERSON,
  getPeople,
  type Jar,
  type PeopleRecord,
  type Person,
  putPeople,
  type Site,
} from '../store.ts';
import { ruleOf } from './intake.ts';

const MAX_PERSONS = 1000;
/** How long a delayed send waits for another send's reply, which may set a cookie. */
const OWN_REPLY_MS = 2000;
/** The request that prompted an identity check already belongs to the sign-in that it finds. */
const PROMPTING_MS = 1000;

export type Identity = Pick<Person, 'user' | 'session'>;
export type Relation = 'same' | 'other' | 'unsure';

interface PeopleHost {
  site(): Site;
  cookies: Services['cookies'];
  /** The payloads of the site's entries. */
  waiting(): Captured[];
  changed(): void;
}

/**
 * Who is signed in on a site. Each text and entry names the person of its time, and a new person begins:
 *
 * - clearly, on a sign-in or sign-out, a changed login cookie or bearer token, or another user from `identity`.
 *   Earlier text is then hidden;
 * - perhaps, on a 401, a redirect or a new cookie while entries wait. Their text still shows, but they are not sent.
 *
 * Two persons are one again when `identity` names the same user, or when the user says so.
 */
export class People {
  readonly #host: PeopleHost;
  readonly #inTurn = pLimit(1);
  /** The site's own sends that are under way. */
  readonly #sending = new Set<Promise<unknown>>();
  #record: PeopleRecord;
  #stored = '';
  #comparedAt = 0;
  #isClosed = false;

  constructor(host: PeopleHost) {
    this.#host = host;
    this.#record = {
      origin: host.site().origin,
      current: FIRST_PERSON,
      since: 0,
      persons: { [FIRST_PERSON]: { circle: FIRST_PERSON } },
      jars: {},
      rotating: [],
      bearers: {},
      firstStamps: [],
    };
  }

  async load(): Promise<void> {
    const stored = await getPeople(this.#record.origin);
    if (stored) this.#record = stored;
    for (const payload of stored ? [] : this.#host.waiting()) {
      const rule = ruleOf(this.#host.site().rules, payload);
      const [present] = rule && payload.cookies ? await this.#host.cookies([queryFor(rule)]) : [];
      const stamp = present?.stamp ?? '';
      if (stamp === payload.login.cookieStamp) this.#record.firstStamps.push(stamp);
    }
    await this.look();
  }

  get current(): string {
    return this.#record.current;
  }

  get since(): number {
    return this.#record.since;
  }

  authorOf({ login: { person, awaitedUser, cookieStamp = '' } }: Captured): string {
    if (awaitedUser) return `user ${awaitedUser}`;
    return (
      person ?? (this.#record.firstStamps.includes(cookieStamp) ? FIRST_PERSON : `cookies ${cookieStamp}`)
    );
  }

  get(id: string): Person {
    return this.#record.persons[id] ?? { circle: id, user: /^user (.+)/.exec(id)?.[1] };
  }

  /** Whether `id`'s messages may go out now. */
  relation(id: string): Relation {
    const [{ user, claimedBy }, present] = [this.get(id), this.get(this.current)];
    if (id === this.current) return 'same';
    if (user && present.user) return user === present.user ? 'same' : 'other';
    return claimedBy ? this.relation(claimedBy) : 'unsure';
  }

  maySee(id: string): boolean {
    const relation = this.relation(id);
    return (
      relation === 'same' || (relation === 'unsure' && this.get(id).circle === this.get(this.current).circle)
    );
  }

  /** Whether the site's pages have cookies for this rule that say who is signed in. */
  hasLogin(rule: HttpRule): boolean {
    return Object.values(this.#record.jars[keyOf(queryFor(rule))] ?? {}).some(({ isLogin }) => isLogin);
  }

  hasAccess(rule: HttpRule): boolean {
    return keyOf(queryFor(rule)) in this.#record.jars;
  }

  /** The user says that these are theirs: to see, or also to send. */
  claim(ids: string[], toSend: boolean): void {
    const { circle } = this.get(this.current);
    for (const id of ids.filter((each) => this.relation(each) === 'unsure')) {
      const claimedBy = toSend ? this.current : undefined;
      this.#record.persons[id] = { ...this.get(id), ...(toSend ? { claimedBy } : { circle }) };
    }
    this.#save();
  }

  signIn(): void {
    this.#begin(true);
    this.#save();
  }

  hint(): void {
    this.#begin(false);
    this.#save();
  }

  /** Call with the `Authorization` header of each send. */
  async noteBearer({ name }: HttpRule, authorization = ''): Promise<void> {
    const token = /^Bearer (.+)/i.exec(authorization)?.[1];
    const [before, now] = [this.#record.bearers[name], token ? await hash(subjectOf(token)) : ''];
    if (before === now) return;
    if (before !== undefined) this.#begin(before !== '');
    this.#record.bearers[name] = now;
    this.#save();
  }

  /** Takes the answer to an identity check that began at `askedAt`. */
  identify(found: Identity, askedAt: number): void {
    const { user, session } = this.get(this.current);
    if (user && (user !== found.user || session !== found.session)) this.#begin(true, askedAt - PROMPTING_MS);
    this.#record.persons[this.current] = { ...this.get(this.current), ...found };
    this.#save();
  }

  /**
   * Compares the cookies with those last seen, unless that was done after `since`, or a send is under way whose
   * reply may be what changed them.
   */
  async look(since = Infinity): Promise<void> {
    const isOwn = this.#sending.size > 0;
    await this.#inTurn(() => (isOwn || this.#comparedAt > since ? undefined : this.#compare(false)));
  }

  /** As `look`, but it always compares. */
  async lookClosely(): Promise<void> {
    if (this.#sending.size > 0)
      await Promise.race([
        Promise.all(this.#sending),
        new Promise((resolve) => setTimeout(resolve, OWN_REPLY_MS)),
      ]);
    await this.#inTurn(() => this.#compare(false));
  }

  /** A send that works signs nobody in or out, so the cookies that its reply sets are the same person's. */
  async during(works: Promise<boolean>): Promise<void> {
    const person = this.current;
    const done = works
      .then((isOwn) => this.#inTurn(() => this.#compare(isOwn && person === this.current)))
      .catch(reportError);
    this.#sending.add(done);
    await done;
    this.#sending.delete(done);
  }

  close(): void {
    this.#isClosed = true;
  }

  async #compare(isOwn: boolean): Promise<void> {
    const { origin, rules } = this.#host.site();
    const http = rules.filter(isHttpRule);
    const page = {
      url: `${origin}/`,
      names: http.find(({ url }) => url.startsWith(`${origin}/`))?.loginCookies,
    };
    const queries = new Map([page, ...http.map(queryFor)].map((query) => [keyOf(query), query]));
    this.#comparedAt = Date.now();
    const answers = await this.#host.cookies([...queries.values()]);
    const { jars: before, rotating } = this.#record;
    const jars: Record<string, Jar> = {};
    const changes = [...queries.keys()].flatMap((key, index) => {
      const [was, is] = [before[key], answers[index]?.jar];
      if (is) jars[key] = is;
      if (!was || !is) return [];
      const names = Object.keys({ ...was, ...is }).filter((name) => was[name]?.hash !== is[name]?.hash);
      return names.map((name) => ({ name, was: was[name], is: is[name] }));
    });
    const telling = changes.filter(({ name, is }) => !is || !rotating.includes(name));
    if (isOwn) rotating.push(...new Set(telling.filter(({ was, is }) => was && is).map(({ name }) => name)));
    else if (telling.length > 0)
      this.#begin(
        telling.some(({ was }) => was?.isLogin),
        Date.now(),
        true,
      );
    this.#record.jars = jars;
    this.#save();
  }

  /** A mere hint matters only to waiting entries. One whose author is known has a better check, unless it `isEvident`. */
  #begin(isClear: boolean, at = Date.now(), isEvident = false): void {
    const record = this.#record;
    const { circle, user } = this.get(record.current);
    const isAwaited = this.#host
      .waiting()
      .some((payload) => this.relation(this.authorOf(payload)) === 'same');
    if (!isClear && (!isAwaited || (user && !isEvident))) return;
    record.current = randomId();
    record.persons[record.current] = { circle: isClear ? record.current : circle };
    if (isClear) record.since = at;
    for (const oldest of Object.keys(record.persons).slice(0, -MAX_PERSONS)) delete record.persons[oldest];
  }

  #save(): void {
    const json = JSON.stringify(this.#record);
    if (json === this.#stored || this.#isClosed) return;
    this.#stored = json;
    putPeople(this.#record).catch(reportError);
    this.#host.changed();
  }
}

const queryFor = ({ url, loginCookies }: HttpRule): CookieQuery => ({ url, names: loginCookies });
const keyOf = ({ url, names }: CookieQuery) => `${url} ${names ?? ''}`;

/** A JSON Web Token is renewed often, and says whose it is. */
function subjectOf(token: string): string {
  try {
    const claims = fromBase64(token.split('.')[1]?.replaceAll('-', '+').replaceAll('_', '/') ?? '');
    return JSON.parse(new TextDecoder().decode(claims)).sub ?? token;
  } catch {
    return token;
  }
}
