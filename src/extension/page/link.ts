import { randomId } from '../../protocol/names.ts';
import {
  type Answer,
  type FromPage,
  type PageConfig,
  type PageRequest,
  PRESS_MS,
  SWITCHED_OFF,
  TO_EXTENSION,
  TO_PAGE,
  type ToPage,
} from '../messages.ts';
import { matchUrl, widen } from '../rules/match.ts';

/** How long a send made as the page loads waits for the rules. */
const CONFIG_DEADLINE_MS = 2000;
/** While a call is held. It also keeps Firefox from suspending the background. */
const PING_MS = 4000;
/** An app saves its draft within this time of a key. */
const TYPING_MS = 5000;
const METHODS = ['POST', 'PUT', 'PATCH'];
const GONE: Answer = { t: 'error', message: 'tabpost stopped before the answer came. See its popup.' };

export type Ending = Omit<FromPage & { t: 'ended' }, 't' | 'id'>;
type Serialised = PageRequest | Promise<PageRequest | undefined>;
/** `report` tells the host how the page's own request ended. If that says `isHeld`, another answer follows. */
type Settle = (answer: Answer, report: (ending: Ending) => void) => void;

/** The page's end of the link to the extension, through the relay in the content script. */
export class PageLink {
  config: PageConfig | undefined;
  readonly #name = randomId();
  readonly #configured = Promise.withResolvers<void>();
  readonly #held = new Map<string, Settle>();
  /** Where requests have gone while the user typed. */
  readonly #routine = new Set<string>();
  #count = 0;
  #pressedAt = -Infinity;
  #typedAt = -Infinity;
  /** Set while a body is being read, so that a later send can't overtake it. */
  #queue: Promise<unknown> | undefined;
  #pinger: ReturnType<typeof setInterval> | undefined;

  constructor() {
    document.addEventListener(TO_PAGE, (event) => this.#receive(JSON.parse((event as CustomEvent).detail)));
    setTimeout(() => this.#configure(this.config ?? SWITCHED_OFF), CONFIG_DEADLINE_MS);
  }

  /** Whether the user has just pressed Enter or a button, with typed text in a field. */
  get followsPress(): boolean {
    return performance.now() - this.#pressedAt < PRESS_MS;
  }

  nextId(): string {
    return `${this.#name}:${++this.#count}`;
  }

  /** Returns whether a relay took it. */
  post(message: FromPage): boolean {
    const event = new CustomEvent(TO_EXTENSION, { detail: JSON.stringify(message), cancelable: true });
    return !document.dispatchEvent(event);
  }

  /**
   * What to do with a request: offer it, since a rule may take it; watch it, since it may be a send; or nothing.
   * The extension has the last word.
   */
  sort(method: string, url: URL): 'offer' | 'watch' | undefined {
    if (!METHODS.includes(method)) return undefined;
    const { followsPress } = this;
    const fits = (pattern: string) => matchUrl(pattern, url) || (followsPress && widen(pattern, url));
    if (this.config?.requests.some((rule) => rule.method === method && fits(rule.url)) ?? true)
      return 'offer';
    if (!followsPress && performance.now() - this.#typedAt < TYPING_MS) this.#routine.add(endpointOf(url));
    return followsPress ? 'watch' : undefined;
  }

  /** Shows the host a request that is on its way. Returns the function that reports its end. */
  watch(request: Serialised): (ending: Ending) => void {
    const id = this.nextId();
    const show = (ready: PageRequest | undefined) =>
      ready && this.post({ t: 'sample', id, request: ready, isRoutine: this.#isRoutine(ready) });
    const shown = request instanceof Promise ? request.then(show) : Promise.resolve(show(request));
    return (ending) => void shown.then(() => this.post({ t: 'ended', id, ...ending }));
  }

  /**
   * Offers a request, in the same task if its body is at hand. After `signal` aborts, the request still goes
   * out and `settle` may never be called.
   */
  hold(request: Serialised, signal: AbortSignal | undefined, settle: Settle): void {
    if (!(request instanceof Promise) && this.config && !this.#queue) {
      this.#offer(request, signal, settle);
      return;
    }
    const turn = Promise.all([request, this.#queue, this.#configured.promise]).then(([ready]) => {
      if (this.#queue === turn) this.#queue = undefined;
      this.#offer(ready, signal, settle);
    });
    this.#queue = turn;
  }

  #offer(request: PageRequest | undefined, signal: AbortSignal | undefined, settle: Settle): void {
    const id = this.nextId();
    const use = request && this.sort(request.method, new URL(request.url));
    this.#held.set(id, settle);
    if (
      !request ||
      use !== 'offer' ||
      !this.post({ t: 'send', id, request, isRoutine: this.#isRoutine(request) })
    ) {
      this.#held.delete(id);
      settle({ t: 'pass' }, request && use === 'watch' ? this.watch(request) : () => undefined);
      return;
    }
    const abandon = () => this.#held.delete(id) && this.post({ t: 'abandon', id });
    if (signal?.aborted) abandon();
    else signal?.addEventListener('abort', abandon);
    this.#keepInTouch();
  }

  #isRoutine({ url }: PageRequest): boolean {
    return this.#routine.has(endpointOf(new URL(url)));
  }

  /** An extension that is reloading is back within one ping. */
  #keepInTouch(): void {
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
    } else if (message.t === 'press') {
      this.#pressedAt = performance.now();
    } else if (message.t === 'typing') {
      this.#typedAt = performance.now();
    } else if (message.t === 'config') {
      // It may come from a new host, which knows the entries but not who is waiting for them.
      for (const id of this.#held.keys()) {
        if (message.config.isOn) this.post({ t: 'resume', id });
        else this.#settle(id, GONE);
      }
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
    const settle = this.#held.get(id);
    // The host makes the request itself unless it hears `going`, as when this tab was frozen.
    if (!settle || (answer.t === 'go' && (Date.now() > answer.until || !this.post({ t: 'going', id }))))
      return;
    this.#held.delete(id);
    settle(answer, (ending) => {
      if (ending.isHeld) this.#held.set(id, settle);
      this.post({ t: 'ended', id, ...ending });
      this.#keepInTouch();
    });
  }
}

function endpointOf({ origin, pathname, search }: URL): string {
  return origin + pathname + search.replace(/\d+/g, '');
}
