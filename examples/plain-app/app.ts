/** An ordinary chat: a session cookie, a CSRF token and `fetch`. It has no tabpost in it, and no deduplication. */
import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';

const OUTAGE_MS = 20_000;
const MAX_BODY_BYTES = 64 * 1024;
const MAX_MESSAGES = 1000;
const FILES: Record<string, [name: string, type: string]> = {
  '/': ['index.html', 'text/html'],
  '/chat.js': ['chat.js', 'text/javascript'],
  '/chat.css': ['chat.css', 'text/css'],
};

export interface Session {
  name: string;
  csrf: string;
}

export class PlainApp {
  readonly sessions = new Map<string, Session>();
  readonly messages: { name: string; text: string }[] = [];
  #downUntil = 0;

  readonly handle = (request: IncomingMessage, response: ServerResponse): void => {
    this.#route(request, response).catch(() => send(response, 400, { error: 'Send JSON of at most 64 kB.' }));
  };

  async #route(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const { pathname } = new URL(request.url ?? '/', 'http://localhost');
    const file = FILES[pathname];
    if (file) {
      response.setHeader('content-type', `${file[1]}; charset=utf-8`);
      response.setHeader('content-security-policy', "default-src 'self'; img-src data:");
      return response.end(await readFile(new URL(`public/${file[0]}`, import.meta.url)));
    }
    if (Date.now() < this.#downUntil) return request.socket.destroy();
    if (request.method === 'POST' && request.headers.origin !== `http://${request.headers.host}`) {
      return send(response, 403, { error: 'This request comes from another origin.' });
    }

    const route = `${request.method} ${pathname}`;
    if (route === 'POST /api/login') {
      const session = { name: await readText(request, 'name'), csrf: randomUUID() };
      const id = randomUUID();
      this.sessions.set(id, session);
      response.setHeader('set-cookie', `session=${id}; Path=/; Max-Age=86400; HttpOnly; SameSite=Strict`);
      return send(response, 200, session);
    }
    const session = this.sessions.get(
      /(?:^|; )session=([^;]+)/.exec(request.headers.cookie ?? '')?.[1] ?? '',
    );
    if (!session) return send(response, 401, { error: 'Sign in first.' });
    if (route === 'GET /api/me') return send(response, 200, session);
    if (route === 'GET /api/messages') return send(response, 200, this.messages);
    if (request.headers['x-csrf-token'] !== session.csrf)
      return send(response, 403, { error: 'Bad CSRF token.' });
    if (route === 'POST /api/messages') {
      const message = { name: session.name, text: await readText(request, 'text') };
      if (this.messages.push(message) > MAX_MESSAGES) this.messages.shift();
      return send(response, 201, message);
    }
    if (route !== 'POST /api/outage') return send(response, 404, { error: 'There is nothing here.' });
    this.#downUntil = Date.now() + OUTAGE_MS;
    return send(response, 200, { seconds: OUTAGE_MS / 1000 });
  }
}

async function readText(request: IncomingMessage, field: string): Promise<string> {
  if (!(Number(request.headers['content-length']) <= MAX_BODY_BYTES)) throw new Error('Too large.');
  const value: unknown = Object(await json(request))[field];
  if (typeof value !== 'string' || !value.trim()) throw new Error(`No ${field}.`);
  return value;
}

function send(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { 'content-type': 'application/json', 'cache-control': 'no-store' });
  response.end(JSON.stringify(body));
}
