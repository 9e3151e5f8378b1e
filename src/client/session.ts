import type { FeedPosition } from '../core/feed.ts';
import { type Failure, toError, toFailure } from '../protocol/errors.ts';
import { randomId, TAB_PROTOCOL_VERSION } from '../protocol/names.ts';
import type { Calls, CommandBody, OwnerMessage, TabMessage } from '../worker/api.ts';
import { Commands, type Done } from './commands.ts';
import type { ConnectOptions } from './options.ts';
import { isStashKey } from './stash.ts';
import { Watchdog } from './watchdog.ts';
import { WorkerLink } from './worker-link.ts';

/** After this many missed deadlines in a row, the app is told. The tab still keeps trying. */
const MAX_STRIKES = 3;
/** A long burst leaves in pieces of this many, so that the worker and the server start while the tab goes on. */
const EARLY_FLUSH = 512;

export const CLOSED: Failure = { code: 'closed', message: 'This client is closed. Call connect() again.' };
const NOT_DISCARDED: Failure = {
  code: 'closed',
  message: 'Another sign-out came first, so unsent entries may be left.',
};
const OUTDATED: Failure = {
  code: 'outdated',
  message: 'Another version of this app has taken over. Reload the page.',
};
const STUCK: Failure = {
  code: 'worker-unavailable',
  message: 'The worker is stuck. Close the tabs of this app.',
};
const INSECURE: Failure = {
  code: 'insecure-context',
  message: 'Web Locks are missing. Use HTTPS or localhost.',
};

interface SessionEvents {
  /** Where the tab stands, for a new owner. */
  state(): { position: FeedPosition | undefined; watching: boolean };
  message(message: OwnerMessage): void;
  failed(error: Failure): void;
  /** Sends that only this tab knows of, because saving them failed. */
  refusedSends(): CommandBody[];
}

interface Call {
  message: TabMessage & { t: 'call' };
  settle(value: unknown, error?: Failure): void;
}

/**
 * The tab's conversation with the owner, whoever that is at the moment:
 *
 *     owner announced -> hello -> welcome -> commands and calls, all offered again to each new owner
 */
export class Session {
  readonly tab = randomId();
  readonly commands: Commands;
  readonly #options: ConnectOptions;
  readonly #events: SessionEvents;
  readonly #lifetime = new AbortController();
  readonly #calls = new Map<number, Call>();
  /** Ends when the page is hidden for good or for bfcache. */
  #visit = new AbortController();
  #link: WorkerLink | undefined;
  #watchdog: Watchdog | undefined;
  #owner = '';
  #helloId = 0;
  #welcomed = false;
  #lastId = 0;
  #outgoing: TabMessage[] = [];
  #flushDue = false;
  /** Set while there is no point in waiting for the owner. */
  #failure: Failure | undefined;

  constructor(options: ConnectOptions, events: SessionEvents) {
    this.#options = options;
    this.#events = events;
    this.commands = new Commands(options.account, this.tab);
  }

  get closed(): boolean {
    return this.#lifetime.signal.aborted;
  }

  start(): void {
    if (!navigator.locks) {
      this.#fail(INSECURE, true);
      return;
    }
    const listen = <Type extends keyof WindowEventMap>(
      type: Type,
      listener: (event: WindowEventMap[Type]) => void,
    ) => addEventListener(type, listener, { signal: this.#lifetime.signal });
    const nudge = () => this.post({ t: 'nudge' });
    listen('online', nudge);
    listen('focus', nudge);
    listen('visibilitychange' as 'focus', () => document.hidden || nudge());
    listen('pagehide', () => this.#leave());
    listen('pageshow', ({ persisted }) => {
      if (!persisted || !this.#visit.signal.aborted) return;
      this.commands.unstash();
      this.#enter();
    });
    listen('storage', ({ key, newValue }) => {
      if (newValue === null || !isStashKey(this.#options.account, key)) return;
      this.commands.noticeStash();
      this.#flushSoon();
    });
    this.#enter();
  }

  command(body: CommandBody, done: Done): void {
    this.commands.push(body, done);
    if (this.#welcomed && !this.#failure && this.commands.unoffered >= EARLY_FLUSH) this.#flush();
    else this.#flushSoon();
  }

  /** `apply` runs at the answer's exact place among the feed messages, which a promise could not. */
  call<Name extends keyof Calls>(
    name: Name,
    args: Parameters<Calls[Name]>,
    apply?: (value: ReturnType<Calls[Name]>) => void,
  ): Promise<ReturnType<Calls[Name]>> {
    return new Promise((resolve, reject) => {
      const id = ++this.#lastId;
      const settle: Call['settle'] = (value, error) => {
        this.#calls.delete(id);
        if (error) return reject(toError(error));
        apply?.(value as ReturnType<Calls[Name]>);
        resolve(value as ReturnType<Calls[Name]>);
      };
      const message: Call['message'] = { t: 'call', id, name, args };
      this.#calls.set(id, { message, settle });
      this.post(message);
    });
  }

  /** Dropped while there is no owner. */
  post(message: TabMessage): void {
    if (this.#welcomed) this.#outgoing.push(message);
    this.#flushSoon();
  }

  /** With `keep`, what is still unsaved is stashed for the account's next tab. */
  close(keep: boolean): void {
    if (this.closed) return;
    this.#forgetOwner();
    if (keep) this.#leave();
    this.#visit.abort();
    this.#lifetime.abort();
    this.#fail(CLOSED, true);
  }

  #enter(): void {
    this.#visit = new AbortController();
    const { signal } = this.#visit;
    this.#watchdog = new Watchdog(
      {
        isBusy: () => !this.#welcomed || this.commands.count + this.#calls.size > 0,
        ping: () => this.#link?.attached && this.#link.post(this.#owner, [{ t: 'ping' }]),
        stuck: (strikes) => {
          if (!this.#link?.attached) return false;
          if (strikes >= MAX_STRIKES) this.#fail(STUCK, true);
          this.#link.overrule(this.#owner);
          return true;
        },
      },
      signal,
    );
    this.#link = new WorkerLink(
      this.#options,
      this.tab,
      {
        deliver: (owner, messages) => {
          for (const message of messages) this.#receive(owner, message);
        },
        replaced: () => this.#forgetOwner(),
        failed: (error) => this.#fail(error, true),
      },
      signal,
    );
  }

  /** A page in bfcache keeps its locks and is evicted by any message, so it lets go of the worker. */
  #leave(): void {
    this.#flush();
    this.commands.stash(this.#events.refusedSends());
    this.#visit.abort();
    this.#forgetOwner();
  }

  #forgetOwner(): void {
    this.#owner = '';
    this.#welcomed = false;
    this.#outgoing = [];
    this.#watchdog?.expectAnswer();
  }

  #receive(owner: string, message: OwnerMessage): void {
    if (this.#visit.signal.aborted) return;
    if (message.t === 'refused') {
      // A former owner's news can arrive after its successor's.
      if (owner && this.#owner && owner !== this.#owner) return;
      this.#watchdog?.heard();
      this.#fail(message.error, false);
      this.#forgetOwner();
    } else if (message.t === 'owner') {
      if (owner !== this.#owner || message.again) this.#greet(owner);
    } else if (owner === this.#owner) {
      this.#watchdog?.heard();
      if (message.t === 'outdated') this.#fail(OUTDATED, true);
      else if (message.t === 'welcome') this.#begin(message);
      // It is back after missing its deadlines. Its welcome ends the failure, in the status too.
      else if (this.#failure === STUCK) this.#greet(owner);
      else if (this.#welcomed) this.#handle(message);
    }
  }

  #greet(owner: string): void {
    this.#forgetOwner();
    this.#watchdog?.heard();
    this.#owner = owner;
    this.#failure = undefined;
    this.#helloId = ++this.#lastId;
    this.#link?.post(owner, [
      { t: 'hello', id: this.#helloId, version: TAB_PROTOCOL_VERSION, ...this.#events.state() },
    ]);
  }

  #begin(welcome: OwnerMessage & { t: 'welcome' }): void {
    if (welcome.id !== this.#helloId) return;
    this.#welcomed = true;
    this.#failure = undefined;
    this.commands.rewind();
    for (const call of this.#calls.values()) this.#outgoing.push(call.message);
    this.#events.message(welcome);
    this.#flushSoon();
  }

  #handle(message: OwnerMessage): void {
    if (message.t === 'saved') this.commands.saved(message.tab, message.n);
    else if (message.t === 'answer') this.#calls.get(message.id)?.settle(message.value, message.error);
    else if (message.t === 'token') void this.#giveToken(message.refresh);
    else if (message.t === 'signedOut') this.#signedOut(message);
    else this.#events.message(message);
  }

  /** This tab's own sign-outs end here too. Offered to the next owner, they could hit the next sign-in. */
  #signedOut(news: OwnerMessage & { t: 'signedOut' }): void {
    for (const { message, settle } of this.#calls.values()) {
      if (message.name !== 'signOut') continue;
      const [discard] = message.args;
      settle(undefined, discard && !news.discard ? NOT_DISCARDED : undefined);
    }
    this.#events.message(news);
  }

  async #giveToken(refresh: boolean): Promise<void> {
    try {
      const token = await this.#options.getToken?.({ refresh });
      this.post({ t: 'token', token: token ? String(token) : undefined });
    } catch (thrown) {
      const message = `getToken failed: ${toFailure(thrown, '').message}`;
      this.post({ t: 'token', token: undefined, error: { code: 'no-token', message } });
    }
  }

  /** A `final` failure has no next owner coming, so it also refuses whatever is asked until there is one. */
  #fail(error: Failure, final: boolean): void {
    if (final) this.#failure = error;
    this.#events.failed(error);
    this.commands.refuse(error, final);
    if (final || !this.#welcomed) for (const call of this.#calls.values()) call.settle(undefined, error);
  }

  #flushSoon(): void {
    if (this.#flushDue) return;
    this.#flushDue = true;
    queueMicrotask(() => this.#flush());
  }

  #flush(): void {
    this.#flushDue = false;
    if (this.#visit.signal.aborted && !this.closed) {
      // The app's own `pagehide` handler ran after this client's.
      this.commands.stash([]);
    } else if (this.#failure) {
      this.#outgoing = [];
      if (this.commands.count + this.#calls.size > 0) this.#fail(this.#failure, true);
    } else if (this.#welcomed) {
      const messages = [...this.commands.takeOffers(), ...this.#outgoing.splice(0)];
      if (messages.length === 0) return;
      this.#link?.post(this.#owner, messages);
      this.#watchdog?.expectAnswer();
    }
  }
}
