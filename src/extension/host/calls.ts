import type { Client, OutboxEntry } from '../../client/index.ts';
import { MAX_NAME_LENGTH } from '../../protocol/limits.ts';
import type { Answer, FromPage } from '../messages.ts';
import { type Captured, captured } from '../payload.ts';
import type { Intake } from './intake.ts';
import { isUnderWay } from './logins.ts';
import type { Timing } from './page-messages.ts';
import { type Arrival, type Earlier, isRetry } from './retries.ts';
import type { Page } from './sender.ts';

/** How long a response is kept for a retry: by an app that never got it, and by one that did. */
const UNCLAIMED_MS = 10 * 60_000;
const CLAIMED_MS = 60_000;
/** How long a page has to begin its own request, and how much longer its word that it did may take to arrive. */
const GO_MS = 2000;
const GO_SLACK_MS = 2000;

const DISCARDED: Answer = { t: 'error', message: 'The message was discarded in tabpost.' };
const FORGOTTEN: Answer = { t: 'error', message: 'tabpost restarted before the answer came. See its popup.' };

export type Ended = FromPage & { t: 'ended' } & Timing;

/** One entry, and the calls that wait for it. */
export interface Send extends Earlier {
  key: string;
  payload: Captured;
  /** When it was last offered. */
  at: number;
  /** The page that last offered it, while that is open. */
  source?: Page;
  /** Every call that has stood for it. */
  ids: Set<string>;
  holders: Map<string, Page>;
  isSaved: boolean;
  /** It has waited for more than a probe. */
  isDelayed?: boolean;
  /** The server answered its last attempt, though not with success. */
  wasAnswered?: boolean;
  /** Its page is making it on a healthy link, and it will not be repeated unasked. */
  isOut?: boolean;
  isDiscarded?: boolean;
  isSent?: boolean;
  /** Set once it is sent, and the reply has been read to its end. */
  answer?: Answer;
}

/** A request that its page is making itself. */
interface Flight {
  page: Page;
  going(timing: Timing | undefined): void;
  ended(ending: Ended | undefined): void;
}

/** Holds a site's calls until their entries end. A retry joins its entry in place of making another. */
export class Calls {
  readonly #client: Client;
  readonly #heard: (send: Send) => void;
  /** By key: those in the outbox, and those that were sent lately. */
  readonly #sends = new Map<string, Send>();
  readonly #flights = new Map<string, Flight>();

  /** `heard` is told when a page gets the answer to an entry that was sent without it. */
  constructor(client: Client, heard: (send: Send) => void) {
    this.#client = client;
    this.#heard = heard;
  }

  get all(): Send[] {
    return [...this.#sends.values()];
  }

  get(key: string): Send | undefined {
    return this.#sends.get(key);
  }

  entry(key: string): OutboxEntry | undefined {
    return this.#client.outbox.entries.find((entry) => entry.key === key);
  }

  /** Joins a call to the entry that it repeats, if there is one. `isMine` picks the present user's. */
  join(
    payload: Captured,
    page: Page,
    { gestureAt }: Timing,
    isMine: (payload: Captured) => boolean,
  ): boolean {
    const twins = this.all.filter(
      (send) => !send.isDiscarded && send.payload.fingerprint === payload.fingerprint,
    );
    // Left in the list, it would invite the user to send it a second time.
    const failed = twins.filter(({ key }) => this.entry(key)?.state === 'failed');
    for (const send of failed)
      if (isMine(send.payload) || send.page === arrivalOf(payload).page) this.discard(send);
    const retried = twins.filter((twin) => !failed.includes(twin) && isRetry(twin, arrivalOf(payload)));
    const twin = retried.find(({ call }) => call === 'abandoned') ?? retried[0];
    if (!twin) return false;
    // Only an app that blindly repeats a request that got no answer is kept from it.
    const isMeant = gestureAt > twin.at || payload.hasId || twin.wasAnswered;
    if (isMeant && this.entry(twin.key)?.state === 'unknown') {
      Object.assign(twin, { at: Date.now(), isDelayed: false });
      this.#client.outbox.retry(twin.key);
    }
    this.#hold(twin, payload.call, page);
    return true;
  }

  /** The user has pressed Send again, and the app has put a new time or id in the request. The newer one stands. */
  dropResent({ typed, lane, url, text }: Captured, { gestureAt }: Timing): void {
    const pathOf = (href: string) => href.split('?')[0];
    for (const send of typed ? this.all : []) {
      const { payload, key, isDelayed, at } = send;
      const isSame = payload.typed === typed && payload.lane === lane && payload.text === text;
      if (!isSame || pathOf(payload.url) !== pathOf(url) || !isDelayed || gestureAt <= at) continue;
      if (this.entry(key)?.doubt === undefined) this.discard(send);
    }
  }

  add({ payload, file, maxAgeMs }: Intake, page: Page, isMine: (payload: Captured) => boolean): Send {
    // Without the extension, a slow reply would not hold up the next request either.
    const isOut = ({ key }: OutboxEntry) => !!this.get(key)?.isOut;
    const lane = chooseLane(
      payload,
      this.#client.outbox.entries,
      (entry) => isMine(captured(entry.payload)) && !isOut(entry),
    );
    const { key, saved } = this.#client.send(lane, payload, { files: file && [file], maxAgeMs });
    const isDelayed = this.#inLane(lane).some((ahead) => ahead.isDelayed);
    const send = Object.assign(this.#track(key, payload, Date.now()), { isDelayed });
    this.#hold(send, payload.call, page);
    saved.then(
      () => {
        send.isSaved = true;
      },
      () => {
        // Nothing of it has left, so the page can send it as it would without the extension.
        this.reply(send, { t: 'pass' });
        this.discard(send);
      },
    );
    return send;
  }

  /** Something holds this lane up, and with it every entry in it. */
  delay(lane: string): void {
    for (const send of this.#inLane(lane)) send.isDelayed = true;
  }

  /**
   * Asks the page that holds the entry to make its request. Gives nothing if the page certainly hasn't, as when it
   * is frozen or has gone. `ended` gives nothing if the page goes before the reply.
   */
  async go(
    send: Send,
    terms: Pick<Answer & { t: 'go' }, 'headers' | 'isPatient'>,
  ): Promise<{ page: Page; timing: Timing; ended: Promise<Ended | undefined> } | undefined> {
    const [[id, page] = []] = send.holders;
    if (!id || !page) return undefined;
    const [going, ended] = [
      Promise.withResolvers<Timing | undefined>(),
      Promise.withResolvers<Ended | undefined>(),
    ];
    this.#flights.set(id, { page, going: going.resolve, ended: ended.resolve });
    page.post({ t: 'go', id, until: Date.now() + GO_MS, ...terms });
    const timer = setTimeout(going.resolve, GO_MS + GO_SLACK_MS);
    const timing = await going.promise;
    clearTimeout(timer);
    if (timing) send.holders.delete(id);
    else ended.resolve(undefined);
    void ended.promise.then((ending) => {
      this.#flights.delete(id);
      if (ending?.isHeld) send.holders.set(id, page);
    });
    return timing && { page, timing, ended: ended.promise };
  }

  receive(
    page: Page,
    message: FromPage & { t: 'abandon' | 'resume' | 'going' | 'ended' },
    timing: Timing,
  ): void {
    const { id } = message;
    const flight = this.#flights.get(id)?.page === page ? this.#flights.get(id) : undefined;
    const send = this.all.find(
      ({ ids, payload }) => ids.has(id) && (payload.from ?? payload.site) === page.origin,
    );
    if (message.t === 'ended') flight?.ended({ ...message, ...timing });
    else if (message.t === 'going') flight?.going(timing);
    else if (message.t === 'resume' && send) this.#hold(send, id, page);
    else if (message.t === 'resume') page.post({ id, ...FORGOTTEN });
    else if (send) {
      flight?.going(undefined);
      send.holders.delete(id);
      // Also if it was just answered: the answer and the abort crossed, and the page dropped it.
      if (send.holders.size === 0) send.call = 'abandoned';
    }
  }

  /** The page is gone. Its entries stay. */
  release(page: Page): void {
    for (const send of this.#sends.values()) {
      if (send.source === page) send.source = undefined;
      for (const [id, holder] of send.holders) if (holder === page) send.holders.delete(id);
    }
    for (const flight of this.#flights.values()) {
      if (flight.page !== page) continue;
      flight.going(undefined);
      flight.ended(undefined);
    }
  }

  /** Takes in entries from before this host, and ends the calls whose entries were discarded or have failed for good. */
  follow(isFinal: (entry: OutboxEntry) => boolean): void {
    const entries = new Map(this.#client.outbox.entries.map((entry) => [entry.key, entry]));
    for (const { key, payload, shownAt } of entries.values()) {
      if (!this.#sends.has(key))
        Object.assign(this.#track(key, captured(payload), shownAt), { isSaved: true, isDelayed: true });
    }
    for (const send of this.#sends.values()) {
      if (send.isSent || !send.isSaved) continue;
      const entry = entries.get(send.key);
      if (!entry) this.#sends.delete(send.key);
      if (!entry) this.reply(send, DISCARDED);
      else if (isFinal(entry)) this.reply(send, { t: 'error', message: entry.error?.message ?? '' });
    }
  }

  /** The entry took effect. `answer` is for the calls that still wait, and for a retry. */
  finish(send: Send, answer: Answer, isHeard: boolean): void {
    this.reply(send, answer);
    send.answer = answer;
    if (isHeard) send.call = 'answered';
    setTimeout(() => this.#sends.delete(send.key), isHeard ? CLAIMED_MS : UNCLAIMED_MS);
  }

  reply(send: Send, answer: Answer): void {
    for (const [id, page] of send.holders) page.post({ id, ...answer });
    send.holders.clear();
  }

  discard(send: Send): void {
    // It stays known until the outbox has let go of it, or `follow` would take it in again.
    send.isSaved = send.isDiscarded = true;
    this.#client.outbox.discard(send.key).catch(() => undefined);
  }

  #inLane(lane: string): Send[] {
    const { entries } = this.#client.outbox;
    return entries.flatMap(
      (entry) => (entry.lane === lane && isUnderWay(entry) && this.get(entry.key)) || [],
    );
  }

  #hold(send: Send, id: string, page: Page): void {
    send.ids.add(id);
    send.holders.set(id, page);
    send.source = page;
    send.call = send.answer ? 'answered' : 'held';
    if (!send.answer) return;
    this.reply(send, send.answer);
    this.#heard(send);
  }

  #track(key: string, payload: Captured, at: number): Send {
    const ids = new Set([payload.call]);
    const send: Send = {
      ...arrivalOf(payload),
      key,
      payload,
      at,
      ids,
      call: 'held',
      holders: new Map(),
      isSaved: false,
    };
    this.#sends.set(key, send);
    return send;
  }
}

function arrivalOf({ call, hasId, typed }: Captured): Arrival {
  return { page: call.split(':')[0] as string, hasId, typed };
}

/**
 * A send goes behind its author's own that still wait. It gets a lane apart from another user's, and from one
 * that only waits for the user's decision, since the site would otherwise seem broken on a healthy network.
 */
function chooseLane(
  { lane: name = '' }: Captured,
  entries: readonly OutboxEntry[],
  mayFollow: (entry: OutboxEntry) => boolean,
): string {
  const own = entries.filter(
    (entry) => (captured(entry.payload).lane ?? entry.lane) === name && mayFollow(entry),
  );
  const blocked = new Set(entries.filter(({ state }) => state === 'unknown').map(({ lane }) => lane));
  const ahead = own.findLast(isUnderWay) ?? own.findLast(({ lane }) => !blocked.has(lane));
  if (ahead) return ahead.lane;
  const taken = new Set(entries.map(({ lane }) => lane));
  const base = name.slice(0, MAX_NAME_LENGTH - 10);
  let lane = base;
  for (let count = 2; taken.has(lane); count++) lane = `${base} (${count})`;
  return lane;
}
