import type { Client, OutboxEntry } from '../../client/index.ts';
import type { FromPage, PageConfig, Sighting } from '../messages.ts';
import { type Route, SITE_PLUGIN, type SiteCall } from '../payload.ts';
import { frameText, isHttpRule, isSocketRule, parseFrame } from '../rules/match.ts';
import { isCredentialName, isSensitive, pickHeaders } from '../rules/secrets.ts';
import type { Services } from '../services.ts';
import { connectSite } from '../site-client.ts';
import { putNotice, removeNotices, type Site } from '../store.ts';
import { Calls, type Reply } from './calls.ts';
import { Frames } from './frames.ts';
import { admit, type Intake } from './intake.ts';
import { learn } from './learning.ts';

/** Past these, a site's pages send for themselves. */
const MAX_ENTRIES = 5000;
const MAX_FILE_BYTES = 512 * 1024 * 1024;
/** A page that moves on as it sends is no reason to notify. */
const AWAY_MS = 2000;

export const isUnderWay = ({ state }: OutboxEntry): boolean => state === 'sending' || state === 'pending';

export function needsUser({ state, error }: OutboxEntry): boolean {
  return state === 'failed' || state === 'unknown' || error?.code === 'signed-out';
}

/** All that one site's pages can reach: that site's rules, outbox and notices. */
export class Gateway {
  readonly client: Client;
  readonly #services: Services;
  readonly #calls: Calls;
  readonly #frames: Frames;
  readonly #pages = new Set<Reply>();
  #site: Site;
  /** Messages take effect in the order they came, though bodies are read in parallel. */
  #queue: Promise<unknown>;
  #admitting = 0;
  #flagged = new Set<string>();

  constructor(site: Site, services: Services) {
    const { origin } = site;
    this.#site = site;
    this.#services = services;
    this.client = connectSite(origin);
    this.#calls = new Calls(this.client, {
      unheard: (id, text, sentAt) => {
        void putNotice({ origin, id, state: 'delivered', text, at: Date.now() });
        if (Date.now() - sentAt > AWAY_MS)
          this.#notify('Delivered while you were away', 'There is no need to send it again.');
      },
      heard: (id) => void removeNotices(origin, id),
    });
    this.#frames = new Frames(origin, () =>
      this.#notify('A message may not have arrived', 'Its text is saved.'),
    );
    this.client.outbox.subscribe(() => this.#flag());
    // Without a worker the list fails, and so does each send, which then goes back to its page.
    this.#queue = Promise.allSettled([this.client.outbox.list(), this.#frames.recover()]).then(() =>
      this.#calls.follow(),
    );
  }

  get site(): Site {
    return this.#site;
  }

  set site(site: Site) {
    const before = JSON.stringify(this.#config);
    this.#site = site;
    if (JSON.stringify(this.#config) === before) return;
    for (const page of this.#pages) page({ t: 'config', config: this.#config });
  }

  attach(page: Reply): void {
    this.#pages.add(page);
    page({ t: 'config', config: this.#config });
    // A page that has just loaded may come from a sign-in.
    this.#notice({ origin: this.#site.origin, headers: {}, cookies: true });
  }

  detach(page: Reply): void {
    this.#pages.delete(page);
    this.#inTurn(() => {
      this.#calls.release(page);
      this.#frames.release(page);
    });
  }

  receive(page: Reply, message: FromPage): void {
    if (message.t === 'send') this.#send(page, message);
    else if (message.t === 'abandon') this.#inTurn(() => this.#calls.abandon(message.id));
    else if (message.t === 'resume') this.#inTurn(() => this.#calls.resume(message.id, page));
    else if (message.t === 'seen') this.#notice(message.sighting);
    else if (message.t === 'frame') this.#inTurn(() => this.#keep(page, message));
    else if (message.t === 'echoed' || message.t === 'unechoed') {
      const { t, id } = message;
      this.#inTurn(() => void this.#frames[t](id));
    } else if ((message.t === 'sample' || message.t === 'sample-frame') && this.#site.proposals) {
      // A sample that can't be read teaches nothing.
      learn(this.#site.origin, message).catch(() => undefined);
    }
  }

  /** The site was switched off: its entries, with their credentials, and its notices go. */
  async erase(): Promise<void> {
    for (const { key } of this.client.outbox.entries) void this.client.outbox.discard(key).catch(reportError);
    await this.client.outbox.list();
    await this.client.signOut({ discard: true });
    await removeNotices(this.#site.origin);
  }

  get #config(): PageConfig {
    const { rules, proposals } = this.#site;
    return {
      requests: rules.filter(isHttpRule).map(({ method, url }) => ({ method, url })),
      sockets: rules.filter(isSocketRule),
      learning: proposals !== undefined,
    };
  }

  #send(page: Reply, { id, request, typedMsAgo }: FromPage & { t: 'send' }): void {
    const { cookieStamp } = this.#services;
    // Behind other entries, an early probe would be stale by this one's turn.
    const isFirst = this.#admitting++ === 0 && !this.client.outbox.entries.some(isUnderWay);
    const prepare = isFirst ? (route: Route) => this.#tell({ t: 'prepare', route }) : undefined;
    const admitted = admit(this.#site, id, request, { cookieStamp, prepare }).catch(() => undefined);
    this.#inTurn(async () => {
      const intake = await admitted;
      this.#admitting -= 1;
      try {
        if (!intake || !this.#hasRoom(intake)) return page({ t: 'pass', id });
        this.#calls.send(intake, typedMsAgo, page);
      } catch {
        return page({ t: 'pass', id });
      }
      const { url, headers, cookies, csrf } = intake.payload;
      this.#notice({ origin: new URL(url).origin, headers, cookies, csrf: csrf?.current, isSend: true });
    });
  }

  /** Nothing depends on the answer: a probe is repeated, and the page's next request brings its credentials. */
  #tell(call: SiteCall): void {
    this.client.callPlugin(SITE_PLUGIN, call).catch(() => undefined);
  }

  #hasRoom({ file }: Intake): boolean {
    const { entries } = this.client.outbox;
    const bytes = file ? entries.reduce((sum, { files }) => sum + (files?.[0]?.size ?? 0), file.size) : 0;
    return entries.length < MAX_ENTRIES && bytes <= MAX_FILE_BYTES;
  }

  #keep(page: Reply, { id, url, data }: FromPage & { t: 'frame' }): void {
    const text = frameText(this.#config.sockets, new URL(url), data);
    if (text && !isSensitive('', parseFrame(data))) void this.#frames.keep(id, text, page);
  }

  #notice(sighting: Sighting): void {
    if (!this.#site.rules.some(({ url }) => url.startsWith(`${sighting.origin}/`))) return;
    const headers = pickHeaders(Object.entries(sighting.headers), isCredentialName);
    this.#tell({ t: 'seen', sighting: { ...sighting, headers } });
  }

  #flag(): void {
    const flagged = this.client.outbox.entries.filter(needsUser);
    const fresh = flagged.find(({ key }) => !this.#flagged.has(key));
    this.#flagged = new Set(flagged.map(({ key }) => key));
    if (fresh?.state === 'unknown')
      this.#notify('A message may have been sent', 'Check the site, then send it again or discard it.');
    // A page that is still open gets the refusal, and shows it in its own way.
    else if (fresh && (this.#pages.size === 0 || Date.now() - fresh.shownAt > AWAY_MS)) {
      this.#notify('A message was not sent', 'Its text is saved.');
    }
  }

  /** The system may keep notifications, so they hold no text of the user's. */
  #notify(title: string, message: string): void {
    this.#services.notify(this.#site.origin, title, message).catch(reportError);
  }

  #inTurn(task: () => unknown): void {
    this.#queue = this.#queue.then(task).catch(reportError);
  }
}
