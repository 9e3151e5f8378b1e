import type { Process } from '../process.ts';
import { realm } from '../scheduler.ts';
import { structuredClone, Target } from './platform.ts';

/** One end of a channel between a tab and a worker. It never reports that the other end is gone. */
export class Port extends Target {
  context: Process;
  other: Port;
  #closed = false;
  #losing = false;
  readonly #queue = { at: 0 };
  /** What arrived before `start()`. */
  #early: unknown[] | undefined = [];

  static pair(one: Process, other: Process): [Port, Port] {
    const ports: [Port, Port] = [new Port(), new Port()];
    Object.assign(ports[0], { context: one, other: ports[1] });
    Object.assign(ports[1], { context: other, other: ports[0] });
    return ports;
  }

  postMessage(message): void {
    const { context, other } = this;
    if (this.#closed || other.#closed) return;
    const data = structuredClone(message);
    if (data.path) context.world.trace?.(context.name, describe(other.context.name, data));
    const arrive = () => {
      // What a dying process has just posted may never leave it.
      if (context.dead && !this.#losing && context.world.random.chance(0.5)) {
        this.#losing = true;
        context.world.count('state: last messages of a dead process lost');
      }
      if (!this.#losing) other.#receive(data);
    };
    other.context.post(arrive, other.#queue);
  }

  start(): void {
    const early = this.#early;
    if (!early || early.length === 0) {
      this.#early = undefined;
      return;
    }
    this.context.setImmediate(() => {
      if (early.length > 0 && !this.#closed) this.dispatch('message', { data: early.shift() });
      this.start();
    });
  }

  close(): void {
    this.#closed = true;
  }

  #receive(data): void {
    if (this.#early) this.#early.push(data);
    else if (!this.#closed) this.dispatch('message', { data });
  }
}

function describe(to: string, { path, argumentList }): string {
  return `-> ${to} ${path}(${argumentList.map(({ value }) => JSON.stringify(value))})`;
}

export class BroadcastChannel extends Target {
  readonly name: string;
  readonly #context = realm.scope;
  /** Order holds only among the messages of one sender. */
  readonly #queues = new Map<BroadcastChannel, { at: number }>();
  #closed = false;

  constructor(name: string) {
    super();
    this.name = name;
    this.#context.device.channels.add(this);
    this.#context.onDeath(() => this.close());
  }

  postMessage(message): void {
    for (const other of this.#context.device.channels) {
      if (other === this || other.name !== this.name) continue;
      const data = structuredClone(message);
      if (!this.#queues.has(other)) this.#queues.set(other, { at: 0 });
      other.#context.post(
        () => other.#closed || other.dispatch('message', { data }),
        this.#queues.get(other),
      );
      if (data.t === 'up') this.#context.world.count('state: message relayed to another worker');
    }
  }

  close(): void {
    this.#closed = true;
    this.#context.device.channels.delete(this);
  }
}
