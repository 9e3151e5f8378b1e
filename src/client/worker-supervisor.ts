import { expose, type Remote, wrap } from 'comlink';
import { type Backoff, backoffMs } from '../core/backoff.ts';
import { type Failure, toFailure } from '../protocol/errors.ts';
import { announceLife, watchLife } from '../protocol/liveness.ts';
import { randomId } from '../protocol/names.ts';
import type { TabApi, TabMessage, WorkerApi } from '../worker/api.ts';
import type { ConnectOptions } from './options.ts';

/** A worker that is just dying accepts a connection and never answers, so the first deadlines are short. */
const ATTACH_DEADLINE: Backoff = { firstMs: 700, growth: 2, maxMs: 60_000 };
const RESPAWN: Backoff = { firstMs: 500, growth: 2, maxMs: 30_000 };
/** After this many silent tries, every other one uses the fallback. */
const SILENT_TRIES = 3;

interface SupervisorEvents extends TabApi {
  /** A new worker is being started. What was in transit is lost. */
  replaced(): void;
  failed(error: Failure): void;
}

/** Keeps this tab attached to a living worker, from construction until the page's `visit` ends. */
export class WorkerSupervisor {
  /** Whether the worker has taken everything that was posted to it. */
  responsive = true;
  attached = false;
  readonly #options: ConnectOptions;
  readonly #tab: string;
  readonly #events: SupervisorEvents;
  readonly #visit: AbortSignal;
  readonly #alive: Promise<void>;
  /** Aborts when the tab gives up on its present worker. */
  #current = new AbortController();
  #api: Remote<WorkerApi> | undefined;
  #silences = 0;
  #failures = 0;

  constructor(options: ConnectOptions, tab: string, events: SupervisorEvents, visit: AbortSignal) {
    this.#options = options;
    this.#tab = tab;
    this.#events = events;
    this.#visit = visit;
    this.#alive = announceLife(tab, visit);
    visit.addEventListener('abort', () => this.#current.abort());
    this.#spawn(false);
  }

  post(owner: string, messages: TabMessage[]): void {
    const { signal } = this.#current;
    this.responsive = false;
    this.#api?.post(owner, messages).then(
      () => {
        this.responsive = true;
      },
      () => signal.aborted || this.#spawn(false),
    );
  }

  /** The owner has missed its deadline. Either it is another worker, or this tab's own is stuck. */
  overrule(owner: string): void {
    if (this.responsive) this.#api?.steal(owner).catch(() => undefined);
    else this.#spawn(true);
  }

  #spawn(preferFallback: boolean): void {
    if (this.#visit.aborted) return;
    this.#current.abort();
    this.#current = new AbortController();
    this.#api = undefined;
    this.attached = false;
    this.responsive = true;
    this.#events.replaced();

    const { signal } = this.#current;
    const { fallback } = this.#options;
    const useFallback = preferFallback && fallback !== undefined;
    const failed = (error: Failure) => {
      if (signal.aborted) return;
      if (fallback && !useFallback) return this.#spawn(true);
      this.#current.abort();
      setTimeout(() => this.#spawn(false), backoffMs(RESPAWN, ++this.#failures, Math.random()));
      this.#events.failed({
        code: 'worker-unavailable',
        message: `The worker could not start. ${error.message}`,
      });
    };
    this.#attach(useFallback ? fallback : this.#options.worker, signal).catch((error) =>
      failed(toFailure(error, '')),
    );
  }

  async #attach(construct: ConnectOptions['worker'], signal: AbortSignal): Promise<void> {
    const deadline = setTimeout(
      () => this.#missedDeadline(),
      backoffMs(ATTACH_DEADLINE, this.#silences + 1, 1),
    );
    signal.addEventListener('abort', () => clearTimeout(deadline));
    const worker = construct();
    const port = 'port' in worker ? worker.port : worker;
    signal.addEventListener('abort', () => ('close' in port ? port.close() : port.terminate()));
    const broken = new Promise<never>((_, reject) => {
      worker.addEventListener('error', (event) => {
        reject((event as ErrorEvent).message ?? 'Check its URL, and that the page may run workers.');
      });
    });

    const tabApi: TabApi = {
      deliver: (owner, messages) => void (signal.aborted || this.#events.deliver(owner, messages)),
    };
    expose(tabApi, port);
    this.#api = wrap<WorkerApi>(port);
    // A tab outlives the ports that it gives up on, and their workers must stop delivering to them.
    const lease = randomId();
    const instance = await Promise.race([
      broken,
      Promise.all([this.#alive, announceLife(lease, signal)]).then(() =>
        signal.aborted ? undefined : this.#api?.attach(this.#options.account, this.#tab, lease),
      ),
    ]);
    if (signal.aborted || !instance) return;
    clearTimeout(deadline);
    this.attached = true;
    this.#silences = this.#failures = 0;
    watchLife(instance, () => this.#spawn(false), signal);
  }

  #missedDeadline(): void {
    this.#silences += 1;
    if (this.#silences > SILENT_TRIES + 1) {
      this.#events.failed({
        code: 'worker-unavailable',
        message: 'The worker does not answer. Reload the page.',
      });
    }
    this.#spawn(this.#silences >= SILENT_TRIES && (this.#silences - SILENT_TRIES) % 2 === 0);
  }
}
