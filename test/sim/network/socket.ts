/** WebSockets between the workers and the server, and what can go wrong with them. */
import { FrameJoiner } from '../../../src/protocol/parts.ts';
import type { Context } from '../browser/device.ts';
import { Target } from '../browser/platform.ts';
import { realm } from '../scheduler.ts';
import type { Connection } from '../servers/backend.ts';

/** What to do to the next frames of one kind on their way to a client. */
export interface Tampering {
  kind: string;
  how: 'dropped' | 'repeated' | 'shuffled' | 'garbled';
  frames: number;
}

const GARBLES = [
  (text: string) => text.slice(0, text.length >> 1),
  // A field of the wrong type. Damage that leaves a valid frame is beyond any client, and TLS rules it out.
  (text: string) => text.replace(/"(pts|status|behind)":|(?<=^\{"t":"\w+",)"id":/, '$&[],"was":'),
  () => 'null',
  () => '{"t":"from-the-future"}',
];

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
    this.silent = device.trouble.blackHole > 0;
    world.after(device.latencyMs(), () => {
      this.#server = this.#backend.process;
      if (this.silent || !this.clientOpen) return;
      if (device.trouble.offline || !this.#backend.isUp) return this.cut();
      this.#server.onDeath(() => this.serverOpen && this.#closeFromServer());
      this.serverOpen = true;
      this.#toServer(() => {
        const socket = { send: (text) => this.#push(text), close: () => this.#closeFromServer() };
        this.#handle = this.#backend.sync.accept(socket, { headers: { cookie } });
        this.#toClient(() => this.dispatch('open'));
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
    const { world, device } = this.context;
    this.#watcher.answered(text);
    const arrive = (data: string) => () => {
      world.trace?.(this.context.name, `<= server ${data}`);
      this.#watcher.received(data);
      this.dispatch('message', { data });
    };
    const tampering: Tampering = device.tampering;
    if (!tampering?.frames || !text.startsWith(`{"t":"${tampering.kind}"`)) {
      this.#toClient(arrive(text));
      return;
    }
    const { kind, how } = tampering;
    tampering.frames -= 1;
    world.note(`state: ${kind} frame ${how}`, text);
    if (how === 'garbled') this.#toClient(arrive(world.random.pick(GARBLES)(text)));
    if (how === 'repeated') this.#toClient(arrive(text));
    if (how === 'repeated' || how === 'shuffled')
      world.after(world.random.spread(5, 1500), () => this.#toClient(arrive(text)));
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
