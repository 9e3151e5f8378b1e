import { Target } from './browser/platform.ts';
import { realm, type Task } from './scheduler.ts';
import type { World } from './world.ts';

const START_OF_TIME = Date.UTC(2030, 0, 1);
const resolved = Promise.resolve();

/** What is thrown on purpose, by a subscriber of the simulated app. */
export const PLANNED_ERROR = new Error('A subscriber threw.');

/** A thread of its own: a tab, a worker, a browser or the server. It is also that thread's global scope. */
export class Process extends Target {
  readonly world: World;
  readonly name: string;
  /** Shared by the processes of one machine. */
  readonly clock: { skewMs: number };
  dead = false;
  /** Of a server that shuts down in good order. */
  isClosing = false;
  /** How many reasons it has to run no tasks. */
  paused = 0;
  backlog: Task[] = [];
  /** The product's top-level variables. */
  readonly variables = {};
  readonly timeOrigin: number;
  readonly #startedAt: number;
  readonly #deathListeners: (() => void)[] = [];

  constructor(world: World, name: string, clock = { skewMs: 0 }) {
    super();
    this.world = world;
    this.name = name;
    this.clock = clock;
    this.#startedAt = world.scheduler.now;
    this.timeOrigin = this.dateNow();
  }

  /** Tasks with the same `queue` keep their order. Others race. */
  post(run: () => void, queue?: { at: number }, delayMs = this.world.hopMs()): Task {
    const { scheduler } = this.world;
    const at = Math.max(scheduler.now + delayMs, queue?.at ?? 0);
    if (queue) queue.at = at;
    return scheduler.add(this, at, run);
  }

  /** Runs `action` now, as this process. It must not start microtasks. */
  as<Value>(action: () => Value): Value {
    const previous = realm.scope;
    realm.scope = this;
    try {
      return action();
    } finally {
      realm.scope = previous;
    }
  }

  guard(run: () => void): void {
    try {
      run();
    } catch (error) {
      this.reportError(error);
    }
  }

  pause(): void {
    this.paused += 1;
  }

  resume(): void {
    if (--this.paused === 0) for (const task of this.backlog.splice(0)) this.world.scheduler.insert(task);
  }

  onDeath(listener: () => void): void {
    this.#deathListeners.push(listener);
  }

  kill(): void {
    if (this.dead) return;
    this.dead = true;
    this.world.trace?.(this.name, 'is gone');
    for (const listener of this.#deathListeners) listener();
  }

  /** A worker's own `close()`. */
  close(): void {
    this.setImmediate(() => this.kill());
  }

  setTimeout(callback, delayMs = 0, ...args): Task {
    return this.post(args.length > 0 ? () => callback(...args) : callback, undefined, Math.max(1, delayMs));
  }

  setInterval(callback, delayMs: number): Task {
    const again = () => {
      this.setTimeout(() => interval.run?.(), delayMs);
    };
    const interval = {
      run() {
        again();
        callback();
      },
    } as Task;
    again();
    return interval;
  }

  setImmediate(callback): void {
    this.post(callback, undefined, 0);
  }

  clearTimeout(task: Task | undefined): void {
    if (task) task.run = undefined;
  }

  queueMicrotask(callback): void {
    resolved.then(() => this.guard(callback));
  }

  nextTick(callback): void {
    this.world.scheduler.ticks.push(() => this.guard(callback));
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.setTimeout(resolve, delayMs));
  }

  dateNow(): number {
    return Math.floor(START_OF_TIME + this.world.scheduler.now + this.clock.skewMs);
  }

  performanceNow(): number {
    return this.world.scheduler.now - this.#startedAt;
  }

  random(): number {
    return this.world.random.next();
  }

  getRandomValues(bytes: Uint8Array): Uint8Array {
    for (let index = 0; index < bytes.length; index++) bytes[index] = this.random() * 256;
    return bytes;
  }

  randomUUID(): string {
    return this.random().toString(16).slice(2);
  }

  reportError(error): void {
    if (error !== PLANNED_ERROR) this.world.fail('uncaught', `${this.name}: ${error?.stack ?? error}`);
  }
}
