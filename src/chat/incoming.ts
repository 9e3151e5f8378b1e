import { Listeners } from '../client/listeners.ts';
import type { Failure } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import type { Declared, Schema } from '../protocol/schema.ts';
import { ANNOUNCER, type Announcement, FOCUSED, isIncoming } from './announcer.ts';
import type { Client } from './client.ts';
import { perClient } from './per-client.ts';
import { watchedChats } from './watching.ts';

export interface Incoming<Body = Json> extends Announcement<Body> {
  /** Whether a visible tab shows the chat. See `watchChat`. */
  watched: boolean;
}

const claimants = /* @__PURE__ */ perClient((client) => new Claimant(client));

/**
 * Hears of other people's messages, each in one listening tab of the browser: the focused one, if there is one. The
 * worker needs the plugin `announcer`. Returns a function that unsubscribes.
 */
export function onIncoming<S extends Schema>(
  client: Client<S>,
  listener: (incoming: Incoming<Declared<S, 'body'>>) => void,
): () => void {
  return claimants(client).add(listener as (incoming: Incoming) => void);
}

/** A tab that the user has never touched may not play a sound. */
function rankOfTab(): number {
  if (!document.hidden) return document.hasFocus() ? FOCUSED : 2;
  return navigator.userActivation?.hasBeenActive ? 1 : 0;
}

/** Claims for all of a tab's listeners. */
class Claimant {
  readonly #client: Client;
  readonly #listeners = new Listeners<Incoming>();
  readonly #users = new Set<object>();
  #stop: (() => void) | undefined;
  #delivered = Promise.resolve();

  constructor(client: Client) {
    this.#client = client;
  }

  add(listener: (incoming: Incoming) => void): () => void {
    const client = this.#client;
    const unsubscribe = this.#listeners.add(listener);
    this.#users.add(unsubscribe);
    this.#stop ??= client.subscribe((event) => {
      const isNews =
        event.type === 'updates'
          ? event.updates.some(({ data }) => isIncoming(data, client.account))
          : event.reason === 'start' || event.reason === 'expired';
      if (isNews) this.#claim();
    });
    return () => {
      unsubscribe();
      if (!this.#users.delete(unsubscribe) || this.#users.size > 0) return;
      this.#stop?.();
      this.#stop = undefined;
    };
  }

  #claim(): void {
    const claim = this.#client.callPlugin<Announcement[]>(ANNOUNCER, rankOfTab()).catch((error: Failure) => {
      // Any other failure is the worker's, and is in the status.
      if (error.code === 'no-plugin') reportError(error);
      return [];
    });
    this.#delivered = this.#delivered.then(async () => this.#deliver(await claim));
  }

  async #deliver(announcements: Announcement[]): Promise<void> {
    if (announcements.length === 0) return;
    const watched = await watchedChats(this.#client);
    for (const each of announcements) this.#listeners.emit({ ...each, watched: watched.has(each.chat) });
  }
}
