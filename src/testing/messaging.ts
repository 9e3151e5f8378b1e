/** Ports and channels within one process. Node's own would reach other test files, and keep the process alive. */
import { deserialize, serialize } from 'node:v8';

/** `structuredClone` that knows jsdom's Blobs, and whose plain objects belong to the test's own realm under Jest. */
export function clone(value: unknown, copies = new Map<unknown, unknown>()): unknown {
  if (Object(value) !== value || value instanceof Blob) return value;
  if (copies.has(value)) return copies.get(value);
  const isPlain = Object.prototype.toString.call(value) === '[object Object]';
  if (!isPlain && !Array.isArray(value)) return deserialize(serialize(value));
  const copy = isPlain ? {} : [];
  copies.set(value, copy);
  for (const [key, child] of Object.entries(value as object)) {
    // Defined and not assigned, so that a key named `__proto__` stays data.
    const property = { value: clone(child, copies), enumerable: true, writable: true, configurable: true };
    Object.defineProperty(copy, key, property);
  }
  return copy;
}

/** Receives messages, each in a task of its own. */
export class Inbox extends EventTarget {
  onmessage: ((event: MessageEvent) => void) | null = null;
  protected isClosed = false;

  deliver(message: unknown): void {
    const event = new MessageEvent('message', { data: clone(message) });
    setImmediate(() => {
      if (this.isClosed) return;
      this.onmessage?.(event);
      this.dispatchEvent(event);
    });
  }

  close(): void {
    this.isClosed = true;
  }
}

export class Port extends Inbox {
  readonly other: Port;
  /** What was posted to it before `start()`. */
  #early: unknown[] | undefined = [];

  constructor(other?: Port) {
    super();
    this.other = other ?? new Port(this);
  }

  postMessage(message: unknown): void {
    if (this.isClosed) return;
    if (this.other.#early) this.other.#early.push(clone(message));
    else this.other.deliver(message);
  }

  start(): void {
    for (const message of this.#early ?? []) this.deliver(message);
    this.#early = undefined;
  }
}

/** A `BroadcastChannel` class whose channels hear only each other. */
export function createChannelClass(): new (name: string) => Inbox {
  const channels = new Set<Inbox & { name: string }>();
  return class BroadcastChannel extends Inbox {
    readonly name: string;

    constructor(name: string) {
      super();
      this.name = name;
      channels.add(this);
    }

    postMessage(message: unknown): void {
      for (const other of channels) if (other !== this && other.name === this.name) other.deliver(message);
    }
  };
}
