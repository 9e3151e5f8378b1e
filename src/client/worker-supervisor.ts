import { expose } from 'comlink';
import { type Backoff, backoffMs } from '../core/backoff.ts';
import { type Failure, toFailure } from '../protocol/errors.ts';
import { announceLife, watchLife } from '../protocol/liveness.ts';
import { randomId, TAB_PROTOCOL_VERSION } from '../protocol/names.ts';
import type { PageInfo, TabApi, TabMessage, WorkerInfo } from '../worker/api.ts';
import type { ConnectOptions } from './options.ts';
import { type RemoteWorker, remoteWorker } from './remote-worker.ts';

/** A worker that is just dying accepts a connection and never answers, so the first deadlines are short. */
const ATTACH_DEADLINE: Backoff = { firstMs: 700, growth: 2, maxMs: 60_000 };
const RESPAWN: Backoff = { firstMs: 500, growth: 2, maxMs: 30_000 };
/** After this many silent tries, every other one uses the fallback. */
const SILENT_TRIES = 3;
/** How long a tab keeps away from a worker whose build is being checked. It is under the first deadline. */
const BUILD_CHECK_MS = 400;
/** Where a new worker doesn't help, the failure is reported, and another is tried only this much later. */
const RENEWAL_PAUSE_MS = 30_000;

interface SupervisorEvents extends TabApi {
  /** A new worker is being started. What was in transit is lost. */
  replaced(): void;
  /** The build that the worker's URL serves. */
  identified(build: string): void;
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
  #api: RemoteWorker | undefined;
  #silences = 0;
  #failures = 0;
  #renewedAt = -Infinity;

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

  /** The tab has been welcomed, so the last renewal has helped. */
  recovered(): void {
    this.#renewedAt = -Infinity;
  }

  /** Replaces the worker, unless that was tried in vain a moment ago. */
  renew(): boolean {
    if (performance.now() - this.#renewedAt < RENEWAL_PAUSE_MS) return false;
    this.#renewedAt = performance.now();
    this.#api?.retire().catch(() => undefined);
    return true;
  }

  #spawn(preferFallback: boolean): void {
    if (this.#visit.aborted) return;
    this.#current.abort();
    this.#current = new AbortController();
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
    signal.addEventListener('abort', () => {
      this.#api = undefined;
      if ('close' in port) port.close();
      else port.terminate();
    });
    const tabApi: TabApi = {
      deliver: (owner, messages) => void (signal.aborted || this.#events.deliver(owner, messages)),
    };
    expose(tabApi, port);
    const api = remoteWorker(port, signal);
    this.#api = api;
    // A tab outlives the ports that it gives up on, and their workers must stop delivering to them.
    const lease = randomId();
    const [info] = await Promise.all([describe(worker, api), this.#alive, announceLife(lease, signal)]);
    if (signal.aborted) return;
    watchLife(info.instance, () => this.#spawn(false), signal);
    await new Promise((resolve) => {
      this.#checkBuild(info, api, signal).then(resolve);
      if (info.recheck) setTimeout(resolve, BUILD_CHECK_MS);
    });
    if (signal.aborted) return;
    await api.attach(this.#options.account, this.#tab, lease, thisPage());
    if (signal.aborted) return;
    clearTimeout(deadline);
    this.attached = true;
    this.#silences = this.#failures = 0;
  }

  /** Only a dedicated worker is sure to run what the URL serves now. If that is another build, the old one goes. */
  async #checkBuild({ build, recheck }: WorkerInfo, api: RemoteWorker, signal: AbortSignal): Promise<void> {
    let served = build;
    let probe: Worker | undefined;
    signal.addEventListener('abort', () => probe?.terminate());
    try {
      if (recheck) probe = this.#options.fallback?.() ?? new Worker(recheck, { type: 'module' });
      if (probe) served = (await describe(probe, remoteWorker(probe, signal))).build;
    } catch {
      // The script can't be loaded, as when offline, so the worker that runs is the best there is.
    }
    probe?.terminate();
    this.#events.identified(served);
    if (served !== build && !signal.aborted) api.retire().catch(() => undefined);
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

function thisPage(): PageInfo {
  return { version: TAB_PROTOCOL_VERSION, startedAt: performance.timeOrigin };
}

/** Rejects if the worker's script fails. */
function describe(worker: SharedWorker | Worker, api: RemoteWorker): Promise<WorkerInfo> {
  return new Promise((resolve, reject) => {
    worker.addEventListener('error', (event) => {
      reject((event as ErrorEvent).message ?? 'Check its URL, and that the page may run workers.');
    });
    api
      .describe(thisPage())
      .then(resolve, () => reject('An older one runs. Close the other tabs of this app.'));
  });
}
