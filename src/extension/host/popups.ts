import { type Browser, browser } from 'wxt/browser';
import type { Command, FromPopup, Report, ToPopup, Watch } from '../popup-link.ts';
import type { Gateway } from './gateway.ts';
import { countsOf, reportOf } from './report.ts';

/** The popup waits this long for an identity check, which in an outage may never answer. */
const LOOK_MS = 1000;

interface PopupHost {
  gateways: Map<string, Gateway>;
  run(origin: string, command: Command): Promise<void>;
}

/** Keeps each open popup up to date, and runs its commands. */
export class Popups {
  readonly #host: PopupHost;
  readonly #open = new Map<Browser.runtime.Port, { watch?: Watch; shown?: string }>();

  constructor(host: PopupHost) {
    this.#host = host;
  }

  accept(port: Browser.runtime.Port, loaded: Promise<unknown>): void {
    const post = (message: ToPopup) => this.#open.has(port) && port.postMessage(message);
    let looked: Promise<unknown> | undefined;
    this.#open.set(port, {});
    port.onDisconnect.addListener(() => {
      void browser.runtime.lastError;
      this.#open.delete(port);
    });
    port.onMessage.addListener(async (message: FromPopup) => {
      await loaded;
      if (message.t === 'command') {
        const problem = await this.#host
          .run(message.origin, message.command)
          .catch((error) => `${error.message}`);
        post({ t: 'done', n: message.n, problem: problem ?? undefined });
        return;
      }
      const gateway = this.#host.gateways.get(message.origin ?? '');
      const patience = () => new Promise((resolve) => setTimeout(resolve, LOOK_MS));
      looked ??= gateway?.ready.then(() => Promise.race([gateway.look().catch(reportError), patience()]));
      await looked;
      if (this.#open.has(port)) this.#open.set(port, { watch: message });
      this.update();
    });
  }

  update(): void {
    const { gateways } = this.#host;
    for (const [port, popup] of this.#open) {
      const { watch } = popup;
      if (!watch) continue;
      const state = gateways.get(watch.origin ?? '')?.state;
      const others = [...gateways].filter(([origin]) => origin !== watch.origin);
      const report: Report = {
        site: state && reportOf(state, watch),
        elsewhere: others.map(([origin, gateway]) => ({ origin, ...countsOf(gateway.state) })),
      };
      const json = JSON.stringify(report);
      if (json !== popup.shown) port.postMessage({ t: 'report', report } satisfies ToPopup);
      popup.shown = json;
    }
  }
}
