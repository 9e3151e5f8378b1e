import type { Client } from '../../client/index.ts';
import { type FromPage, type FromRelay, PRESS_MS, type Reply, type Tokens } from '../messages.ts';
import type { Captured } from '../payload.ts';
import { isLearned } from '../rules/learn.ts';
import type { Site } from '../store.ts';
import type { Calls } from './calls.ts';
import type { Courier } from './courier.ts';
import { findRule, type Intake, type Opened, openRequest, toIntake, tokensOf } from './intake.ts';
import type { Landings } from './landings.ts';
import { isUnderWay, type Logins } from './logins.ts';
import { parsePageMessage, type Timing } from './page-messages.ts';
import type { Pages } from './pages.ts';
import type { People } from './people.ts';
import { covers, isThirdParty, type Page } from './sender.ts';
import { Sockets } from './sockets.ts';
import type { Texts } from './texts.ts';
import { TypedSends } from './typed-sends.ts';

/** Past these, a site's pages send for themselves. */
const MAX_ENTRIES = 5000;
const MAX_FILE_BYTES = 512 * 1024 * 1024;
const MAX_EMBEDS = 5;
const SAMPLE_MS = 120_000;
/** A request this soon after a press shares that press's look at the cookies. */
const SAME_ACT_MS = 100;

type Offer = FromPage & { t: 'send' | 'sample' };

interface Parts {
  site(): Site;
  change(change: (site: Site) => Site): void;
  changed(): void;
  wake(): void;
  client: Client;
  texts: Texts;
  people: People;
  logins: Logins;
  calls: Calls;
  landings: Landings;
  courier: Courier;
  pages: Pages;
}

/** Takes what a site's pages say, and hands each thing to the part that it concerns. */
export class Reception {
  readonly #parts: Parts;
  readonly #sockets = new Sockets();
  readonly #typed: TypedSends;
  /** By id: the requests that are only watched. */
  readonly #samples = new Map<string, { page: Page; end(reply?: Reply): void }>();
  readonly #embeds = new Set<string>();

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#typed = new TypedSends({ ...parts, sockets: this.#sockets });
  }

  get embeds(): string[] {
    return [...this.#embeds].filter((origin) => !covers(this.#parts.site(), origin));
  }

  async attach(page: Page): Promise<void> {
    this.#parts.pages.add(page);
    if (page.frameId !== 0) return;
    // A page that has just loaded may come from a sign-in, and shows that the server is back.
    await this.#parts.people.look();
    void this.identify();
  }

  detach(page: Page): void {
    const { pages, calls, landings } = this.#parts;
    for (const part of [calls, landings, this.#typed]) part.release(page);
    for (const sample of this.#samples.values()) if (sample.page === page) sample.end();
    this.#sockets.closed(page);
    pages.remove(page);
  }

  async identify(): Promise<void> {
    await this.#parts.logins.identify();
    this.#parts.changed();
  }

  async receive(page: Page, message: FromRelay): Promise<void> {
    const { people, landings, pages, changed } = this.#parts;
    if (message.t === 'page') await this.#fromPage(page, parsePageMessage(message.json), message);
    else if (message.t === 'press')
      await people.look().finally(() => this.#typed.pressed(page, message.press));
    else if (message.t === 'pressed') this.#typed.confirm(message.id, message.as);
    else if (message.t === 'submit') this.#typed.submitted(page);
    else if (message.t === 'landed') landings.landed(page, message);
    else if (message.t === 'tokens') await this.#noteTokens(page.origin, message.tokens);
    else if (message.t === 'put') pages.wasPut(page, message.isDone);
    else if (message.t === 'embed' && this.#embeds.size < MAX_EMBEDS) {
      this.#embeds.add(message.origin);
      changed();
    } else await this.#noteSign(message.t);
  }

  async #fromPage(page: Page, message: ReturnType<typeof parsePageMessage>, timing: Timing): Promise<void> {
    if (!message) return;
    switch (message.t) {
      case 'unreadable':
        return page.post({ t: 'pass', id: message.id });
      case 'send':
      case 'sample':
        return this.#take(page, message, timing);
      case 'ended':
        this.#samples.get(message.id)?.end(message.reply);
        return this.#parts.calls.receive(page, message, timing);
      case 'abandon':
      case 'resume':
      case 'going':
        return this.#parts.calls.receive(page, message, timing);
      case 'frame':
        return this.#typed.frame(page, message.id, new URL(message.url), message.data);
      case 'heard':
        return this.#sockets.heard(page, message.id, message.data);
      case 'closed':
        return this.#sockets.closed(page, message.id);
      case 'seen':
        return this.#noteTokens(message.sighting.origin, message.sighting.tokens);
      default:
        return this.#noteSign(message.t);
    }
  }

  async #noteSign(sign: string): Promise<void> {
    const { people } = this.#parts;
    if (sign === 'sign-in') people.signIn();
    if (sign !== 'hint') return;
    await people.look();
    people.hint();
    void this.identify();
  }

  async #noteTokens(origin: string, tokens: Tokens): Promise<void> {
    const { people, logins, site } = this.#parts;
    if (!site().rules.some(({ url }) => url.startsWith(`${origin}/`))) return;
    await people.look();
    if (logins.noteTokens(origin, tokens)) void this.identify();
  }

  async #take(page: Page, offer: Offer, timing: Timing): Promise<void> {
    const { id, request, isRoutine } = offer;
    const opened = await openRequest(request).catch(() => undefined);
    if (offer.t === 'send') {
      if (opened && (await this.#admit(page, offer, opened, timing).catch(reportError))) return;
      page.post({ t: 'pass', id });
    }
    if (!opened) return;
    const { method, form } = request;
    const since = timing.at - timing.gestureAt < PRESS_MS ? timing.gestureAt : timing.at;
    const until = offer.t === 'send' ? Date.now() : timing.at;
    const ending = form
      ? this.#parts.landings.expect(page, !!form.hasTarget, since, until)
      : this.#await(page, id);
    this.#typed.sample(page, { method, url: opened.url, fields: opened.fields, form, isRoutine }, ending);
  }

  #await(page: Page, id: string): Promise<Reply | undefined> {
    return new Promise((resolve) => {
      const end = (reply?: Reply) => {
        clearTimeout(timer);
        this.#samples.delete(id);
        resolve(reply);
      };
      const timer = setTimeout(end, SAMPLE_MS);
      this.#samples.set(id, { page, end });
    });
  }

  /** Returns whether the call is now held. */
  async #admit(page: Page, { id, request }: Offer, opened: Opened, timing: Timing): Promise<boolean> {
    const { site, change, client, people, logins, calls, courier } = this.#parts;
    const match = findRule(site().rules, request, opened, (text) => this.#typed.isTyped(page, text));
    if (!match) return false;
    const { rule, fields } = match;
    if (match.isWidened)
      change((stored) => ({
        ...stored,
        rules: stored.rules.map((each) => (each.name === rule.name ? rule : each)),
      }));
    // Behind other entries, an early probe would be stale by this one's turn.
    if (!client.outbox.entries.some(isUnderWay)) courier.prepare(id, request.url, rule);
    const madeAt = timing.at - timing.gestureAt < SAME_ACT_MS ? timing.gestureAt : timing.at;
    await Promise.all([
      people.hasAccess(rule) ? people.look(madeAt) : people.lookClosely(),
      people.noteBearer(rule, fields.header?.authorization),
    ]);
    // Only a server that allows it by CORS gets such cookies from the extension.
    const isExposed =
      request.cookies && isThirdParty(page, request.form ? request.url : page.site) && people.hasLogin(rule);
    if (!people.hasAccess(rule) || isExposed) return false;
    const typed = this.#typed.catch(page, rule, fields);
    if (rule.typedOnly && !typed) return false;

    const login = { person: people.current, readAt: Date.now() };
    const intake = await toIntake(page, request, opened, match, { call: id, typed, login });
    // A restored draft is sent by a press too. What the app sends by itself is not the user's message.
    const isUsers = typed || (timing.at - timing.gestureAt < PRESS_MS && /\p{L}/u.test(intake.payload.text));
    if (!isUsers && isLearned(rule)) intake.payload.text = '';
    const isMine = (payload: Captured) => people.relation(people.authorOf(payload)) === 'same';
    const isNews = logins.noteTokens(opened.url.origin, tokensOf(fields));
    if (!calls.join(intake.payload, page, timing, isMine)) {
      if (!this.#hasRoom(intake)) return false;
      // Its credentials may be what an earlier one waits for, which then goes first.
      logins.review();
      calls.dropResent(intake.payload, timing);
      calls.add(intake, page, isMine);
    }
    // The user's send is as good a moment as any to look for the server again.
    if (client.outbox.entries.length > 1) this.#parts.wake();
    if (isNews) void this.identify();
    return true;
  }

  #hasRoom({ file }: Intake): boolean {
    const { entries } = this.#parts.client.outbox;
    const bytes = file ? entries.reduce((sum, { files }) => sum + (files?.[0]?.size ?? 0), file.size) : 0;
    return entries.length < MAX_ENTRIES && bytes <= MAX_FILE_BYTES;
  }
}
