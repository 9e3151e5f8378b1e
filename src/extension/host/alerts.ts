import type { OutboxEntry } from '../../client/index.ts';
import type { Notice } from '../messages.ts';
import type { Services } from '../services.ts';
import type { Send } from './calls.ts';
import { isUnderWay } from './logins.ts';
import { countsOf, isHeldUp, needsUser, type SiteState } from './report.ts';
import type { Page } from './sender.ts';

const WAITING: Notice = {
  tone: 'waiting',
  text: 'Your message is saved, and goes out as soon as the site can take it. You can close this tab.',
};
const BLOCKED: Notice = {
  tone: 'warning',
  text: 'Your message is saved, and waits behind one that may have been sent. Press the tabpost button to decide.',
};
const IN_DOUBT: Notice = {
  tone: 'warning',
  text: 'Your message may have been sent. Look before you send it again. Its text is under the tabpost button.',
};
const NOT_SENT: Notice = {
  tone: 'warning',
  text: 'Your message was not sent. Its text is under the tabpost button.',
};

/** The system may keep notifications, so they hold no text of the user's. */
const NOTIFICATIONS = {
  doubt: {
    title: 'A message may not have arrived',
    message: 'Its text is saved. Look on the site before you send it again.',
  },
  failed: { title: 'A message was not sent', message: 'Its text is saved.' },
  delivered: { title: 'Delivered while you were away', message: 'Open tabpost to see which message.' },
};

/** Tells the user what became of a site's sends: in the page that made them, and by a notification. */
export class Alerts {
  readonly #origin: string;
  readonly #services: Services;
  readonly #shown = new Map<Page, Notice>();
  /** The entries and texts that a notification has been given for. */
  #told = new Set<string>();
  #isNotifying = true;

  constructor(origin: string, services: Services) {
    this.#origin = origin;
    this.#services = services;
  }

  /** A form's page has had no reply of its own, so it is told, and goes where the reply led. */
  delivered({ source, payload, isDelayed }: Send, goTo: string | undefined): void {
    if (!source || !payload.form || !isDelayed) return;
    this.#shown.delete(source);
    const isSafe = goTo?.startsWith(`${source.origin}/`) && !payload.form.hasTarget;
    source.post({
      t: 'notice',
      notice: { tone: 'good', text: 'Your message was delivered.', goTo: isSafe ? goTo : undefined },
    });
  }

  update(state: SiteState, sends: Send[]): void {
    this.#updatePages(state.entries, sends);
    const heard = new Set(
      sends.filter((send) => send.wasAnswered && send.source && !send.isDelayed).map(({ key }) => key),
    );
    const causes = [
      ...state.texts.all
        .filter(({ isNews }) => isNews)
        .map(({ id, state }) => [id, state === 'doubt' ? state : 'delivered'] as const),
      ...state.entries
        .filter((entry) => needsUser(entry) && !heard.has(entry.key))
        .map(({ key, state }) => [key, state === 'failed' ? state : 'doubt'] as const),
    ];
    const fresh = causes.findLast((cause) => !this.#told.has(`${cause}`));
    // A parked entry that is being tried again is not news when it is parked once more.
    const stillTold = state.entries
      .map(({ key }) => `${key},failed`)
      .filter((cause) => this.#told.has(cause));
    this.#told = new Set([...causes.map(String), ...stillTold]);
    const { needsUser: isNeeded, delivered } = countsOf(state);
    const hasCause = isNeeded || delivered > 0;
    if (fresh && hasCause) this.#notify(NOTIFICATIONS[fresh[1]]);
    else if (!hasCause && this.#isNotifying) this.#notify(undefined);
  }

  #notify(words: Parameters<Services['notify']>[1]): void {
    this.#isNotifying = !!words;
    this.#services.notify(this.#origin, words).catch(reportError);
  }

  #updatePages(entries: readonly OutboxEntry[], sends: Send[]): void {
    const wanted = new Map<Page, Notice>();
    const byKey = new Map(sends.map((send) => [send.key, send]));
    const obstacles = new Map<string, Notice>();
    for (const entry of entries) {
      const send = byKey.get(entry.key);
      if (entry.state === 'unknown') obstacles.set(entry.lane, BLOCKED);
      else if (isUnderWay(entry) && isHeldUp(entry) && !obstacles.has(entry.lane))
        obstacles.set(entry.lane, WAITING);
      // The app shows a refusal in its own way.
      const failure = send?.isDelayed || send?.holders.size ? NOT_SENT : undefined;
      const notice = isUnderWay(entry)
        ? obstacles.get(entry.lane)
        : entry.state === 'unknown'
          ? IN_DOUBT
          : failure;
      if (send?.source && !send.isSent && notice) wanted.set(send.source, notice);
    }
    for (const page of new Set([...this.#shown.keys(), ...wanted.keys()])) {
      const notice = wanted.get(page);
      if (notice !== this.#shown.get(page)) page.post({ t: 'notice', notice });
      if (notice) this.#shown.set(page, notice);
      else this.#shown.delete(page);
    }
  }
}
