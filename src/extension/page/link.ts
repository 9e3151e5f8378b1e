import { randomId } from '../../protocol/names.ts';
import {
  type Answer,
  type FromPage,
  type PageConfig,
  type PageRequest,
  SWITCHED_OFF,
  TO_EXTENSION,
  TO_PAGE,
  type ToPage,
} from '../messages.ts';
import { matchUrl } from '../rules/match.ts';

/** How long a send made as the page loads waits for the rules. */
const CONFIG_DEADLINE_MS = 2000;
/** While a call is held. It also keeps Firefox from suspending the background. */
const PING_MS = 4000;
const METHODS = ['POST', 'PUT', 'PATCH'];
const GONE: Answer = { t: 'error', message: 'tabpost stopped before the answer came. See its popup.' };

/** The page's end of the link to the extension, through the relay in the content script. */
export class PageLink {
  config: PageConfig | undefined;
  readonly #name = randomId();
  readonly #configured = Promise.withResolvers<void>();
  readonly #held = new Map<string, (answer: Answer) => void>();
  #count = 0;
  /** Set while a body is being read, so that a later send can't overtake it. */
  #queue: Promise<unknown> | undefined;
  #pinger: ReturnType<typeof setInterval> | undefined;

  constructor() {
    document.addEventListener(TO_PAGE, (event) => this.#receive(JSON.parse((event as CustomEvent).detail)));
    setTimeout(() => this.#configure(this.config ?? SWITCHED_OFF), CONFIG_DEADLINE_MS);
  }

  nextId(): string {
    return `${this.#name}:${++this.#count}`;
  }

  /** Returns whether a relay took it. */
  post(message: FromPage): boolean {
    const event = new CustomEvent(TO_EXTENSION, { detail: JSON.stringify(message), cancelable: true });
    return !document.dispatchEvent(event);
  }

  /** Whether a rule may take this request. The extension has the last word. */
  wants(method: string, url: URL): boolean {
    if (!this.config) return METHODS.includes(method);
    return this.config.requests.some((rule) => rule.method === method && matchUrl(rule.url, url));
  }

  learnsFrom(method: string): boolean {
    return this.config?.learning === true && METHODS.includes(method);
  }

  /**
   * Offers a request, in the same task if its body is at hand. After `signal` aborts, the request still goes
   * out and the promise may never settle.
   */
  hold(request: PageRequest | Promise<PageRequest | undefined>, signal: AbortSignal): Promise<Answer> {
    return new Promise((resolve) => {
      const offer = (ready: PageRequest | undefined) => this.#offer(ready, signal, resolve);
      if (!(request instanceof Promise) && this.config && !this.#queue) return offer(request);
      const turn = Promise.all([request, this.#queue, this.#configured.promise]).then(([ready]) => {
        if (this.#queue === turn) this.#queue = undefined;
        offer(ready);
      });
      this.#queue = turn;
    });
  }

  #offer(request: PageRequest | undefined, signal: AbortSignal, settle: (answer: Answer) => void): void {
    const id = this.nextId();
    this.#held.set(id, settle);
    if (
      !request ||
      !this.wants(request.method, new URL(request.url)) ||
      !this.post({ t: 'send', id, request })
    ) {
      this.#settle(id, { t: 'pass' });
      return;
    }
    const abandon = () => this.#held.delete(id) && this.post({ t: 'abandon', id });
    if (signal.aborted) abandon();
    else signal.addEventListener('abort', abandon);
    this.#watch();
  }

  /** An extension that is reloading is back within one ping. */
  #watch(): void {
    let misses = 0;
    this.#pinger ??= setInterval(() => {
      if (this.#held.size === 0) {
        clearInterval(this.#pinger);
        this.#pinger = undefined;
      } else if (this.post({ t: 'ping' })) misses = 0;
      else if (++misses > 1) this.#receive({ t: 'gone' });
    }, PING_MS);
  }

  #receive(message: ToPage): void {
    if ('id' in message) {
      this.#settle(message.id, message);
    } else if (message.t === 'config') {
      // It may come from a new host, which knows the entries but not who is waiting for them.
      for (const id of this.#held.keys()) this.post({ t: 'resume', id });
      this.#configure(message.config);
    } else if (message.t === 'gone') {
      for (const id of this.#held.keys()) this.#settle(id, GONE);
      this.#configure(this.config ?? SWITCHED_OFF);
    } else if (this.#held.size > 0) {
      this.post({ t: 'ping' });
    }
  }

  #configure(config: PageConfig): void {
    this.config = config;
    this.#configured.resolve();
  }

  #settle(id: string, answer: Answer): void {
    this.#held.get(id)?.(answer);
    this.#held.delete(id);
  }
}
