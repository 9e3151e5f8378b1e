import type { Client } from '../../client/index.ts';
import type { Failure } from '../../protocol/errors.ts';
import type { Attempt } from '../../protocol/wire.ts';
import { Deadline } from '../../transports/http/deadline.ts';
import type { HttpOutcome } from '../../transports/http/outcome.ts';
import { toBase64 } from '../base64.ts';
import { type Answer, MAX_BODY_BYTES, type Reply, type Tokens } from '../messages.ts';
import { type Captured, captured } from '../payload.ts';
import { peek } from '../read-reply.ts';
import { isPage, looksGood, shapeOf } from '../rules/reply.ts';
import type { HttpRule } from '../rules/schema.ts';
import type { Site } from '../store.ts';
import type { Calls, Send } from './calls.ts';
import { visibleResponse } from './cors.ts';
import { openRequest, ruleOf, tokensOf } from './intake.ts';
import { type Judgement, judge } from './judge.ts';
import type { Landings } from './landings.ts';
import type { Logins } from './logins.ts';
import type { Network } from './network.ts';
import type { People } from './people.ts';
import { bodyWithTokens, isCsrfLocator, withTokens } from './tokens.ts';

/** A send this young is the act of whoever sits at the page, so nobody is asked who that is. */
const LIVE_MS = 1000;
/** An attempt that is recorded before its probe has answered waits this long for it, and is then taken back. */
const EARLY_PROBE_MS = 100;
/** Long enough for a body at the size limit on a slow line. */
const ATTEMPT_MS = 120_000;
/** A streamed reply is read to its end, since some servers drop their work when the client leaves. */
const STREAM_MS = 30 * 60_000;
/** An abort this soon after a press is the user's Stop. */
const STOP_MS = 500;

export const CHECKING: Failure = { code: 'checking', message: 'Looking for the server.' };
const NO_RULE: Failure = {
  code: 'no-rule',
  message: 'Its rule was removed. Restore the rule and retry, or copy the text.',
};
const NO_ACCESS: Failure = {
  code: 'no-access',
  message: 'tabpost has lost its access to this site. Allow it again.',
};
const NO_BODY: Failure = {
  code: 'no-body',
  message: 'The browser no longer has this request. Copy the text.',
};
const NO_REPLY: Failure = { code: 'no-reply', message: 'It left, and no answer came back.' };
const STOPPED: Failure = { code: 'stopped', message: 'It was stopped before the site answered.' };
const HIDDEN: Answer = { t: 'error', message: 'The server does not let this page read its answer.' };

/** How one attempt ended. */
export interface Result {
  outcome: HttpOutcome;
  reply?: Reply;
  /** A page has had the reply, or its error. */
  isHeard: boolean;
  /** The page made the request, and its user has seen it end as it would without the extension. */
  isOver?: boolean;
}

/** What an attempt needs. It holds for as long as `person` is signed in. */
interface Plan {
  rule: HttpRule;
  person: string;
  /** The credentials to put in place of the entry's own. */
  fresh: Tokens;
  isLive: boolean;
}

interface Exchange {
  reply?: Reply;
  headers?: Headers;
  /** Present if the host made the request. */
  answer?: Promise<Answer>;
  isHeard?: boolean;
  isStopped?: boolean;
}

interface Parts {
  site(): Site;
  change(change: (site: Site) => Site): void;
  client: Client;
  calls: Calls;
  people: People;
  logins: Logins;
  landings: Landings;
  network: Network;
  /** The text that a reply may show again. */
  textOf(payload: Captured): string;
  ended(send: Send, result: Result): void;
  wake(): void;
}

/** Carries out a site's attempts: through the page that made the call while that can, and otherwise itself. */
export class Courier {
  readonly #parts: Parts;
  /** By call. */
  readonly #earlyProbes = new Map<string, Promise<HttpOutcome | undefined>>();
  /** By key. */
  readonly #plans = new Map<string, Plan>();
  /** When each paced rule last had a delayed send. */
  readonly #pacedAt = new Map<string, number>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Probes for a call that is still being saved, so that the two waits overlap. */
  prepare(call: string, url: string, rule: HttpRule): void {
    if (rule.probe === false) return;
    const probed = this.#parts.network.check(url, Date.now());
    this.#earlyProbes.set(call, probed);
    void probed.then(() => setTimeout(() => this.#earlyProbes.delete(call), 2 * EARLY_PROBE_MS));
  }

  /** The outcome that holds the entry back, if any: is its rule still there, is the server up, who is signed in? */
  async check(attempt: Attempt, send: Send): Promise<HttpOutcome | undefined> {
    const { site, people, logins, network } = this.#parts;
    const { key, payload } = send;
    this.#plans.delete(key);
    const rule = ruleOf(site().rules, payload);
    if (!rule) return { status: 'rejected', error: NO_RULE };
    const early = this.#earlyProbes.get(payload.call);
    const down = rule.probe === false ? undefined : await (early ?? network.check(payload.url, send.at));
    this.#earlyProbes.delete(payload.call);
    const isYoung = !send.isDelayed && Date.now() - send.at < LIVE_MS;
    const isLive =
      !down && isYoung && send.holders.size === 1 && people.relation(people.authorOf(payload)) === 'same';
    let fresh = {};
    if (!isLive) {
      await people.look();
      if (!people.hasAccess(rule)) return { status: 'retry', error: NO_ACCESS, unsent: true };
      const objection = down ?? this.#pace(rule, send);
      if (objection) return objection;
      const own = await this.#open(send);
      if (!own) return { status: 'rejected', error: NO_BODY };
      const clearance = await logins.clear(attempt, rule, own.tokens);
      if (clearance.objection) return clearance.objection;
      fresh = clearance.fresh;
    }
    this.#plans.set(key, { rule, person: people.current, fresh, isLive });
    return undefined;
  }

  async send(attempt: Attempt, send: Send): Promise<HttpOutcome> {
    const { people, calls, network, wake } = this.#parts;
    const again = (): HttpOutcome => ({ status: 'retry', error: CHECKING, unsent: true });
    if (!this.#plans.has(send.key)) {
      // While an attempt is recorded, a crash leaves the entry in doubt, so that is no time for a slow probe.
      const early = this.#earlyProbes.get(send.payload.call)?.then(() => true);
      const timeout = new Promise((resolve) => setTimeout(resolve, EARLY_PROBE_MS));
      const objection =
        early && !(await Promise.race([early, timeout])) ? again() : await this.check(attempt, send);
      if (objection && 'error' in objection && objection.error === CHECKING) setTimeout(wake);
      if (objection) return objection;
    }
    const plan = this.#plans.get(send.key);
    this.#plans.delete(send.key);
    // Storing the attempt came after the check, and a disk can stall for any time.
    if (!plan?.isLive) await people.lookClosely();
    if (plan?.person !== people.current || !calls.entry(send.key) || (attempt.repeatWithinMs ?? 1) <= 0)
      return again();

    const worked = Promise.withResolvers<boolean>();
    const cookiesRead = people.during(worked.promise);
    try {
      const exchange =
        (await this.#throughPage(attempt, send, plan)) ?? (await this.#byItself(attempt, send, plan));
      if ('status' in exchange) return exchange;
      network.noteReply(send.payload.url, exchange.reply?.status);
      worked.resolve(!!exchange.reply && looksGood(exchange.reply));
      if (!plan.isLive) await cookiesRead;
      return await this.#conclude(attempt, send, plan, exchange);
    } finally {
      send.isOut = false;
      worked.resolve(false);
    }
  }

  /** After an outage a form's page stays where it is, since its user may be typing there again. */
  async #throughPage(attempt: Attempt, send: Send, { rule, fresh }: Plan): Promise<Exchange | undefined> {
    const { calls, landings } = this.#parts;
    const { form, dedupWindowMs } = send.payload;
    const headers = idHeader(attempt, rule);
    // From a page, a header of ours would need the other origin's leave.
    const isBarred =
      Object.keys(headers).length > 0 && (form || !rule.url.startsWith(`${send.source?.origin}/`));
    // Only a reply that the host has can be shared by several calls.
    if (send.holders.size !== 1 || Object.keys(fresh).length > 0 || isBarred || (form && send.isDelayed))
      return undefined;
    const flight = await calls.go(send, { headers, isPatient: dedupWindowMs > 0 });
    if (!flight) return undefined;
    const { page, timing, ended } = flight;
    send.isOut = !send.isDelayed && dedupWindowMs === 0;
    if (form) {
      const reply = await landings.expect(page, !!form.hasTarget, timing.at, timing.at);
      return { reply, isHeard: !!reply };
    }
    const ending = await ended;
    const isStopped =
      ending?.isAborted && ending.gestureAt > timing.at && ending.at - ending.gestureAt < STOP_MS;
    return { reply: ending?.reply, isHeard: !!ending && !ending.isHeld, isStopped };
  }

  /** Gives an outcome if the request never left. */
  async #byItself(
    attempt: Attempt,
    send: Send,
    { rule, fresh, person }: Plan,
  ): Promise<Exchange | HttpOutcome> {
    const { network, people } = this.#parts;
    const { payload } = send;
    const own = await this.#open(send);
    if (!own) return { status: 'rejected', error: NO_BODY };
    const [url, headers] = withTokens(
      { ...payload, headers: { ...payload.headers, ...idHeader(attempt, rule) } },
      fresh,
    );
    const mark = await network.disguise(payload).catch(() => undefined);
    const objection = mark && (await network.preflight(payload));
    if (objection) return objection;
    const body = await bodyWithTokens(own.body, payload.headers['content-type'], own.tokens, fresh);
    if (!mark || person !== people.current) return { status: 'retry', error: CHECKING, unsent: true };
    url.hash = mark;

    const lifetime = AbortSignal.timeout(STREAM_MS);
    const [controller, deadline] = [new AbortController(), new Deadline(lifetime, ATTEMPT_MS)];
    const signal = AbortSignal.any([lifetime, controller.signal]);
    try {
      const init: RequestInit = { method: payload.method, headers, body, signal };
      const response = await deadline.race(() =>
        network.fetch(url, { ...init, credentials: payload.cookies ? 'include' : 'omit' }),
      );
      const reply = await deadline.race(() => peek(response));
      const answer = response.bytes().then(
        (bytes): Answer => {
          const visible = bytes.length <= MAX_BODY_BYTES && visibleResponse(response, bytes, payload);
          return visible ? { t: 'response', response: visible } : HIDDEN;
        },
        (): Answer => ({ t: 'error', message: 'The answer broke off.' }),
      );
      return { reply, headers: response.headers, answer };
    } catch {
      controller.abort();
      return {};
    } finally {
      deadline.end();
    }
  }

  async #conclude(attempt: Attempt, send: Send, plan: Plan, exchange: Exchange): Promise<HttpOutcome> {
    const { calls, logins, textOf, ended } = this.#parts;
    const { reply, headers, answer, isStopped } = exchange;
    const { payload } = send;
    const text = textOf(payload);
    const rule = reply && plan.isLive ? this.#learnReply(plan.rule, reply, text) : plan.rule;
    const locators = reply && reply.status >= 400 ? Object.keys((await this.#open(send))?.tokens ?? {}) : [];
    const has = { csrf: locators.some(isCsrfLocator), login: !locators.every(isCsrfLocator) };
    const judged: Judgement = reply
      ? judge(reply, { rule, text, has, headers, inDoubt: attempt.inDoubt })
      : { status: isStopped ? 'unknown' : 'retry', error: isStopped ? STOPPED : NO_REPLY };
    let outcome = judged.status === 'stale' ? logins.refuse(send.key, plan.fresh, judged.token) : judged;

    if (outcome.status === 'retry' && !outcome.unsent) {
      const waitMs = Math.max(outcome.waitMs ?? 0, (rule.repeatAfterSeconds ?? 0) * 1000);
      outcome =
        payload.dedupWindowMs > 0 ? { ...outcome, waitMs } : { status: 'unknown', error: outcome.error };
    }
    // The server's own answer is between the app and its user. A whole page in place of data is not its own.
    const isOwnAnswer =
      !!reply && reply.status < 500 && (!isPage(reply) || !!payload.form || rule.reply?.kind === 'page');
    const isOver =
      exchange.isHeard &&
      (plan.isLive || judged.status !== 'stale') &&
      (isStopped || isOwnAnswer) &&
      !attempt.inDoubt;
    if (isOver && outcome.status === 'retry')
      outcome = { status: outcome.unsent ? 'rejected' : 'unknown', error: outcome.error };
    if (outcome.status === 'sent' && send.isDelayed) this.#pacedAt.set(rule.name, Date.now());

    const isSettled = outcome.status !== 'retry' && !!reply;
    const isHeard = !!exchange.isHeard || (isSettled && !payload.form && send.holders.size > 0);
    send.wasAnswered = !!reply;
    if (isHeard && outcome.status !== 'sent' && (answer || send.holders.size === 0)) send.call = 'abandoned';
    ended(send, { outcome, reply, isHeard, isOver });
    // A call that joined while the page made the request is the app's own doing.
    const handOver = (given: Answer) =>
      outcome.status === 'sent' ? calls.finish(send, given, isHeard) : calls.reply(send, given);
    if (outcome.status === 'sent') send.isSent = true;
    if (isSettled && answer) void answer.then(handOver);
    else if (isSettled) handOver({ t: 'pass' });
    return outcome;
  }

  /** A rule that was written by hand learns its reply from the first send that its user saw work. */
  #learnReply(rule: HttpRule, reply: Reply, text: string): HttpRule {
    if (
      rule.reply ||
      !looksGood(reply) ||
      judge(reply, {
        rule: { ...rule, reply: shapeOf(reply, text) },
        text,
        has: { csrf: false, login: false },
      }).status !== 'sent'
    )
      return rule;
    const shape = shapeOf(reply, text);
    // Plain text or a page that doesn't show the message could as well be a notice of maintenance.
    if (
      shape.kind !== 'json' &&
      !shape.echoes &&
      !shape.saysYes &&
      !shape.redirects &&
      (shape.kind === 'page' || reply.status === 200)
    )
      return rule;
    const learned = { ...rule, reply: shape };
    this.#parts.change((site) => ({
      ...site,
      rules: site.rules.map((each) =>
        each.name === rule.name && each.kind !== 'socket' ? { ...each, reply: shape } : each,
      ),
    }));
    return learned;
  }

  async #open({ key, payload }: Send): Promise<{ body: string | Blob; tokens: Tokens } | undefined> {
    const body = payload.body ?? (await this.#parts.client.outbox.file(key, 0));
    if (body === undefined) return undefined;
    const given = typeof body === 'string' ? { text: body } : { base64: toBase64(await body.bytes()) };
    return { body, tokens: tokensOf((await openRequest({ ...payload, body: given })).fields) };
  }

  #pace({ name, minIntervalSeconds = 0 }: HttpRule, { isDelayed }: Send): HttpOutcome | undefined {
    const sinceMs = Date.now() - (this.#pacedAt.get(name) ?? -Infinity);
    const waitMs = minIntervalSeconds * 1000 - sinceMs;
    if (waitMs <= 0 || sinceMs < 0 || !isDelayed) return undefined;
    const message = `This site takes one message every ${minIntervalSeconds} seconds.`;
    return { status: 'retry', error: { code: 'paced', message }, waitMs, unsent: true };
  }
}

/** A server may remember a refusal under its key, so the user's retry needs another. */
function idHeader(
  { randomId, generation = 0, payload }: Attempt,
  { addIdHeader: name }: HttpRule,
): Record<string, string> {
  return name && !(name.toLowerCase() in captured(payload).headers)
    ? { [name]: `${randomId}-${generation}` }
    : {};
}
