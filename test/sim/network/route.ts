/** Requests of `routeTransport`, served by the real handler, and what hosts and proxies do to its responses. */
import { Target } from '../browser/platform.ts';
import { realm } from '../scheduler.ts';
import type { Exchange } from './fetch.ts';
import { passFrame } from './tampering.ts';

/** Stands in for Node's `PassThrough`, whose ticks the scheduler can't see. Its reader is never slow. */
export class ResponseBody extends Target {
  writable = true;
  readonly writableLength = 0;
  readonly readableLength = 0;
  #unread = '';
  #read: ((text: string) => void) | undefined;

  on(type: string, listener): this {
    this.addEventListener(type, listener);
    return this;
  }

  readWith(read: (text: string) => void): void {
    this.#read = read;
    read(this.#unread);
  }

  write(text: string): void {
    if (this.#read) this.#read(text);
    else this.#unread += text;
  }

  end(): void {
    this.writable = false;
    realm.scope.setImmediate(() => this.destroy());
  }

  destroy(): void {
    this.writable = false;
    this.dispatch('close');
  }
}

/** It runs in the server's process. */
export async function serveRoute(exchange: Exchange, sync): Promise<void> {
  const { context, request, watcher } = exchange;
  const { world, device } = context;
  const server = realm.scope;
  const { body } = await world.product.serveRoute(
    {
      bodyTurns: new world.product.BodyTurns(),
      inTurn: (task) => task(),
      allows: () => true,
      accept: (...connection) => sync.accept(...connection),
    },
    {
      method: request.method,
      // Without `Accept`, nothing is compressed.
      headers: { ...Object.fromEntries(request.headers), accept: undefined, cookie: request.cookie },
      body: () => [Buffer.from(JSON.stringify(request.json))],
    },
  );
  watcher.isServed = () => body.writable && !server.dead;

  const held: (() => void)[] = [];
  const isHeld = device.trouble.heldResponses > 0;
  let isPassed = true;
  const pass = (action: () => void) => (isHeld ? held.push(action) : action());
  const finish = () => {
    pass(() => isPassed && exchange.endStream());
    for (const action of held.splice(0)) action();
  };
  if (isHeld) world.count('state: response held back');
  pass(() => {
    isPassed = exchange.openStreamUnlessReplaced();
  });
  body.readWith((text: string) => {
    for (const [, frame] of text.matchAll(/data: (.*)\n\n/g)) {
      watcher.answered(frame);
      passFrame(context, frame, (data) => pass(() => isPassed && exchange.write(`data: ${data}\n\n`)));
    }
  });
  body.on('close', finish);

  // Some hosts never tell a handler that its client has gone.
  if (world.random.chance(0.8)) exchange.onHangUp(() => server.post(() => body.destroy()));
  if (device.trouble.shortResponses > 0) {
    server.setTimeout(
      () => {
        if (!body.writable) return;
        world.note('state: host ended a response');
        if (world.random.chance(0.5)) exchange.cut();
        body.destroy();
      },
      world.random.spread(20, 5000),
    );
  }
}
