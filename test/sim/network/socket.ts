/** WebSockets between the workers and the server, and what can go wrong with them. */
import { FrameJoiner } from '../../../src/protocol/parts.ts';
import type { Context } from '../browser/device.ts';
import { Target } from '../browser/platform.ts';
import { realm } from '../scheduler.ts';
import type { Connection } from '../servers/backend.ts';
import { passFrame } from './tampering.ts';

/** What a network that blocks WebSockets does to one. The last two let it open, and one its welcome through. */
export const BLOCKS = ['refused', 'hung', 'silent', 'silent after the welcome'] as const;

export class WebSocket extends Target implements Connection {
  readonly context = realm.scope as Context;
  /** As the hello names it. */
  account: string | undefined;
  /** Whether each end still believes in the connection. */
  clientOpen = true;
  serverOpen = false;
  silent = false;
  readonly #backend = this.context.world.backend;
  readonly #up = { at: 0 };
  readonly #down = { at: 0 };
  readonly #watcher = this.context.world.wire.watch(this);
  readonly #joiner = new FrameJoiner(Infinity);
  readonly #block = this.context.device.trouble.blockedSockets > 0 && this.context.device.block;
  #server;
  #handle;

  constructor() {
    super();
    const { context } = this;
    const { device, world } = context;
    const { cookie } = device;
    this.#backend.connections.add(this);
    context.onDeath(() => this.close());
    world.trace?.(context.name, 'opens a socket');
    this.silent = device.trouble.blackHole > 0 || this.#block === 'hung';
    this.#watcher.isServed = () => this.serverOpen;
    world.after(device.latencyMs(), () => {
      this.#server = this.#backend.process;
      if (this.silent || !this.clientOpen) return;
      if (device.trouble.offline || this.#block === 'refused' || !this.#backend.isUp) return this.cut();
      this.#server.onDeath(() => this.serverOpen && this.#closeFromServer());
      this.serverOpen = true;
      this.#toServer(() => {
        const socket = { send: (text) => this.#push(text), close: () => this.#closeFromServer() };
        this.#handle = this.#backend.sync.accept(socket, { headers: { cookie } });
        this.#toClient(() => {
          this.silent = this.#block === 'silent';
          this.dispatch('open');
        });
      }, 0);
    });
  }

  send(text: string): void {
    if (!this.clientOpen) return;
    this.context.world.trace?.(this.context.name, `=> server ${text}`);
    this.#watcher.sent(text);
    // A plain server doesn't know these two fields of a hello.
    const read = this.context.world.isPlain ? this.#withoutAdditions(text) : [text];
    for (const message of read) this.#toServer(() => this.serverOpen && this.#handle.receive(message));
  }

  close(): void {
    if (!this.clientOpen) return;
    this.clientOpen = false;
    this.#backend.connections.delete(this);
    if (this.serverOpen) this.#toServer(() => this.#endAtServer());
  }

  /** Both ends are told, and what was on its way is lost. */
  cut(): void {
    this.silent = true;
    this.context.post(() => this.#endAtClient(), undefined, this.context.device.latencyMs());
    if (this.serverOpen)
      this.#server.post(() => this.#endAtServer(), undefined, this.context.device.latencyMs());
  }

  #withoutAdditions(message: string): string[] {
    const text = this.#joiner.push(message);
    return text ? [JSON.stringify({ ...JSON.parse(text), frames: undefined, digest: undefined })] : [];
  }

  #endAtClient(): void {
    if (!this.clientOpen) return;
    this.close();
    this.context.world.trace?.(this.context.name, 'sees its socket close');
    this.dispatch('close');
  }

  #endAtServer(): void {
    this.serverOpen = false;
    this.#handle?.closed();
  }

  #closeFromServer(): void {
    this.serverOpen = false;
    this.#toClient(() => this.#endAtClient());
  }

  #push(text: string): void {
    const { world, name } = this.context;
    this.#watcher.answered(text);
    passFrame(this.context, text, (data) =>
      this.#toClient(() => {
        world.trace?.(name, `<= server ${data}`);
        this.#watcher.received(data);
        this.silent ||= this.#block === 'silent after the welcome' && data.startsWith('{"t":"welcome"');
        this.dispatch('message', { data });
      }),
    );
  }

  #toServer(action: () => void, delayMs = this.context.device.latencyMs()): void {
    this.#server?.post(() => this.silent || action(), this.#up, delayMs);
  }

  #toClient(action: () => void): void {
    if (this.silent) return;
    this.context.post(
      () => this.silent || !this.clientOpen || action(),
      this.#down,
      this.context.device.latencyMs(),
    );
  }
}
