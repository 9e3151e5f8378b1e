import { watchLife } from '../../protocol/liveness.ts';
import type { Attempt, Outcome } from '../../protocol/wire.ts';
import type { HttpOutcome } from '../../transports/http/outcome.ts';
import { type FromHost, type FromWorker, openBridge, workerLife } from '../bridge.ts';

/** A worker that has not ended by then must not keep a site from being switched off. */
const END_MS = 5000;

interface Attempts {
  check(attempt: Attempt): Promise<HttpOutcome | undefined>;
  send(attempt: Attempt): Promise<HttpOutcome>;
  /** The keys of entries that have taken effect lately, which a worker that died may not have stored. */
  sent(): string[];
}

/** The host's end of the bridge to a site's worker. */
export class Dispatch {
  readonly #origin: string;
  readonly #bridge: BroadcastChannel;
  /** By key. A worker that restarts asks again for an attempt that is still out. */
  readonly #running = new Map<string, Promise<HttpOutcome>>();
  #hidden: string[] = [];
  #isClosed = false;

  /** `life` gives the name of the host's lock, once the host can take attempts. */
  constructor(origin: string, life: Promise<string>, attempts: Attempts) {
    this.#origin = origin;
    this.#bridge = openBridge(origin);
    const greet = async () => {
      this.#post({ t: 'hide', calls: this.#hidden });
      this.#post({ t: 'here', life: await life });
      for (const randomId of attempts.sent())
        this.#post({ t: 'outcome', link: '', outcome: { status: 'sent', randomId } });
    };
    void greet();
    this.#bridge.onmessage = async ({ data }: MessageEvent<FromWorker>) => {
      if (data.t === 'hello') return greet();
      const { link, attempt } = data;
      const { randomId } = attempt;
      const named = (outcome: HttpOutcome) => ({ ...outcome, randomId }) as Outcome;
      await life;
      if (data.t === 'check') {
        const outcome = await attempts.check(attempt).catch((error) => ({ ...broken(error), unsent: true }));
        return this.#post({ t: 'checked', link, randomId, outcome: outcome && named(outcome) });
      }
      const running = this.#running.get(randomId) ?? attempts.send(attempt).catch(broken);
      this.#running.set(randomId, running);
      const outcome = named(await running);
      this.#running.delete(randomId);
      this.#post({ t: 'outcome', link, outcome });
    };
  }

  get isBusy(): boolean {
    return this.#running.size > 0;
  }

  wake(): void {
    this.#post({ t: 'wake' });
  }

  /** Names the calls whose text the DevTools panel must not show. */
  hide(calls: string[]): void {
    if (`${calls}` !== `${this.#hidden}`) this.#post({ t: 'hide', calls });
    this.#hidden = calls;
  }

  /** Ends the worker, and resolves once it is gone. Until then it would make its database again, were that deleted. */
  close(): Promise<void> {
    this.#post({ t: 'close' });
    this.#isClosed = true;
    this.#bridge.close();
    return new Promise((resolve) => {
      watchLife(workerLife(this.#origin), resolve);
      setTimeout(resolve, END_MS);
    });
  }

  #post(message: FromHost): void {
    if (!this.#isClosed) this.#bridge.postMessage(message);
  }
}

function broken(error: unknown): HttpOutcome & { status: 'retry' } {
  reportError(error);
  return { status: 'retry', error: { code: 'internal', message: 'tabpost ran into a fault of its own.' } };
}
