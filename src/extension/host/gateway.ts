import { deleteDB } from 'idb';
import pLimit from 'p-limit';
import type { Client } from '../../client/index.ts';
import { accountScope } from '../../protocol/names.ts';
import type { Attempt } from '../../protocol/wire.ts';
import type { HttpOutcome } from '../../transports/http/outcome.ts';
import type { FromRelay } from '../messages.ts';
import { type Captured, captured } from '../payload.ts';
import type { Command } from '../popup-link.ts';
import { isHttpRule } from '../rules/match.ts';
import type { Services } from '../services.ts';
import { connectSite } from '../site-client.ts';
import { eraseRecords, plainPart, type Site, updateSite } from '../store.ts';
import { Alerts } from './alerts.ts';
import { Calls, type Send } from './calls.ts';
import { runCommand } from './commands.ts';
import { CHECKING, Courier, type Result } from './courier.ts';
import { Dispatch } from './dispatch.ts';
import { Landings } from './landings.ts';
import { isParked, isUnderWay, Logins } from './logins.ts';
import type { Network } from './network.ts';
import { Pages } from './pages.ts';
import { People } from './people.ts';
import { Reception } from './reception.ts';
import type { SiteState } from './report.ts';
import type { Page } from './sender.ts';
import { messageOf, Texts } from './texts.ts';

/** Changes are gathered for this long, which also keeps the work of showing them out of a send's way. */
const SETTLE_MS = 30;
/** A page that moves on as it sends is no reason to tell of a delivery. */
const AWAY_MS = 2000;

export interface Surroundings {
  services: Services;
  network: Network;
  /** The name of the host's lock. */
  life: Promise<string>;
  changed(): void;
}

/** One site's share of the host. It joins the parts, and is all that the site's pages can reach. */
export class Gateway {
  readonly ready: Promise<unknown>;
  readonly #around: Surroundings;
  readonly #client: Client;
  readonly #texts: Texts;
  readonly #people: People;
  readonly #logins: Logins;
  readonly #calls: Calls;
  readonly #pages: Pages;
  readonly #alerts: Alerts;
  readonly #dispatch: Dispatch;
  readonly #reception: Reception;
  /** Messages take effect in the order they came. */
  readonly #inTurn = pLimit(1);
  #site: Site;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #isErased = false;

  constructor(stored: Site, around: Surroundings) {
    const { origin } = stored;
    const { services, network } = around;
    this.#site = stored;
    this.#around = around;
    const site = () => this.#site;
    const change = (edit: (site: Site) => Site) => this.#change(edit);
    const changed = () => this.#changed();
    const client = connectSite(origin);
    const waiting = () => client.outbox.entries.map(({ payload }) => captured(payload));
    const texts = new Texts(origin, changed);
    const people = new People({ site, cookies: services.cookies, waiting, changed });
    const logins = new Logins({ site, client, people, network });
    const calls = new Calls(client, ({ key, payload }) =>
      texts.update(payload.typed ?? key, { isNews: false }),
    );
    const landings = new Landings();
    const wake = () => this.#dispatch.wake();
    const parts = { site, change, changed, wake, client, texts, people, logins, calls, landings, network };
    const courier = new Courier({
      ...parts,
      textOf: (payload) => this.#textOf(payload),
      ended: (send, result) => this.#record(send, result),
    });
    this.#pages = new Pages((page) => ({
      isOn: true,
      requests: this.#site.rules.filter(isHttpRule).map(({ method, url }) => ({ method, url })),
      wantsTokens: logins.wantsTokens,
      formSince: landings.since(page),
    }));
    this.#reception = new Reception({ ...parts, courier, pages: this.#pages });
    this.#alerts = new Alerts(origin, services);
    [this.#client, this.#texts, this.#people, this.#logins, this.#calls] = [
      client,
      texts,
      people,
      logins,
      calls,
    ];

    client.outbox.subscribe(changed);
    // Without a worker the list fails, and so does each send, which then goes back to its page.
    const loaded = Promise.allSettled([client.outbox.list(), texts.load()]).then(() => people.load());
    this.ready = this.#inTurn(() => loaded.catch(reportError).then(() => this.#follow()));
    this.#dispatch = new Dispatch(
      origin,
      this.ready.then(() => around.life),
      {
        check: (attempt) => this.#attempt(attempt, (send) => courier.check(attempt, send)),
        send: (attempt) => this.#attempt(attempt, (send) => courier.send(attempt, send)),
        sent: () => calls.all.filter(({ isSent }) => isSent).map(({ key }) => key),
      },
    );
    void this.ready.then(changed);
  }

  get state(): SiteState {
    const { entries } = this.#client.outbox;
    return {
      site: this.#site,
      entries,
      texts: this.#texts,
      people: this.#people,
      embeds: this.#reception.embeds,
    };
  }

  setSite(site: Site): void {
    this.#site = site;
    this.#pages.configure();
    this.#changed();
  }

  attach(page: Page): void {
    this.#do(() => this.#reception.attach(page));
  }

  detach(page: Page): void {
    this.#do(() => this.#reception.detach(page));
  }

  receive(page: Page, message: FromRelay): void {
    this.#do(() => this.#reception.receive(page, message));
  }

  /** Finds out who is signed in, before anything is shown. */
  async look(): Promise<void> {
    await this.ready;
    await this.#people.lookClosely();
    this.#dispatch.wake();
    await this.#reception.identify();
  }

  run(command: Command): Promise<void> {
    const parts = { client: this.#client, texts: this.#texts, people: this.#people, logins: this.#logins };
    return runCommand(command, { ...parts, pages: this.#pages });
  }

  tidy(): void {
    this.#texts.tidy(new Set(this.#client.outbox.entries.map(({ payload }) => captured(payload).typed)));
  }

  /** The site is being switched off: nothing of it stays. */
  async erase(): Promise<void> {
    const { origin } = this.#site;
    await this.ready;
    this.#isErased = true;
    this.#texts.close();
    this.#people.close();
    for (const send of this.#calls.all)
      this.#calls.reply(send, { t: 'error', message: 'tabpost was switched off.' });
    await this.#client.signOut({ discard: true }).catch(() => this.#client.close());
    await this.#dispatch.close();
    this.#around.network.rest(origin);
    await Promise.all([
      eraseRecords(origin),
      deleteDB(accountScope(origin)),
      this.#around.services.notify(origin),
    ]);
  }

  async #attempt<Ending extends HttpOutcome | undefined>(
    { randomId, lane }: Attempt,
    task: (send: Send) => Promise<Ending>,
  ): Promise<Ending | HttpOutcome> {
    if (!this.#calls.get(randomId)) this.#follow();
    const send = this.#calls.get(randomId);
    if (send?.isSent) return { status: 'sent' };
    if (!send || this.#isErased) return { status: 'retry', error: CHECKING, unsent: true };
    const outcome = await task(send);
    if (outcome?.status === 'retry' && outcome.error !== CHECKING) this.#calls.delay(lane);
    return outcome;
  }

  #textOf({ typed, text }: Captured): string {
    const kept = this.#texts.get(typed);
    const parts = kept?.parts.map((part) => ({ ...part, text: part.added || part.text }));
    return parts ? messageOf(parts) : text;
  }

  /** Notes an attempt's end on the kept text. An entry whose end the user has seen in the page is done with. */
  #record(send: Send, { outcome, reply, isHeard, isOver }: Result): void {
    const { key, payload, at } = send;
    if (outcome.status === 'sent') {
      const isNews = !isHeard && (!!send.isDelayed || Date.now() - at > AWAY_MS);
      const fields = { state: 'delivered', note: undefined, isNews } as const;
      const person = this.#people.authorOf(payload);
      if (this.#texts.get(payload.typed)) this.#texts.update(payload.typed, fields);
      else if (isNews)
        this.#texts.add({
          ...fields,
          id: key,
          at,
          person,
          parts: [plainPart(payload.text)],
          isBorrowed: true,
        });
      this.#alerts.delivered(send, reply?.redirectedTo);
    } else if (isOver && 'error' in outcome) {
      // A refusal of this try says nothing of an earlier one.
      const isInDoubt = outcome.status === 'unknown' || this.#texts.get(payload.typed)?.state === 'doubt';
      this.#texts.update(payload.typed, {
        state: isInDoubt ? 'doubt' : 'refused',
        note: outcome.error.message,
      });
      this.#calls.discard(send);
    }
  }

  #change(edit: (site: Site) => Site): void {
    this.#site = edit(this.#site);
    updateSite(this.#site.origin, (site) => site && edit(site)).catch(reportError);
  }

  #changed(): void {
    this.#timer ??= setTimeout(() => this.#do(() => this.#settle()), SETTLE_MS);
  }

  #follow(): void {
    this.#calls.follow((entry) => entry.state === 'failed' && !isParked(entry));
  }

  #settle(): void {
    this.#timer = undefined;
    const { entries } = this.#client.outbox;
    const people = this.#people;
    this.#follow();
    this.#logins.review();
    this.#pages.configure();
    this.#alerts.update(this.state, this.#calls.all);
    const payloads = entries.map(({ payload }) => captured(payload));
    this.#dispatch.hide(
      payloads.filter((payload) => !people.maySee(people.authorOf(payload))).map(({ call }) => call),
    );
    const isBusy = entries.some(isUnderWay) || this.#dispatch.isBusy || this.#logins.isAsking;
    if (!isBusy) this.#around.network.rest(this.#site.origin);
    this.tidy();
    this.#around.changed();
  }

  #do(task: () => unknown): void {
    this.#inTurn(() => this.#isErased || task()).catch(reportError);
  }
}
