import { blobKey } from '../../storage/outbox-store.ts';
import type { HttpOutcome, HttpReply } from '../../transports/http/outcome.ts';
import type { HttpRequest } from '../../transports/http/request.ts';
import type { HttpAttempt } from '../../transports/http/transport.ts';
import type { Owner } from '../../worker/owner.ts';
import { mark } from '../marks.ts';
import { type Answered, type Captured, captured, type Route, type SiteCall } from '../payload.ts';
import { isHttpRule, matchUrl } from '../rules/match.ts';
import type { HttpRule } from '../rules/schema.ts';
import { getSite, onChange } from '../store.ts';
import { withFreshToken } from './body.ts';
import { visibleResponse } from './cors.ts';
import { judge, NO_RULE } from './judge.ts';
import { Logins } from './logins.ts';
import { Probes } from './probes.ts';

const COOKIES_CHANGED = { code: 'cookies-changed', message: 'Checking who is signed in.', temporary: true };

/**
 * Sends one site's entries. Before each attempt it asks: is the rule still there, is it time, is the server
 * up, and who is signed in?
 */
export class Replayer {
  readonly #owner: Owner;
  readonly #logins: Logins;
  readonly #probes = new Probes();
  #rules: Promise<HttpRule[]>;
  /** When each paced rule last had a send. It survives a restart in the database. */
  readonly #sentAt: Promise<Map<string, number>>;

  constructor(owner: Owner) {
    this.#owner = owner;
    this.#logins = new Logins(owner);
    const load = async () => (await getSite(owner.account))?.rules.filter(isHttpRule) ?? [];
    this.#rules = load();
    const stop = onChange('sites', () => {
      this.#rules = load();
      owner.wake();
    });
    owner.signal.addEventListener('abort', stop);
    this.#sentAt = owner.database
      .get<Map<string, number>>('meta', 'paced')
      .then((stored) => stored ?? new Map());
  }

  async answer(call: SiteCall): Promise<void> {
    if (call.t === 'resume') return this.#logins.resume();
    if (call.t === 'seen') return this.#logins.notice(call.sighting, await this.#rules);
    const rule = await this.#ruleFor(call.route);
    if (rule && !rule.minIntervalSeconds) this.#probes.prepare(call.route, rule, this.#owner.signal);
  }

  async check(key: string, signal: AbortSignal): Promise<HttpOutcome | undefined> {
    const entry = this.#owner.outbox.entries.get(key);
    if (!entry) return undefined;
    const payload = captured(entry.payload);
    const rule = await this.#ruleFor(payload);
    if (!rule) return { status: 'rejected', error: NO_RULE };
    return (
      (await this.#pace(rule)) ??
      (await this.#logins.checkPause(payload, rule)) ??
      (await this.#probes.check(entry, rule, signal)) ??
      // Last, so that the cookies have the least time to change before the request leaves.
      (await this.#logins.checkLogin(entry, rule))
    );
  }

  async request({ randomId, payload, generation }: HttpAttempt<Captured>): Promise<HttpRequest> {
    const { site, method, url, cookies } = payload;
    const stored = payload.body ?? (await this.#owner.database.get<Blob>('blobs', blobKey(randomId, 0)));
    if (stored === undefined) throw new Error('The browser no longer has the body of this request.');
    const headers = new Headers(payload.headers);
    const rule = await this.#ruleFor(payload);
    if (!rule) throw NO_RULE;
    const idHeader = rule.addIdHeader;
    // A server may remember a refusal under its key, so the user's retry needs another.
    if (idHeader && !headers.has(idHeader)) headers.set(idHeader, `${randomId}-${generation ?? 0}`);
    const body = await withFreshToken(stored, payload);
    // Storing the attempt came after the check, and a disk can stall for any time.
    const latest = this.#owner.outbox.entries.get(randomId)?.payload;
    if (!(await this.#logins.hasSameCookies(latest ? captured(latest) : payload, rule)))
      throw COOKIES_CHANGED;
    return {
      url: url + mark(site, 'request'),
      method,
      headers,
      body,
      credentials: cookies ? 'include' : 'omit',
    };
  }

  async outcome({ randomId: key, payload }: HttpAttempt<Captured>, reply: HttpReply, usual: HttpOutcome) {
    const rule = await this.#ruleFor(payload);
    const { outcome, refusal } = judge(reply, usual, payload, rule);
    const tell = (verdict: Answered['verdict']) => {
      const answered: Answered = { key, verdict, response: visibleResponse(reply, payload) };
      this.#owner.tabs.broadcast({ t: 'signal', data: answered as never });
    };
    if (refusal) {
      const canRenew = this.#logins.refuse(key, refusal === 'doubted');
      if (!canRenew) tell('paused');
    } else if (outcome.status === 'sent' || outcome.status === 'rejected') {
      this.#probes.answered(payload);
      tell(outcome.status);
    }
    if (outcome.status === 'sent' && rule?.minIntervalSeconds) {
      const sentAt = (await this.#sentAt).set(rule.name, Date.now());
      // If this fails, the owner is ending, and its own next write says so.
      this.#owner.database.commit([['meta', 'paced', sentAt]]).catch(() => undefined);
    }
    return outcome;
  }

  /** By the address as well, so that renaming a rule keeps its entries and narrowing it stops them. */
  async #ruleFor({ rule: name, method, url }: Route): Promise<HttpRule | undefined> {
    const address = new URL(url);
    const rules = (await this.#rules).filter((rule) => rule.method === method && matchUrl(rule.url, address));
    return rules.find((rule) => rule.name === name) ?? rules[0];
  }

  async #pace({ name, minIntervalSeconds }: HttpRule): Promise<HttpOutcome | undefined> {
    if (!minIntervalSeconds) return undefined;
    const sinceMs = Date.now() - ((await this.#sentAt).get(name) ?? -Infinity);
    const waitMs = minIntervalSeconds * 1000 - sinceMs;
    if (waitMs <= 0 || sinceMs < 0) return undefined;
    const message = `This site takes one message every ${minIntervalSeconds} seconds.`;
    return { status: 'retry', error: { code: 'paced', message }, waitMs, unsent: true };
  }
}
