import { once } from 'node:events';
import { createServer, request as forward, type IncomingMessage, type ServerResponse } from 'node:http';
import { connect, type Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';

/** An HTTP proxy that takes turns among its servers, with the habits of hosts and of company proxies. */
export class Gateway {
  port = 0;
  /** `silent` passes the upgrade and nothing after it. `welcome-only` passes the first message each way too. */
  sockets: 'open' | 'refused' | 'hung' | 'silent' | 'welcome-only' = 'open';
  /** Ends each response after this long. */
  cutAfterMs: number | undefined;
  /** Passes a response on only once it has ended. */
  buffers = false;
  /** Answers in the server's place, if it returns true. */
  intercept: ((body: Buffer, response: ServerResponse, request: IncomingMessage) => unknown) | undefined;
  readonly requests: { listens?: string; body: Buffer; port: number }[] = [];
  readonly ports: number[];
  readonly #upgraded = new Set<Socket>();
  readonly #server = createServer({ noDelay: true }, (request, response) =>
    this.#pass(request, response).catch(() => response.destroy()),
  );
  #turn = 0;

  constructor(ports: number[]) {
    this.ports = ports;
    this.#server.on('upgrade', (request, socket) => this.#upgrade(request, socket));
  }

  static async start(...ports: number[]) {
    const gateway = new Gateway(ports);
    await once(gateway.#server.listen(0, '127.0.0.1'), 'listening');
    gateway.port = gateway.#server.address().port;
    return gateway;
  }

  get url() {
    return `http://127.0.0.1:${this.port}/sync`;
  }

  /** The requests that carry sends, where those are not compressed. */
  get sendRequests() {
    return this.requests.filter(({ body }) => body.includes('"t":"send"'));
  }

  cutSockets() {
    for (const socket of this.#upgraded) socket.destroy();
  }

  close() {
    this.cutSockets();
    this.#server.closeAllConnections();
    return new Promise((resolve) => this.#server.close(resolve));
  }

  async #pass(request: IncomingMessage, response: ServerResponse) {
    const { method, url: path, headers } = request;
    const body = await buffer(request);
    const port = this.ports[this.#turn++ % this.ports.length];
    if (method === 'POST') this.requests.push({ listens: headers['tabpost-listen'], body, port });
    if (method === 'POST' && this.intercept?.(body, response, request)) return;

    const upstream = forward({ host: '127.0.0.1', port, method, path, headers }).end(body);
    const timer = this.cutAfterMs && setTimeout(() => response.destroy(), this.cutAfterMs);
    upstream.on('error', () => response.destroy());
    response.on('close', () => {
      clearTimeout(timer);
      if (!response.writableFinished) upstream.destroy();
    });
    const [answer] = await once(upstream, 'response');
    answer.on('error', () => response.destroy());
    const whole = this.buffers && (await buffer(answer));
    // Next drops this header from a route handler's response.
    const { 'content-encoding': _, ...passed } = answer.headers;
    response.writeHead(answer.statusCode, passed);
    if (whole) response.end(whole);
    else answer.pipe(response);
  }

  #upgrade({ url, headers }: IncomingMessage, client: Socket) {
    const habit = this.sockets;
    this.#upgraded.add(client);
    client.on('error', () => undefined).on('close', () => this.#upgraded.delete(client));
    if (habit === 'refused') return client.end('HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n');
    if (habit === 'hung') return client.resume().on('end', () => client.destroy());

    const server = connect({ host: '127.0.0.1', port: this.ports[0], noDelay: true });
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    let isSilent = false;
    server.write(`GET ${url} HTTP/1.1\r\n${lines.join('')}\r\n`);
    server.on('data', (chunk) => {
      if (!isSilent) client.write(chunk);
      isSilent ||= habit === 'silent' || (habit === 'welcome-only' && chunk.includes('"t":"welcome"'));
    });
    client.on('data', (chunk) => isSilent || server.write(chunk));
    server.on('error', () => undefined).on('close', () => isSilent || client.destroy());
    client.on('end', () => client.destroy()).on('close', () => server.destroy());
  }
}
