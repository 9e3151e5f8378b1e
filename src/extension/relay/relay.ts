/**
 * The content script. It carries a page's messages to the host over a runtime port, whose sender the browser
 * vouches for. Nothing of the extension is web-accessible, so a page has no other way in.
 */
import { type Browser, browser } from 'wxt/browser';
import {
  type FromPage,
  type FromRelay,
  type Notice,
  type PageConfig,
  PORT_NAME,
  TO_EXTENSION,
  TO_PAGE,
  type ToPage,
  type ToRelay,
} from '../messages.ts';
import { background } from '../services.ts';
import { watchFrames } from './frames.ts';
import { showNotice } from './notice.ts';
import { Presses } from './presses.ts';
import { putBack } from './put-back.ts';
import { reportLanding, reportTokens, watchSignIns } from './signs.ts';

const CONNECT_DEADLINE_MS = 5000;
/** Typing keeps the host awake, because a press may unload the page before a new port could open. */
const TYPING_PING_MS = 5000;
/** Two processes read the clock a little apart. */
const CLOCK_SLACK_MS = 100;

export function startRelay(): void {
  const scope = globalThis as { tabpostRelay?: Relay };
  if (!scope.tabpostRelay?.isAlive) scope.tabpostRelay = new Relay();
  scope.tabpostRelay.connect();
}

class Relay {
  readonly #runtime = browser.runtime;
  readonly #presses = new Presses({ typed: () => this.#typed(), tell: (message) => this.#pressed(message) });
  readonly #blanks = new WeakSet<Document>();
  #config: PageConfig | undefined;
  /** Set once the host has answered on it. */
  #port: Browser.runtime.Port | undefined;
  /** Present while connecting. */
  #waiting: FromRelay[] | undefined;
  #pingedAt = 0;

  constructor() {
    document.addEventListener(TO_EXTENSION, (event) => {
      if (!this.isAlive || event.defaultPrevented) return;
      const { gestureAt } = this.#presses;
      this.#tell({ t: 'page', json: (event as CustomEvent).detail, at: Date.now(), gestureAt });
      event.preventDefault();
    });
    // The browser closes the port of a page that enters bfcache, and doesn't tell the page.
    addEventListener('pageshow', ({ persisted }) => {
      if (!persisted || !this.isAlive) return;
      this.#port?.disconnect();
      this.#port = undefined;
      this.connect();
    });
    this.#watch(window);
    const around = frameElement?.ownerDocument.defaultView;
    if (around) this.#presses.listenForButtons(around);
  }

  /** False once the extension has been reloaded, switched off or removed. */
  get isAlive(): boolean {
    return this.#runtime.id !== undefined;
  }

  connect(): void {
    if (this.#port || this.#waiting) return;
    const waiting: FromRelay[] = [];
    this.#waiting = waiting;
    const giveUp = () => {
      if (this.#waiting !== waiting) return;
      this.#waiting = undefined;
      passBack(waiting);
      toPage({ t: 'gone' });
    };
    setTimeout(giveUp, CONNECT_DEADLINE_MS);
    background
      .wake()
      .then(() => this.#open(giveUp))
      .catch(giveUp);
  }

  #watch(view: Window): void {
    this.#presses.listen(view);
    if (this.#blanks.has(view.document)) return;
    this.#blanks.add(view.document);
    watchFrames(view, {
      blank: (inner) => this.#watch(inner),
      foreign: (origin) => this.#report({ t: 'embed', origin }),
    });
  }

  #open(giveUp: () => void): void {
    const port = this.#runtime.connect({ name: PORT_NAME });
    port.onMessage.addListener((message: ToRelay) => {
      this.#port ??= port;
      const waiting = this.#waiting ?? [];
      this.#waiting = undefined;
      if (message.t === 'config' && !message.config.isOn) {
        // The host is hanging up, and would hear nothing more.
        this.#port = undefined;
        passBack(waiting);
      } else for (const each of waiting) this.#tell(each);
      this.#receive(message);
    });
    port.onDisconnect.addListener(() => {
      // Reading it marks it as handled.
      void this.#runtime.lastError;
      if (this.#port !== port) return giveUp();
      this.#port = undefined;
      toPage({ t: 'down' });
    });
  }

  #receive(message: ToRelay): void {
    if (message.t === 'notice') this.#show(message.notice);
    else if (message.t === 'put') this.#tell({ t: 'put', isDone: putBack(message.parts, this.#presses) });
    else toPage(message);
    if (message.t === 'config') this.#configure(message.config);
  }

  #configure(config: PageConfig): void {
    const before = this.#config;
    this.#config = config;
    if (config.wantsTokens && !before?.wantsTokens) reportTokens(this.#report);
    if (!config.isOn) showNotice(undefined);
    if (before) return;
    const isFormReply = Date.now() - performance.now() >= (config.formSince ?? Infinity) - CLOCK_SLACK_MS;
    if (isFormReply) reportLanding(this.#report);
    watchSignIns(this.#report, isFormReply);
  }

  #show(notice: Notice | undefined): void {
    showNotice(notice);
    if (!notice?.goTo || this.#presses.hasUnsentText) return;
    const isHere = notice.goTo === location.href.split('#')[0];
    if (isHere) location.reload();
    else location.assign(notice.goTo);
  }

  #typed(): void {
    toPage({ t: 'typing' });
    if (this.#port && Date.now() - this.#pingedAt < TYPING_PING_MS) return;
    this.#pingedAt = Date.now();
    this.#report({ t: 'ping' });
  }

  #pressed(message: FromRelay): void {
    this.#report(message);
    const isPress = message.t === 'press' || message.t === 'submit';
    if (isPress && this.#config?.isOn !== false) toPage({ t: 'press' });
  }

  /** A page that is not protected says nothing of its own accord. */
  readonly #report = (message: FromRelay): void => {
    if (this.isAlive && this.#config?.isOn !== false) this.#tell(message);
  };

  #tell(message: FromRelay): void {
    if (this.#port) {
      this.#port.postMessage(message);
    } else {
      this.connect();
      this.#waiting?.push(message);
    }
  }
}

/** These never reached the host, so the page can send them itself. */
function passBack(messages: FromRelay[]): void {
  for (const message of messages) {
    const call: FromPage | undefined = message.t === 'page' ? JSON.parse(message.json) : undefined;
    if (call?.t === 'send') toPage({ t: 'pass', id: call.id });
  }
}

function toPage(message: ToPage): void {
  document.dispatchEvent(new CustomEvent(TO_PAGE, { detail: JSON.stringify(message) }));
}
