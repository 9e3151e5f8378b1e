/** Joins the real WebSocket transport to the real server, with no network between them. */
import type { SocketHandle, SyncServer } from '../server/index.ts';
import type { Transport } from '../transports/transport.ts';
import { webSocketTransport } from '../transports/websocket.ts';
import { define } from './browser.ts';
import { Inbox } from './messaging.ts';

const ADDRESS = 'ws://tabpost.invalid/';
/** Tells `authenticate` whose socket it is. */
export const ACCOUNT_HEADER = 'tabpost-test-account';

export class MemorySocket extends Inbox {
  onopen: (() => void) | null = null;
  onclose: (() => void) | null = null;
  readonly #handle: SocketHandle;

  constructor(server: SyncServer, account: string) {
    super();
    this.#handle = server.accept(
      { send: (message) => this.deliver(message), close: () => setImmediate(() => this.onclose?.()) },
      { headers: { [ACCOUNT_HEADER]: account } },
    );
    setImmediate(() => this.isClosed || this.onopen?.());
  }

  send(message: string): void {
    setImmediate(() => this.#handle.receive(message));
  }

  override close(): void {
    super.close();
    setImmediate(() => this.#handle.closed());
  }
}

/** Until `signal` aborts. The app's own WebSockets go where they did. */
export function memoryTransport(server: SyncServer, signal: AbortSignal): Transport {
  const original = WebSocket;
  const construct = (target: typeof WebSocket, args: [string | URL], subclass: typeof WebSocket) =>
    String(args[0]).startsWith(ADDRESS)
      ? new MemorySocket(server, new URL(args[0]).searchParams.get('account') ?? '')
      : Reflect.construct(target, args, subclass);
  define(globalThis, { WebSocket: new Proxy(original, { construct }) });
  signal.addEventListener('abort', () => define(globalThis, { WebSocket: original }));

  const transportFor = (account: string) =>
    webSocketTransport({ url: `${ADDRESS}?${new URLSearchParams({ account })}` });
  return { ...transportFor(''), open: (host) => transportFor(host.account).open(host) };
}
