import type { Process } from '../process.ts';
import { ABORTED } from './platform.ts';

interface Request {
  context: Process;
  shared: boolean;
  granted(): void;
  stolen(): void;
}

/** Web Locks. The manager lives in the browser's process, so every request and answer takes time. */
export class Locks {
  readonly #browser: Process;
  readonly #locks = new Map<string, { held: Request[]; waiting: Request[] }>();
  readonly #changedHandsAt = new Map<string, number>();

  constructor(browser: Process) {
    this.#browser = browser;
  }

  /** `navigator.locks` of one tab or worker. */
  for(context: Process) {
    const up = { at: 0 };
    const down = { at: 0 };
    const tell = (action: () => void) => this.#browser.post(action, up);
    context.onDeath(() =>
      tell(() => {
        for (const name of this.#locks.keys()) this.#drop(name, (request) => request.context === context);
      }),
    );

    const request = (name: string, options, callback) =>
      new Promise((resolve, reject) => {
        const { mode, signal, steal } = options;
        if (signal?.aborted) return reject(ABORTED);
        let started = false;
        const release = () => tell(() => this.#drop(name, (other) => other === mine));
        const start = () => {
          if (signal?.aborted) return;
          started = true;
          new Promise((held) => held(callback({ name }))).finally(release).then(resolve, reject);
        };
        const mine: Request = {
          context,
          shared: mode === 'shared',
          granted: () => context.post(start, down),
          // In two hops, so that a worker that wakes up can do much before it hears of the theft.
          stolen: () =>
            context.post(
              () => context.setTimeout(reject, context.world.random.spread(1, 100), ABORTED),
              down,
            ),
        };
        signal?.addEventListener('abort', () => {
          if (started) return;
          release();
          reject(ABORTED);
        });
        tell(() => this.#enqueue(name, mine, steal));
      });
    return {
      request: (name, options, callback) =>
        callback ? request(name, options, callback) : request(name, {}, options),
    };
  }

  holder(name: string): Process | undefined {
    return this.#locks.get(name)?.held[0]?.context;
  }

  /** The step at which the lock last went to a holder that was not its first. */
  changedHandsAt(name: string): number {
    return this.#changedHandsAt.get(name) ?? 0;
  }

  #enqueue(name: string, request: Request, steal: boolean): void {
    const lock = this.#locks.get(name) ?? { held: [], waiting: [] };
    this.#locks.set(name, lock);
    if (steal) {
      if (lock.held.length > 0) this.#browser.world.note('state: lock stolen', `by ${request.context.name}`);
      for (const holder of lock.held.splice(0)) holder.stolen();
      lock.waiting.unshift(request);
    } else {
      lock.waiting.push(request);
    }
    this.#grant(name);
  }

  #drop(name: string, matches: (request: Request) => boolean): void {
    const lock = this.#locks.get(name);
    if (!lock) return;
    lock.held = lock.held.filter((request) => !matches(request));
    lock.waiting = lock.waiting.filter((request) => !matches(request));
    this.#grant(name);
  }

  #grant(name: string): void {
    const { held, waiting } = this.#locks.get(name);
    while (waiting.length > 0 && (held.length === 0 || (held[0].shared && waiting[0].shared))) {
      const request = waiting.shift();
      held.push(request);
      this.#changedHandsAt.set(
        name,
        this.#changedHandsAt.has(name) ? this.#browser.world.scheduler.steps : 0,
      );
      if (name.startsWith('tabpost:')) this.#browser.world.trace?.(request.context.name, `gets lock ${name}`);
      request.granted();
    }
    if (held.length === 0) this.#locks.delete(name);
  }
}
