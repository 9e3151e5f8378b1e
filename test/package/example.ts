import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer, request as forward } from 'node:http';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** Resolves with the first match in a process's output, and rejects with that output if it exits first. */
export function printed(child, pattern: RegExp): Promise<string> {
  return new Promise((resolve, reject) => {
    let output = '';
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (chunk) => {
        output += chunk;
        const match = pattern.exec(output);
        if (match) resolve(match[0]);
      });
    }
    child.on('exit', () => reject(new Error(output)));
  });
}

export async function kill(child) {
  if (child && child.exitCode === null && child.signalCode === null && child.kill('SIGKILL'))
    await once(child, 'exit');
}

export function startExample(name: string, settings) {
  const script = fileURLToPath(new URL(`../../examples/${name}/server.ts`, import.meta.url));
  const env = { ...process.env, PORT: '0', ...settings };
  return spawn(process.execPath, ['--conditions=tabpost-source', script], { env });
}

/** An example's real server, behind a proxy that can lose what it says. */
export class Example {
  url = '';
  /** The event streams and sockets that are open. */
  readonly connections = new Set();
  /** `METHOD path` of each request. */
  readonly requests: string[] = [];
  /** While set, the server gets everything and its replies go nowhere. */
  losingReplies = false;
  /** While set, nothing comes down the event streams and sockets. */
  losingUpdates = false;
  /** How many writes of the server were lost. */
  lost = 0;
  readonly #folder = mkdtempSync(join(tmpdir(), 'tabpost-example-'));
  readonly #proxy = createServer((request, response) => this.#serve(request, response));
  #name = '';
  #process;
  #port: number | undefined;

  static async start(name: string) {
    const example = new Example();
    example.#name = name;
    example.#proxy.on('upgrade', (request, socket) => example.#tunnel(request, socket));
    await Promise.all([example.startServer(), once(example.#proxy.listen(0, '127.0.0.1'), 'listening')]);
    example.url = `http://127.0.0.1:${example.#proxy.address().port}`;
    return example;
  }

  get database() {
    return join(this.#folder, `${this.#name}.db`);
  }

  async startServer() {
    this.#process = startExample(this.#name, { DATA_DIR: this.#folder });
    this.#port = Number(await printed(this.#process, /(?<=127\.0\.0\.1:)\d+(?=\/)/));
  }

  async killServer() {
    this.#port = undefined;
    await kill(this.#process);
  }

  async close() {
    await this.killServer();
    this.#proxy.closeAllConnections();
    this.#proxy.close();
    rmSync(this.#folder, { recursive: true, force: true });
  }

  #serve(request, response) {
    const { method, url: path, headers } = request;
    this.requests.push(`${method} ${path}`);
    if (!this.#port) return response.destroy();

    const upstream = forward({ host: '127.0.0.1', port: this.#port, method, path, headers, agent: false });
    upstream.on('error', () => response.destroy());
    response.on('close', () => upstream.destroy());
    upstream.on('response', async (reply) => {
      reply.on('error', () => response.destroy());
      if (reply.headers['content-type'] === 'text/event-stream') {
        response.writeHead(200, reply.headers);
        return this.#relay(reply, response);
      }
      if (this.losingReplies && method !== 'GET') {
        this.lost += 1;
        return response.destroy();
      }
      const body = Buffer.concat(await reply.toArray().catch(() => []));
      response.writeHead(reply.statusCode, reply.headers).end(body);
    });
    request.pipe(upstream);
  }

  #tunnel({ url, headers }, socket) {
    socket.on('error', () => undefined);
    if (!this.#port) return socket.destroy();
    const upstream = connect(this.#port, '127.0.0.1').on('error', () => undefined);
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    upstream.write(`GET ${url} HTTP/1.1\r\n${lines.join('')}\r\n`);
    socket.pipe(upstream);
    this.#relay(upstream, socket);
  }

  #relay(from, to) {
    this.connections.add(to);
    to.on('close', () => this.connections.delete(to));
    from.on('close', () => to.destroy());
    from.on('data', (chunk) => {
      if (this.losingUpdates) this.lost += 1;
      else to.write(chunk);
    });
  }
}
