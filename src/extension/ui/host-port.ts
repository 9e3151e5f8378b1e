import { type Browser, browser } from 'wxt/browser';
import {
  type Command,
  type FromPopup,
  POPUP_PORT,
  type Report,
  type ToPopup,
  type Watch,
} from '../popup-link.ts';
import { background } from '../services.ts';

const RECONNECT_MS = 500;

/** An extension page's line to the host. It finds the next host when one ends. */
class HostPort {
  readonly #answers = new Map<number, (problem: string | undefined) => void>();
  #port: Promise<Browser.runtime.Port> | undefined;
  #watching: { watch: Watch; show(report: Report): void } | undefined;
  #count = 0;

  watch(watch: Watch, show: (report: Report) => void): void {
    this.#watching = { watch, show };
    void this.#post({ t: 'watch', ...watch });
  }

  run(origin: string, command: Command): Promise<void> {
    return new Promise((resolve, reject) => {
      const n = ++this.#count;
      this.#answers.set(n, (problem) => (problem ? reject(new Error(problem)) : resolve()));
      this.#post({ t: 'command', n, origin, command }).catch(reject);
    });
  }

  async #post(message: FromPopup): Promise<void> {
    this.#port ??= background.wake().then(() => this.#open());
    (await this.#port).postMessage(message);
  }

  #open(): Browser.runtime.Port {
    const port = browser.runtime.connect({ name: POPUP_PORT });
    port.onMessage.addListener((message: ToPopup) => {
      if (message.t === 'report') return this.#watching?.show(message.report);
      this.#answers.get(message.n)?.(message.problem);
      this.#answers.delete(message.n);
    });
    port.onDisconnect.addListener(() => {
      void browser.runtime.lastError;
      this.#port = undefined;
      for (const answer of this.#answers.values()) answer('tabpost was restarting. Try again.');
      this.#answers.clear();
      setTimeout(() => this.#watching && this.watch(this.#watching.watch, this.#watching.show), RECONNECT_MS);
    });
    return port;
  }
}

export const host = new HostPort();
