import { type Failure, isAuthFailure, toError, toFailure } from '../protocol/errors.ts';
import type { SignIns } from '../transports/transport.ts';
import type { Tabs } from './tabs.ts';

/** How long one tab gets before the next is asked as well. */
const NEXT_TAB_MS = 1000;
/** How long all of them get. A slow answer still counts until then. */
const DEADLINE_MS = 20_000;

/** Gets the token from whichever tab answers first, and keeps it in memory only. */
export class Tokens {
  readonly #tabs: Tabs;
  readonly #account: string;
  readonly #signIns: SignIns | undefined;
  #token: string | undefined;
  #known = false;
  #needsRefresh = false;
  #request: Promise<string | undefined> | undefined;
  #answer: ((token: string | undefined, error?: Failure) => void) | undefined;

  constructor(tabs: Tabs, account: string, signIns: SignIns | undefined) {
    this.#tabs = tabs;
    this.#account = account;
    this.#signIns = signIns;
  }

  async get(refresh?: boolean): Promise<string | undefined> {
    if (refresh) this.refuse();
    // With no tab left to ask, the last token is the best there is.
    if ((this.#known && !this.#needsRefresh) || this.#tabs.attached.size === 0) return this.#token;
    return this.#askOnce();
  }

  /** Runs a read, and if its token is refused, once more with a fresh one. */
  async run<Value>(read: () => Value | Promise<Value>): Promise<Value> {
    try {
      return await read();
    } catch (thrown) {
      if (!isAuthFailure(toFailure(thrown, ''))) throw thrown;
      this.refuse();
      return read();
    }
  }

  /** The page may have a newer token by now. The one in hand is used until it answers. */
  renew(): void {
    if (this.#token) this.#askOnce().catch(() => undefined);
  }

  /** Rejects if there is no token, and the browser's cookies may be another account's by now. */
  async confirmSignIn(): Promise<void> {
    await this.#signIns?.confirm(this.#account).catch(async (error) => {
      if (!(await this.get())) throw error;
    });
  }

  refuse(): void {
    this.#needsRefresh = true;
  }

  receive(token: string | undefined, error?: Failure): void {
    this.#answer?.(token, error);
  }

  #askOnce(): Promise<string | undefined> {
    this.#request ??= this.#ask().finally(() => {
      this.#request = this.#answer = undefined;
    });
    return this.#request;
  }

  #ask(): Promise<string | undefined> {
    return new Promise((resolve, reject) => {
      const asked = new Set<string>();
      let failures = 0;
      let waitedMs = 0;
      const askNext = () => {
        // Newest first: an old tab is the likeliest to be frozen.
        const tab = [...this.#tabs.attached.keys()].findLast((candidate) => !asked.has(candidate));
        if (tab) this.#tabs.send(tab, { t: 'token', refresh: this.#needsRefresh });
        return tab && asked.add(tab);
      };
      const fail = (error: Failure) => {
        clearInterval(timer);
        reject(toError(error));
      };
      const timer = setInterval(() => {
        waitedMs += NEXT_TAB_MS;
        if (waitedMs < DEADLINE_MS && this.#tabs.attached.size > 0) askNext();
        else fail({ code: 'no-token', message: 'No tab answered getToken in time.' });
      }, NEXT_TAB_MS);

      this.#answer = (token, error) => {
        if (error) {
          failures += 1;
          if (!askNext() && failures >= asked.size) fail(error);
          return;
        }
        clearInterval(timer);
        this.#token = token;
        this.#known = true;
        this.#needsRefresh = false;
        resolve(token);
      };
      askNext();
    });
  }
}
