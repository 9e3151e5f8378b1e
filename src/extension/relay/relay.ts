/**
 * The content script. It carries a page's messages to the host over a runtime port, whose sender the browser
 * vouches for. Nothing of the extension is web-accessible, so a page has no other way in.
 */
import { type Browser, browser } from 'wxt/browser';
import { type FromPage, PORT_NAME, TO_EXTENSION, TO_PAGE, type ToPage } from '../messages.ts';
import { background } from '../services.ts';
import { Typing } from './typing.ts';

const CONNECT_DEADLINE_MS = 5000;

export function startRelay(): void {
  const scope = globalThis as { tabpostRelay?: Relay };
  if (!scope.tabpostRelay?.isAlive) scope.tabpostRelay = new Relay();
  scope.tabpostRelay.connect();
}

class Relay {
  readonly #runtime = browser.runtime;
  readonly #typing = new Typing();
  /** Set once the host has answered on it. */
  #port: Browser.runtime.Port | undefined;
  /** Present while connecting. */
  #waiting: FromPage[] | undefined;

  constructor() {
    document.addEventListener(TO_EXTENSION, (event) => {
      if (!this.isAlive || event.defaultPrevented) return;
      this.#forward(JSON.parse((event as CustomEvent).detail));
      event.preventDefault();
    });
    // The browser closes the port of a page that enters bfcache, and doesn't tell the page.
    addEventListener('pageshow', ({ persisted }) => {
      if (!persisted || !this.isAlive) return;
      this.#port?.disconnect();
      this.#port = undefined;
      this.connect();
    });
  }

  /** False once the extension has been reloaded, switched off or removed. */
  get isAlive(): boolean {
    return this.#runtime.id !== undefined;
  }

  connect(): void {
    if (this.#port || this.#waiting) return;
    const waiting: FromPage[] = [];
    this.#waiting = waiting;
    const giveUp = () => {
      if (this.#waiting !== waiting) return;
      this.#waiting = undefined;
      for (const message of waiting) if (message.t === 'send') toPage({ t: 'pass', id: message.id });
      toPage({ t: 'gone' });
    };
    setTimeout(giveUp, CONNECT_DEADLINE_MS);
    background
      .wake()
      .then(() => this.#open(giveUp))
      .catch(giveUp);
  }

  #open(giveUp: () => void): void {
    const port = this.#runtime.connect({ name: PORT_NAME });
    port.onMessage.addListener((message: ToPage) => {
      this.#port ??= port;
      const waiting = this.#waiting ?? [];
      this.#waiting = undefined;
      for (const each of waiting) this.#forward(each, true);
      if (message.t === 'config') this.#typing.learning = message.config.learning;
      toPage(message);
    });
    port.onDisconnect.addListener(() => {
      // Reading it marks it as handled.
      void this.#runtime.lastError;
      if (this.#port !== port) return giveUp();
      this.#port = undefined;
      toPage({ t: 'down' });
    });
  }

  #forward(message: FromPage, annotated = false): void {
    if (message.t === 'send' && !annotated) message.typedMsAgo = this.#typing.takeSubmission();
    if (message.t === 'sample' || message.t === 'sample-frame') message.typed = this.#typing.text;
    if (this.#port) {
      this.#port.postMessage(message);
    } else {
      this.connect();
      this.#waiting?.push(message);
    }
  }
}

function toPage(message: ToPage): void {
  document.dispatchEvent(new CustomEvent(TO_PAGE, { detail: JSON.stringify(message) }));
}
