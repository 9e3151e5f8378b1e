import type { FeedPosition } from '../core/feed.ts';
import { type Failure, toError, toFailure } from '../protocol/errors.ts';
import { randomId, TAB_PROTOCOL_VERSION } from '../protocol/names.ts';
import type { Calls, CommandBody, Deploy, OwnerMessage, TabMessage } from '../worker/api.ts';
import { Commands, type Done } from './commands.ts';
import type { ConnectOptions } from './options.ts';
import { persistWhenWaiting } from './persistence.ts';
import { isConcerned, nextPhase, type Phase, type PhaseEvent, STUCK } from './session-phase.ts';
import { Staging } from './staging.ts';
import { eraseUnreadable, isStashKey } from './stash.ts';
import { Watchdog } from './watchdog.ts';
import { WorkerSupervisor } from './worker-supervisor.ts';

/** After this many missed deadlines in a row, the app is told. The tab still keeps trying. */
const MAX_STRIKES = 3;
/** A long burst leaves in pieces of at least this many, so that the worker and the server start while the tab goes on. */
const EARLY_FLUSH = 512;

/** The errors of a transaction that certainly saved nothing. */
const ABORTS = ['storage-full', 'storage-unavailable'];

export { CLOSED } from './session-phase.ts';

const NOT_DISCARDED: Failure = {
  code: 'closed',
  message: 'Another sign-out came first, so unsent entries may be left.',
};
const INSECURE: Failure = {
  code: 'insecure-context',
  message: 'Web Locks are missing. Use HTTPS or localhost.',
};

interface SessionEvents {
  /** Where the tab stands, for a new owner. */
  state(): { position: FeedPosition | undefined };
  message(message: OwnerMessage): void;
  failed(error: Failure): void;
  /** A page that was loaded later has brought another build. */
  outdated(): void;
  /** Sends that only this tab knows of, because saving them failed. */
  failedSends(): CommandBody[];
}

interface Call {
  message: TabMessage & { t: 'call' };
  settle(value: unknown, error?: Failure): void;
}

/** The tab's conversation with whoever is the owner. Commands and calls are offered again to each new one. */
export class Session {
  readonly tab = randomId();
  readonly commands: Commands;
  readonly staging = new Staging({
    stage: (blobs) => this.call('stage', [blobs]),
    release: (body, done) => this.#queue(body, done),
  });
  readonly #options: ConnectOptions;
  readonly #events: SessionEvents;
  readonly #lifetime = new AbortController();
  readonly #calls = new Map<number, Call>();
  readonly #noteWaiting = persistWhenWaiting();
  #phase: Phase = { is: 'seeking' };
  /** Ends when the page is hidden for good or for bfcache, and the supervisor and the watchdog with it. */
  #visit = new AbortController();
  #supervisor: WorkerSupervisor | undefined;
  #watchdog: Watchdog | undefined;
  /** Of the worker that this page was loaded with. */
  #build: string | undefined;
  #lastId = 0;
  #outgoing: TabMessage[] = [];
  #flushDue = false;

  constructor(options: ConnectOptions, events: SessionEvents) {
    this.#options = options;
    this.#events = events;
    this.commands = new Commands(options.account, this.tab, (error) =>
      events.message({ t: 'problem', error }),
    );
  }

  get closed(): boolean {
    return this.#phase.is === 'closed';
  }

  /** The commands that the owner has yet to save, and the size of their payloads. */
  get unsaved(): { count: number; bytes: number } {
    const { commands, staging } = this;
    return { count: commands.count + staging.count, bytes: commands.bytes + staging.bytes };
  }

  start(): void {
    if (!navigator.locks) {
      this.#advance({ t: 'givenUp', error: INSECURE });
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
      if (!persisted || !this.#advance({ t: 'shown' })) return;
      this.commands.unstash();
      this.#enter();
    });
    listen('storage', ({ key, newValue }) => {
      if (newValue === null || !isStashKey(this.#options.account, key)) return;
      this.commands.noticeStash();
      // A tab that is leaving would write its own stash again, and two of them would never stop.
      if (this.#phase.is === 'joined') this.#flushSoon();
    });
    this.#enter();
  }

  command(body: CommandBody, done: Done): void {
    this.staging.add(body, done);
  }

  #queue(body: CommandBody, done: Done): void {
    this.commands.push(body, done);
    const { unoffered, count } = this.commands;
    if (this.#phase.is === 'joined' && unoffered >= Math.max(EARLY_FLUSH, count / 4)) this.#flush();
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
    if (this.#phase.is === 'joined') this.#outgoing.push(message);
    this.#flushSoon();
  }

  /** With `keep`, what is still unsaved is stashed for the account's next tab. */
  close(keep: boolean): void {
    if (this.closed) return;
    this.#advance({ t: 'ownerLost' });
    if (keep) this.#leave();
    this.#visit.abort();
    this.#lifetime.abort();
    this.#advance({ t: 'closed' });
  }

  #enter(): void {
    this.#visit = new AbortController();
    const visit = this.#visit.signal;
    this.#watchdog = new Watchdog(
      {
        isBusy: () => this.#phase.is !== 'joined' || this.#isWaiting,
        ping: () => this.#supervisor?.attached && this.#send([{ t: 'ping' }]),
        stuck: (strikes) => {
          if (!this.#supervisor?.attached) return false;
          if (strikes >= MAX_STRIKES) this.#advance({ t: 'givenUp', error: STUCK });
          this.#supervisor.overrule(this.#phase.owner ?? '');
          return true;
        },
      },
      visit,
    );
    this.#supervisor = new WorkerSupervisor(
      this.#options,
      this.tab,
      {
        deliver: (owner, messages) => {
          for (const message of messages) if (!visit.aborted) this.#receive(owner, message);
        },
        replaced: () => this.#advance({ t: 'ownerLost' }),
        identified: (build) => {
          this.#build ??= build;
        },
        failed: (error) => this.#advance({ t: 'givenUp', error }),
      },
      visit,
    );
  }

  /** A page in bfcache keeps its locks and is evicted by any message, so it lets go of the worker. */
  #leave(): void {
    this.staging.releaseAll();
    this.#flush();
    this.commands.stash(this.#events.failedSends());
    this.#visit.abort();
    this.#advance({ t: 'hidden' });
  }

  /** The only place where the phase changes. It does what the new phase begins with, and says if there is one. */
  #advance(event: PhaseEvent): boolean {
    const phase = nextPhase(this.#phase, event);
    if (phase === this.#phase) return false;
    this.#phase = phase;
    this.#outgoing = [];
    this.#watchdog?.expectAnswer();
    if (phase.is === 'greeting') {
      const state = { ...this.#events.state(), hasStashed: this.commands.hasStashed };
      this.#send([{ t: 'hello', id: phase.helloId, version: TAB_PROTOCOL_VERSION, ...state }]);
    } else if (phase.is === 'joined') {
      this.#supervisor?.recovered();
      this.commands.rewind();
      for (const call of this.#calls.values()) this.post(call.message);
      this.#flushSoon();
    } else if ('error' in phase && event.t !== 'ownerLost') {
      this.#failAll(phase.error);
    }
    return true;
  }

  #receive(from: string, message: OwnerMessage): void {
    if (message.t === 'ownerFailed') {
      if (isConcerned(this.#phase, from)) this.#ownerFailed(from, message.error);
      return;
    }
    if (message.t === 'owner' && message.deploy && this.#isBehind(message.deploy)) this.#events.outdated();
    const changed = this.#advance({ t: 'heard', from, message, helloId: ++this.#lastId });
    if (from !== this.#phase.owner) return;
    // Neither an announcement that is repeated nor the welcome to an earlier hello is news.
    if (changed || message.t !== 'owner') this.#watchdog?.heard();
    const isNews = changed || (message.t !== 'owner' && message.t !== 'welcome');
    if (isNews && this.#phase.is === 'joined') this.#handle(message);
  }

  #isBehind({ build, startedAt }: Deploy): boolean {
    return build !== (this.#build ?? build) && startedAt > performance.timeOrigin;
  }

  /** Another owner is coming, and gets a try at whatever this one had been offered. */
  #ownerFailed(from: string, error: Failure): void {
    const hadJoined = this.#phase.is === 'joined';
    this.#watchdog?.heard();
    this.#advance({ t: 'ownerLost' });
    // When WebKit's network process dies, no worker from before can open IndexedDB again. A new one can.
    if (!from && error.code === 'storage-unavailable' && this.#supervisor?.renew()) return;
    this.#events.failed(error);
    this.commands.fail(error, hadJoined && ABORTS.includes(error.code) ? 'aborted' : 'owner');
    if (!hadJoined) this.#failCalls(error);
  }

  #handle(message: OwnerMessage): void {
    if (message.t === 'status') this.#noteWaiting(message.status.waiting);
    if (message.t === 'saved') this.commands.saved(message.tab, message.n);
    else if (message.t === 'unreadableStash') this.commands.dropStash(message.stash);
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
    if (news.discard) eraseUnreadable(this.#options.account);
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

  #failAll(error: Failure): void {
    this.#events.failed(error);
    this.commands.fail(error, 'final');
    this.#failCalls(error);
  }

  #failCalls(error: Failure): void {
    for (const call of this.#calls.values()) call.settle(undefined, error);
  }

  get #isWaiting(): boolean {
    return this.commands.count + this.#calls.size > 0;
  }

  #flushSoon(): void {
    if (this.#flushDue) return;
    this.#flushDue = true;
    queueMicrotask(() => this.#flush());
  }

  #flush(): void {
    this.#flushDue = false;
    const phase = this.#phase;
    if (phase.is === 'away') {
      // The app sent from a `pagehide` handler that ran after this client's, so the stash lacks that command.
      this.staging.releaseAll();
      this.commands.stash([]);
    } else if ('error' in phase) {
      if (this.#isWaiting) this.#failAll(phase.error);
    } else if (phase.is === 'joined') {
      const messages = [...this.commands.takeOffers(), ...this.#outgoing.splice(0)];
      if (messages.length === 0) return;
      this.#send(messages);
      this.#watchdog?.expectAnswer();
    }
  }

  /** A message that names no owner makes the owner announce itself. */
  #send(messages: TabMessage[]): void {
    const stamped = messages.map((message) => ({ ...message, stamp: this.#lastId }));
    this.#supervisor?.post(this.#phase.owner ?? '', stamped);
  }
}
