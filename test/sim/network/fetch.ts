/** HTTP between the workers and the server. Node's own `Headers`, `Response` and streams need only microtasks. */
import type { Context } from '../browser/device.ts';
import { ABORTED } from '../browser/platform.ts';
import { realm } from '../scheduler.ts';
import type { Connection } from '../servers/backend.ts';
import { answerInstead } from './proxy.ts';

export interface Reply {
  /** 0 is a redirect, as browsers show it. */
  status: number;
  headers?: Record<string, string>;
  json?: unknown;
  text?: string;
  /** What a client that reads it knows for certain. Only the checker sees this. */
  proves?: 'no effect' | 'no effect of the key';
}

const encoder = new TextEncoder();

export class Request {
  readonly url: string;
  readonly method: string;
  readonly headers: Headers;
  readonly body: string | undefined;
  readonly signal;

  constructor(url: string, { method = 'GET', headers, body, signal } = {}) {
    this.url = new URL(url, realm.scope.location.href).href;
    this.method = method;
    this.headers = new Headers(headers);
    this.body = body;
    this.signal = signal;
  }
}

export function fetch(input: string | Request, init?): Promise<Response> {
  const request = input instanceof Request ? input : new Request(input, init);
  return request.signal?.aborted ? Promise.reject(request.signal.reason) : new Exchange(request).response;
}

function toResponse({ status, headers, json, text }: Reply): Response {
  if (status === 0) return Object.defineProperty(Response.error(), 'type', { value: 'opaqueredirect' });
  return json ? Response.json(json, { status, headers }) : new Response(text, { status, headers });
}

/** One request and its response. */
export class Exchange implements Connection {
  readonly context = realm.scope as Context;
  /** As the server sees it. */
  readonly request;
  account: string | undefined;
  silent: boolean;
  /** The server has the request, has not finished its answer, and believes that the client is there. */
  isServed = false;
  readonly #backend = this.context.world.backend;
  readonly #head = Promise.withResolvers<Response>();
  readonly response = this.#head.promise;
  readonly #down = { at: 0 };
  /** Takes a reply, and the frames of a request to the route. */
  readonly watcher;
  #onHangUp: (() => void) | undefined;
  #stream: ReadableStreamDefaultController | undefined;
  #isAwaited = true;

  constructor({ url, method, headers, body, signal }: Request) {
    const { context } = this;
    const { device, world } = context;
    const { pathname: path, searchParams: query } = new URL(url);
    this.request = { method, path, query, headers, json: body && JSON.parse(body), cookie: device.cookie };
    this.watcher =
      path === '/sync' ? world.wire.watchRoute(this) : world.wire.watchRequest(context, this.request);
    this.silent = device.trouble.blackHole > 0;
    this.#backend.connections.add(this);
    world.trace?.(
      context.name,
      `=> ${method} ${url} ${JSON.stringify(Object.fromEntries(headers))} ${body ?? ''}`,
    );
    signal?.addEventListener('abort', () => this.#fail(ABORTED));
    context.onDeath(() => this.#hangUp());

    const isLost = this.silent || device.trouble.offline > 0;
    world.after(device.latencyMs(), () => {
      // A request that has left may arrive though its sender has given up, or its link has broken.
      const arrives = !isLost && ((this.#isAwaited && !this.silent) || world.random.chance(0.5));
      if (arrives) this.#arrive();
      else if (!this.silent) this.cut();
    });
  }

  cut(): void {
    this.silent = true;
    this.isServed = false;
    const fail = () => this.#fail(new TypeError('Failed to fetch'));
    this.context.post(fail, undefined, this.context.device.latencyMs());
  }

  reply(reply: Reply): void {
    this.isServed = false;
    if (!this.#isReplaced()) this.#answer(reply);
  }

  /** False if a proxy answers instead. */
  openStreamUnlessReplaced(): boolean {
    if (this.#isReplaced()) return false;
    this.openStream();
    return true;
  }

  openStream(): void {
    this.#toClient(() => {
      const body = new ReadableStream({
        start: (controller) => {
          this.#stream = controller;
        },
        cancel: () => this.#hangUp(),
      });
      this.#head.resolve(new Response(body, { headers: { 'content-type': 'text/event-stream' } }));
    });
  }

  write(text: string): void {
    const { world, name } = this.context;
    const bytes = encoder.encode(text);
    const middle = world.random.chance(0.2) ? world.random.int(1, bytes.length - 1) : 0;
    if (middle) this.#toClient(() => this.#stream.enqueue(bytes.slice(0, middle)));
    this.#toClient(() => {
      world.trace?.(name, `<= ${JSON.stringify(text)}`);
      this.#stream.enqueue(bytes.slice(middle));
    });
  }

  endStream(): void {
    this.isServed = false;
    this.#toClient(() => {
      this.#hangUp();
      this.#stream.close();
    });
  }

  /** For the server, which never learns of it across a silent link. */
  onHangUp(listener: () => void): void {
    if (this.#isAwaited) this.#onHangUp = listener;
    else listener();
  }

  #isReplaced(): boolean {
    const replacement = answerInstead(this, 'after');
    if (replacement === 'reset') this.cut();
    else if (replacement === 'silence') this.silent = true;
    else if (replacement) this.#answer(replacement);
    return replacement !== undefined;
  }

  #arrive(): void {
    const backend = this.#backend;
    const replacement = answerInstead(this, 'before');
    if (replacement) {
      this.#answer(replacement);
    } else if (backend.isUp) {
      this.isServed = this.#isAwaited;
      backend.process.onDeath(() => this.isServed && this.#drop());
      backend.process.setImmediate(() => backend.serve(this));
    } else {
      this.#drop();
    }
  }

  /** The server's end is gone. Across a silent link the client never learns of that. */
  #drop(): void {
    if (!this.silent) this.cut();
  }

  #answer(reply: Reply): void {
    const { world, name } = this.context;
    this.#toClient(() => {
      world.trace?.(name, `<= ${this.request.method} ${this.request.path} ${JSON.stringify(reply)}`);
      this.#hangUp();
      this.watcher.heard(reply);
      this.#head.resolve(toResponse(reply));
    });
  }

  #toClient(action: () => void): void {
    const { context } = this;
    context.post(() => this.silent || !this.#isAwaited || action(), this.#down, context.device.latencyMs());
  }

  #fail(error: Error): void {
    if (!this.#isAwaited) return;
    this.#hangUp();
    this.context.world.trace?.(this.context.name, `<= ${this.request.method} ${this.request.path} ${error}`);
    if (this.#stream) this.#stream.error(error);
    else this.#head.reject(error);
  }

  #hangUp(): void {
    this.#isAwaited = this.isServed = false;
    this.#backend.connections.delete(this);
    if (!this.silent) this.#onHangUp?.();
  }
}
