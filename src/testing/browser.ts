/** What a browser has and jsdom lacks, as far as the client, the worker and the server need it. */
import 'fake-indexeddb/auto';
import { clearImmediate, setImmediate } from 'node:timers';
import { TextDecoder, TextEncoder } from 'node:util';
import { IDBFactory } from 'fake-indexeddb';
import { accountScope } from '../protocol/names.ts';
import { Locks } from './locks.ts';
import { clone, createChannelClass, Port } from './messaging.ts';

const reportError = (error: unknown) => console.error(error);

export function define(target: object, values: object): void {
  Object.defineProperties(target, Object.getOwnPropertyDescriptors(values));
}

/** A new profile, which takes the last one's place in the globals. Every `new SharedWorker()` reaches its one worker. */
export class Browser {
  readonly #locks = new Locks();
  readonly #ports: Port[] = [];
  #serve: ((port: Port) => void) | undefined;

  constructor() {
    const connect = () => this.#connect();
    const fallbacks = { setImmediate, clearImmediate, TextEncoder, TextDecoder, reportError };
    for (const [name, value] of Object.entries(fallbacks))
      if (!(name in globalThis)) define(globalThis, { [name]: value });
    // The server lifts Node's limit on a signal's listeners. Under Jest the signal is jsdom's, which has none.
    define(AbortSignal.prototype, { setMaxListeners() {} });
    define(navigator, { locks: this.#locks });
    define(globalThis, {
      indexedDB: new IDBFactory(),
      // Where Node's `Request` and `fetch` look for the base of a relative URL.
      [Symbol.for('undici.globalOrigin.1')]: new URL(location.href),
      structuredClone: (value: unknown) => clone(value),
      BroadcastChannel: createChannelClass(),
      SharedWorker: class extends EventTarget {
        readonly port = connect();
      },
    });
  }

  /** Tabs that came before the worker have waited for it. */
  run(serve: (port: Port) => void): void {
    this.#serve = serve;
    for (const port of this.#ports) serve(port);
  }

  /** Stops the worker: without its account's lock, an owner ends. */
  close(): void {
    for (const port of this.#ports) port.close();
    this.#locks.close(accountScope(''));
  }

  #connect(): Port {
    const port = new Port();
    this.#ports.push(port);
    this.#serve?.(port);
    return port.other;
  }
}
