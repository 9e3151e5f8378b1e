import { type Backoff, backoffMs } from '../core/backoff.ts';
import { toFailure } from '../protocol/errors.ts';
import { watchLife } from '../protocol/liveness.ts';
import { accountScope } from '../protocol/names.ts';
import type { Deploy, OwnerMessage, TabMessage } from './api.ts';
import type { WorkerOptions } from './options.ts';
import { Owner } from './owner.ts';

/** Short at its longest, because a tab with something to save is waiting for the answer. */
const STORAGE_RETRY: Backoff = { firstMs: 50, growth: 2, maxMs: 3000 };
/** A term that lasted this long ends the run of failures. */
const HEALTHY_MS = 10_000;
/** How long a newer build whose storage has failed leaves an older owner alone. */
const SUCCESSION_RETRY: Backoff = { firstMs: 30_000, growth: 2, maxMs: 3_600_000 };

type Relayed =
  | ({ t: 'who' } & Deploy)
  | ({ t: 'owner'; owner: string } & Deploy)
  | { t: 'yield'; owner: string }
  | { t: 'up'; owner: string; tab: string; messages: TabMessage[] }
  /** To every tab when `tab` is absent. */
  | { t: 'down'; owner: string; tab?: string; messages: OwnerMessage[] };

export type Recipient = (owner: string, messages: OwnerMessage[]) => void;

/**
 * A worker's part in one account's election. Every worker queues for the account's Web Lock; the one that
 * holds it runs the owner, and the others relay for their tabs over a BroadcastChannel.
 *
 *     queued -> owner -> (fenced, robbed, asked to yield, or storage failed) -> queued
 */
export class Election {
  readonly #account: string;
  readonly #options: WorkerOptions;
  readonly #deploy: Deploy;
  /** Read once: `tabpost/testing` gives each test its own, and the last test's worker must not queue there. */
  readonly #locks = navigator.locks;
  readonly #channel: BroadcastChannel;
  /** For a moment a tab can have two ports here, and the one that attached last may be the one it gave up on. */
  readonly #tabs = new Map<string, Set<Recipient>>();
  /** Tabs heard through another worker. A port that one of them still has here may be dead. */
  readonly #relayedTabs = new Set<string>();
  #owner: Owner | undefined;
  #lastOwnerId = '';
  /** Present while waiting for the lock. */
  #queued: AbortController | undefined;
  #failures = 0;
  #successions = 0;
  #nextSuccession: ReturnType<typeof setTimeout> | undefined;

  constructor(account: string, options: WorkerOptions, build: string) {
    this.#account = account;
    this.#options = options;
    this.#deploy = { build, startedAt: 0 };
    this.#channel = new BroadcastChannel(accountScope(account));
    this.#channel.onmessage = ({ data }) => {
      if (this.#owner && data.t === 'up') this.#noteRelayed(data.tab);
      this.#hear(data);
    };
    this.#queue(false);
  }

  attach(tab: string, recipient: Recipient, pageStartedAt = 0): void {
    this.#notePage(pageStartedAt);
    this.#tabs.set(tab, new Set(this.#tabs.get(tab)).add(recipient));
    // Every tab is told, since this page may be the one that makes the others outdated.
    if (this.#owner) this.#announce(this.#owner);
    else this.#askWho();
  }

  detach(tab: string, recipient: Recipient): void {
    const recipients = this.#tabs.get(tab);
    if (recipients?.delete(recipient) && recipients.size === 0) this.#tabs.delete(tab);
  }

  post(owner: string, tab: string, messages: TabMessage[]): void {
    const up: Relayed = { t: 'up', owner, tab, messages };
    if (this.#owner) this.#hear(up);
    else this.#relay(up);
  }

  steal(owner: string): void {
    // Several tabs miss the same deadline, and only the first to complain is still right. A tab names no
    // owner when the lock's holder has not got as far as announcing itself.
    if (!this.#queued || (owner && this.#lastOwnerId && owner !== this.#lastOwnerId)) return;
    this.#queued.abort();
    this.#queue(true);
  }

  #queue(steal: boolean): void {
    const queued = new AbortController();
    const term = new AbortController();
    this.#queued = steal ? undefined : queued;
    const serve = () => {
      if (queued.signal.aborted) return undefined;
      this.#queued = undefined;
      return this.#serve(term);
    };
    this.#locks
      .request(accountScope(this.#account), steal ? { steal } : { signal: queued.signal }, serve)
      // Rejected when the lock is stolen.
      .catch(() => term.abort())
      .then(() => {
        if (queued.signal.aborted) return;
        const delayMs = this.#failures && backoffMs(STORAGE_RETRY, this.#failures, Math.random());
        setTimeout(() => this.#queue(false), delayMs);
      });
  }

  /** Resolves, and so releases the lock, when the term ends. */
  #serve(term: AbortController): Promise<unknown> {
    const { signal } = term;
    const startedAt = performance.now();
    let id = '';
    const stop = (thrown?: unknown) => {
      if (signal.aborted) return;
      const error = thrown ? toFailure(thrown, 'worker-failed') : undefined;
      const failed = error && error.code !== 'fenced';
      if (!failed || performance.now() - startedAt > HEALTHY_MS) this.#failures = 0;
      if (failed) {
        this.#failures += 1;
        this.#deliver({ t: 'down', owner: id, messages: [{ t: 'ownerFailed', error }] });
      }
      term.abort();
    };
    const deliver = (tab: string, messages: OwnerMessage[]) => {
      if (!signal.aborted) this.#deliver({ t: 'down', owner: id, tab, messages });
    };
    Owner.start({ account: this.#account, options: this.#options, signal, stop, deliver }).then((owner) => {
      if (signal.aborted) return;
      id = owner.id;
      this.#owner = owner;
      this.#announce(owner);
    }, stop);
    return new Promise((resolve) => signal.addEventListener('abort', resolve)).then(() => {
      this.#owner = undefined;
    });
  }

  #hear(message: Relayed): void {
    const owner = this.#owner;
    if (message.t === 'who' && message.build === this.#deploy.build) this.#notePage(message.startedAt);
    if (message.t === 'down') {
      this.#deliverLocally(message);
    } else if (message.t === 'owner') {
      const { build, startedAt } = this.#deploy;
      const isNewer = build !== message.build && startedAt > message.startedAt;
      // A build that can't open the database must not keep unseating one that can.
      if (isNewer && this.#failures > 0) this.#succeedLater();
      // Its tabs wait for the hand-over, since the older build may not understand them.
      if (isNewer && this.#failures === 0) this.#relay({ t: 'yield', owner: message.owner });
      else this.#meet(message.owner, message);
    } else if (owner && message.t !== 'who' && message.owner === owner.id) {
      if (message.t === 'yield') owner.stop();
      else for (const posted of message.messages) owner.receive(message.tab, posted);
    } else if (owner && message.t !== 'yield') {
      this.#announce(owner);
    }
  }

  #succeedLater(): void {
    const tryAgain = () => {
      this.#nextSuccession = undefined;
      this.#failures = 0;
      this.#askWho();
    };
    this.#nextSuccession ??= setTimeout(tryAgain, backoffMs(SUCCESSION_RETRY, ++this.#successions, 0));
  }

  #noteRelayed(tab: string): void {
    if (this.#relayedTabs.has(tab)) return;
    this.#relayedTabs.add(tab);
    watchLife(tab, () => this.#relayedTabs.delete(tab));
  }

  #notePage(startedAt: number): void {
    this.#deploy.startedAt = Math.max(this.#deploy.startedAt, startedAt);
  }

  #askWho(): void {
    this.#relay({ t: 'who', ...this.#deploy });
  }

  #announce({ id }: Owner): void {
    this.#relay({ t: 'owner', owner: id, ...this.#deploy });
    this.#meet(id, this.#deploy);
  }

  #meet(owner: string, deploy: Deploy): void {
    this.#lastOwnerId = owner;
    this.#deliverLocally({ t: 'down', owner, messages: [{ t: 'owner', deploy }] });
  }

  #deliver(down: Relayed & { t: 'down' }): void {
    this.#deliverLocally(down);
    const { tab } = down;
    if (tab === undefined || !this.#tabs.has(tab) || this.#relayedTabs.has(tab)) this.#relay(down);
  }

  #deliverLocally({ owner, tab, messages }: Relayed & { t: 'down' }): void {
    for (const each of tab === undefined ? this.#tabs.keys() : [tab]) {
      for (const recipient of this.#tabs.get(each) ?? []) recipient(owner, messages);
    }
  }

  #relay(message: Relayed): void {
    this.#channel.postMessage(message);
  }
}
