/**
 * The real server with the chat module, as a child process that a test can kill.
 *
 * - The socket and the route are at `/sync`. Any origin on 127.0.0.1 or localhost may connect.
 * - The token is `<account>` or `<account>:<expiresAtMs>`. Without one, the cookie `user` names the account.
 * - Every account joins the channel `general` when first seen. Anyone may start a direct chat, `direct:ann:bob`.
 * - The operation `{ type: 'echo', ... }` publishes its payload to the sender's `account` stream and returns it.
 * - The operations `count` and `note`, and the query `sum`, serve the views of app/views.ts.
 * - `PUT /upload` answers with the media id as a JSON string: the SHA-256 of the bytes. `GET /media/<id>` returns them.
 * - `POST /deposit` with `{ amount }` is an idempotent HTTP handler.
 */
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Limits, Metric, Outcome, StoredMessage, Target } from '../../src/server/index.ts';

export interface ChatServerOptions {
  /** A free one by default. */
  port?: number;
  /** PostgreSQL instead of a SQLite file. */
  databaseUrl?: string;
  /** Another server's `dir`, to share its SQLite file. */
  dir?: string;
  limits?: Partial<Limits>;
  /** In place of every origin on loopback. */
  origins?: string[];
  /** A version from before the operation `echo`. */
  isOld?: boolean;
}

export interface Fault {
  /** How many attempts fail: one by default, or all if `permanent`. */
  times?: number;
  waitMs?: number;
  permanent?: boolean;
  code?: string;
  message?: string;
}

export async function startChatServer(options: ChatServerOptions = {}): Promise<ChatServer> {
  const server = new ChatServer(options);
  await server.start();
  return server;
}

export class ChatServer {
  port: number;
  readonly dir: string;
  /** What the server logged, across restarts. */
  readonly logs: string[] = [];
  readonly #options: ChatServerOptions;
  readonly #calls = new Map();
  #child: ChildProcess | undefined;
  #nextId = 0;

  constructor(options: ChatServerOptions) {
    this.#options = options;
    this.port = options.port ?? 0;
    this.dir = options.dir ?? mkdtempSync(join(tmpdir(), 'tabpost-server-'));
  }

  get url() {
    return `http://127.0.0.1:${this.port}`;
  }

  get socketUrl() {
    return `ws://127.0.0.1:${this.port}/sync`;
  }

  /** Starts on the same port and data as before. */
  async start() {
    if (this.#child) return;
    const settings = JSON.stringify({ ...this.#options, port: this.port, dir: this.dir });
    const script = fileURLToPath(new URL('./chat-server-process.ts', import.meta.url));
    const child = fork(script, [settings], { execArgv: ['--disable-warning=ExperimentalWarning'] });
    this.#child = child;
    this.port = await new Promise((resolve, reject) => {
      child.on('message', ({ port, log, id, value, error }) => {
        if (port) return resolve(port);
        if (log) return this.logs.push(log);
        if (error) this.#calls.get(id)?.reject(new Error(error));
        else this.#calls.get(id)?.resolve(value);
        this.#calls.delete(id);
      });
      child.on('exit', (code, signal) => {
        const error = new Error(`The chat server exited with ${signal ?? code}.`);
        this.#child = undefined;
        for (const call of this.#calls.values()) call.reject(error);
        this.#calls.clear();
        reject(error);
      });
    });
  }

  /** `SIGTERM` shuts down gracefully. */
  async kill(signal: NodeJS.Signals = 'SIGKILL') {
    if (!this.#child) return;
    const exited = once(this.#child, 'exit');
    this.#child.kill(signal);
    await exited;
  }

  async restart() {
    await this.kill();
    await this.start();
  }

  /** Kills the server and deletes its data. */
  async stop() {
    await this.kill();
    if (!this.#options.dir) rmSync(this.dir, { recursive: true, force: true });
  }

  /** Restarts with an empty database. This, `backUp` and `restore` are for SQLite. */
  wipe() {
    return this.#whileDown(() => this.#deleteDatabase());
  }

  /** Restarts, keeping a copy of the database for `restore`. */
  backUp() {
    return this.#whileDown(() => {
      rmSync(join(this.dir, 'backup'), { recursive: true, force: true });
      copyDatabase(this.dir, join(this.dir, 'backup'));
    });
  }

  restore() {
    return this.#whileDown(() => {
      this.#deleteDatabase();
      copyDatabase(join(this.dir, 'backup'), this.dir);
    });
  }

  /** In the server's order, without deleted ones. */
  messages(chat = 'general'): Promise<StoredMessage[]> {
    return this.#call('messages', chat);
  }

  /** Each message's `body.text`, or its body if that has none. */
  async texts(chat = 'general') {
    return (await this.messages(chat)).map(({ body }) => body?.text ?? body);
  }

  /** Posts these bodies, or this many of the form `{ text: 'post 1' }`. Returns their ids. */
  async post(chat: string, from: string, bodies: unknown[] | number): Promise<string[]> {
    const all = Array.isArray(bodies)
      ? bodies
      : Array.from({ length: bodies }, (_, i) => ({ text: `post ${i + 1}` }));
    const ids: string[] = [];
    for (let i = 0; i < all.length; i += 2000)
      ids.push(...(await this.#call('post', chat, from, all.slice(i, i + 2000))));
    return ids;
  }

  /** As a moderator. */
  edit(chat: string, id: string, body: unknown) {
    return this.#call('edit', chat, id, body);
  }

  delete(chat: string, id: string) {
    return this.#call('delete', chat, id);
  }

  listChats(account: string) {
    return this.#call('listChats', account);
  }

  /** Begins a streamed message from `bot`, for `write` and `finish`. Returns its id. */
  stream(chat = 'general'): Promise<string> {
    return this.#call('stream', chat);
  }

  write(id: string, pieces: string[], pauseMs = 0) {
    return this.#call('write', id, pieces, pauseMs);
  }

  finish(id: string) {
    return this.#call('finish', id);
  }

  /** Appends one update for each item. */
  publish(target: Target, items: unknown[]) {
    return this.#call('publish', target, items);
  }

  /** Creates the channels if need be. */
  join(channels: string | string[], account: string) {
    return this.#call('join', [channels].flat(), account);
  }

  leave(channel: string, account: string) {
    return this.#call('leave', channel, account);
  }

  openDirect(one: string, other: string): Promise<string> {
    return this.#call('openDirect', one, other);
  }

  /** Empties the log, so every client that is behind gets a reset. */
  prune() {
    return this.#call('prune');
  }

  sockets(): Promise<number> {
    return this.#call('sockets');
  }

  /** Closes the account's sockets with `unauthorized`. */
  disconnect(account: string) {
    return this.#call('disconnect', account);
  }

  /** Fails sends and edits whose body, or its `text`, is `text`. A restart forgets it. */
  fail(text: string, fault: Fault = {}) {
    return this.#call('fail', text, fault);
  }

  heal() {
    return this.#call('heal');
  }

  /** Deletes every upload. */
  expireMedia() {
    return this.#call('expireMedia');
  }

  /** Every answer to a send since the last start. */
  outcomes(): Promise<(Outcome & { account: string; lane: string })[]> {
    return this.#call('outcomes');
  }

  /** Every commit, difference, open and close since the last start. */
  metrics(): Promise<Metric[]> {
    return this.#call('metrics');
  }

  sql(text: string, params: unknown[] = []) {
    return this.#call('sql', text, params);
  }

  #call(name: string, ...args: unknown[]) {
    return new Promise((resolve, reject) => {
      if (!this.#child) throw new Error('The chat server is not running.');
      const id = this.#nextId++;
      this.#calls.set(id, { resolve, reject });
      this.#child.send({ id, name, args }, (error) => error && reject(error));
    });
  }

  async #whileDown(change: () => void) {
    await this.kill();
    change();
    await this.start();
  }

  #deleteDatabase() {
    for (const name of databaseFiles(this.dir)) rmSync(join(this.dir, name));
  }
}

function databaseFiles(dir: string) {
  return readdirSync(dir).filter((name) => name.startsWith('chat.db'));
}

function copyDatabase(from: string, to: string) {
  for (const name of databaseFiles(from)) cpSync(join(from, name), join(to, name));
}
