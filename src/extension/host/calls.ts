import type { Client } from '../../client/index.ts';
import type { Answer, ToPage } from '../messages.ts';
import { type Answered, type Captured, CORS_REFUSED, captured, OTHER_LOGIN } from '../payload.ts';
import type { Intake } from './intake.ts';
import { type Arrival, type Earlier, isRetry } from './retries.ts';

/** How long a response is kept for a retry: by an app that never got it, and by one that did. */
const UNCLAIMED_MS = 10 * 60_000;
const CLAIMED_MS = 60_000;

const HIDDEN: Answer = { t: 'error', message: 'The server does not let this page read its answer.' };
const DISCARDED: Answer = { t: 'error', message: 'The message was discarded in tabpost.' };
const FORGOTTEN: Answer = { t: 'error', message: 'tabpost restarted before the answer came. See its popup.' };

export type Reply = (message: ToPage) => void;

/** One entry, and the calls that wait for it. */
interface Send extends Earlier, Pick<Captured, 'fingerprint' | 'text'> {
  key: string;
  /** Every call that has stood for it. */
  ids: Set<string>;
  holders: Map<string, Reply>;
  saved: boolean;
  /** Set once it is sent. */
  answer?: Answer;
}

interface CallEvents {
  /** It was sent, and no page heard of it. */
  unheard(key: string, text: string, sentAt: number): void;
  /** A page has now had that answer after all. */
  heard(key: string): void;
}

/** Holds a site's calls until their entries end. A retry joins its entry in place of making another. */
export class Calls {
  readonly #client: Client;
  readonly #events: CallEvents;
  /** By key: those in the outbox, and those that were sent lately. */
  readonly #sends = new Map<string, Send>();

  constructor(client: Client, events: CallEvents) {
    this.#client = client;
    this.#events = events;
    client.onSignal((answered) => this.#answer(answered as unknown as Answered));
    client.outbox.subscribe(() => this.follow());
  }

  send({ lane, payload, file, maxAgeMs }: Intake, typedMsAgo: number | undefined, reply: Reply): void {
    const arrival = { ...arrivalOf(payload, Date.now()), typedMsAgo };
    const twin = this.#findTwin(payload, arrival);
    if (twin) {
      this.#hold(twin, payload.call, reply);
      return;
    }
    const { key, saved } = this.#client.send(lane, payload, { files: file && [file], maxAgeMs });
    const send = this.#track(key, payload, arrival);
    this.#hold(send, payload.call, reply);
    saved.then(
      () => {
        send.saved = true;
      },
      () => this.#giveBack(send),
    );
  }

  resume(id: string, reply: Reply): void {
    const send = this.#byCall(id);
    if (!send) reply({ id, ...FORGOTTEN });
    else this.#hold(send, id, reply);
    this.follow();
  }

  abandon(id: string): void {
    const send = this.#byCall(id);
    send?.holders.delete(id);
    // Also if it was just answered: the answer and the abort crossed, and the page dropped it.
    if (send?.holders.size === 0) send.call = 'abandoned';
  }

  /** The page is gone. Its entries stay. */
  release(reply: Reply): void {
    for (const { holders } of this.#sends.values()) {
      for (const [id, holder] of holders) if (holder === reply) holders.delete(id);
    }
  }

  /** Takes in entries from before this host, and ends the calls whose entries failed or were discarded. */
  follow(): void {
    const entries = new Map(this.#client.outbox.entries.map((entry) => [entry.key, entry]));
    for (const { key, payload, shownAt } of entries.values()) {
      if (this.#sends.has(key)) continue;
      this.#track(key, captured(payload), arrivalOf(captured(payload), shownAt)).saved = true;
    }
    for (const send of this.#sends.values()) {
      if (send.answer || !send.saved) continue;
      const entry = entries.get(send.key);
      const failure = entry?.state === 'failed' ? entry.error : undefined;
      if (!entry) {
        this.#reply(send, DISCARDED);
        this.#sends.delete(send.key);
      } else if (failure?.code === CORS_REFUSED && send.holders.size > 0) {
        this.#giveBack(send);
      } else if (failure) {
        this.#reply(send, { t: 'error', message: failure.message });
      }
    }
  }

  #findTwin({ fingerprint }: Captured, arrival: Arrival): Send | undefined {
    const twins: Send[] = [];
    for (const send of this.#sends.values()) {
      if (send.fingerprint !== fingerprint) continue;
      const entry = send.answer ? undefined : this.#entry(send.key);
      if (entry?.state !== 'failed') twins.push(send);
      // Left in the list, it would invite the user to send it a second time.
      else if (entry.error?.code !== OTHER_LOGIN) this.#discard(send);
    }
    const retried = twins.filter((twin) => isRetry(twin, arrival));
    return retried.find(({ call }) => call === 'abandoned') ?? retried[0];
  }

  #answer({ key, verdict, response }: Answered): void {
    const send = this.#sends.get(key);
    if (!send) return;
    const answer: Answer = response ? { t: 'response', response } : HIDDEN;
    const isHeard = send.holders.size > 0;
    this.#reply(send, answer);
    if (isHeard) send.call = verdict === 'sent' ? 'answered' : 'abandoned';
    if (verdict !== 'sent') return;
    send.answer = answer;
    setTimeout(() => this.#sends.delete(key), isHeard ? CLAIMED_MS : UNCLAIMED_MS);
    if (!isHeard) this.#events.unheard(key, send.text, send.at);
  }

  #hold(send: Send, id: string, reply: Reply): void {
    send.ids.add(id);
    send.holders.set(id, reply);
    send.call = send.answer ? 'answered' : 'held';
    if (!send.answer) return;
    this.#reply(send, send.answer);
    this.#events.heard(send.key);
  }

  /** Nothing of it has left, so the page can send it as it would without the extension. */
  #giveBack(send: Send): void {
    this.#reply(send, { t: 'pass' });
    this.#discard(send);
  }

  #discard(send: Send): void {
    // It stays known until the outbox has let go of it, or `follow` would take it in again.
    send.saved = true;
    this.#client.outbox.discard(send.key).catch(() => undefined);
  }

  #reply(send: Send, answer: Answer): void {
    for (const [id, reply] of send.holders) reply({ id, ...answer });
    send.holders.clear();
  }

  #track(key: string, { fingerprint, text, call }: Captured, arrival: Arrival): Send {
    const ids = new Set([call]);
    const send: Send = {
      ...arrival,
      key,
      fingerprint,
      text,
      ids,
      call: 'held',
      holders: new Map(),
      saved: false,
    };
    this.#sends.set(key, send);
    return send;
  }

  #byCall(id: string): Send | undefined {
    return [...this.#sends.values()].find(({ ids }) => ids.has(id));
  }

  #entry(key: string) {
    return this.#client.outbox.entries.find((entry) => entry.key === key);
  }
}

function arrivalOf({ call, hasId }: Captured, at: number): Arrival {
  return { page: call.split(':')[0] as string, at, hasId };
}
