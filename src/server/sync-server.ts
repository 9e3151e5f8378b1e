import { setMaxListeners } from 'node:events';
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import type { Schema } from '../protocol/schema.ts';
import type { Cursor, Difference } from '../protocol/wire.ts';
import { Engine } from './engine.ts';
import { SHUTTING_DOWN } from './errors.ts';
import { NEWCOMERS } from './fairness/turns.ts';
import type { Awaitable, Target, Transaction } from './handlers.ts';
import type { IdempotentResponse } from './idempotent/response.ts';
import { type IdempotentHandler, type IdempotentRequest, runIdempotent } from './idempotent/run.ts';
import { BodyTurns } from './routes/body-turns.ts';
import { serveFetch } from './routes/fetch.ts';
import { serveNode } from './routes/node.ts';
import type { RouteHost } from './routes/serve.ts';
import { isOriginAllowed, isSiteAllowed } from './socket/origin.ts';
import { Session } from './socket/session.ts';
import type { AcceptOptions, ServerSocket, SocketHandle } from './socket/socket.ts';
import { refuseUpgrade, upgrade } from './socket/upgrade.ts';
import type { Sql } from './sql/database.ts';
import { follow } from './streams/follow.ts';
import { background, nextLoop, type Timer } from './timers.ts';
import type { ServerOptions, UpgradeRequest } from './types.ts';

const HOUR_MS = 3_600_000;
const DEFAULT_RETENTION_MS = 30 * 24 * HOUR_MS;
/** Soon after the start too, because a process may never live for an hour. */
const FIRST_PRUNE_MS = 300_000;

/** Migrates the database, and resolves to a server that is ready to be attached. */
export async function createSyncServer<S extends Schema = Schema>(
  options: ServerOptions<NoInfer<S>>,
): Promise<SyncServer<S>> {
  // The declaration only types the app's code. The engine treats all data alike.
  return new SyncServer(await Engine.start(options as unknown as ServerOptions));
}

export class SyncServer<S extends Schema = Schema> {
  readonly #engine: Engine;
  readonly #sessions = new Set<Session>();
  readonly #forget = (session: Session) => void this.#sessions.delete(session);
  readonly #lifetime = new AbortController();
  readonly #route: RouteHost = {
    bodyTurns: new BodyTurns(),
    allows: (request) => this.#allowsOrigin(request, isSiteAllowed),
    inTurn: (task) => this.#engine.turns.run(NEWCOMERS, task),
    accept: (socket, request, options) => this.accept(socket, request, options),
  };
  #pruneTimer: Timer;
  #closing: Promise<void> | undefined;

  constructor(engine: Engine) {
    this.#engine = engine;
    this.#pruneTimer = background(() => this.#pruneHourly(), FIRST_PRUNE_MS);
    setMaxListeners(0, this.#lifetime.signal);
  }

  /** Serves WebSocket upgrades at `path`, and leaves other paths to the app's own listeners. */
  attach(server: Pick<Server, 'on' | 'listenerCount'>, { path = '/sync' }: { path?: string } = {}): void {
    server.on('upgrade', (request, stream, head) => {
      if (request.url?.split('?')[0] === path) this.handleUpgrade(request, stream, head);
      else if (server.listenerCount('upgrade') === 1)
        refuseUpgrade(stream, '404 Not Found', 'No socket at this path.');
    });
  }

  /** For an app that routes upgrades itself. */
  handleUpgrade(request: IncomingMessage, stream: Duplex, head: Buffer): void {
    if (this.#allowsOrigin(request)) upgrade(request, stream, head, (socket) => this.accept(socket, request));
    else refuseUpgrade(stream, '403 Forbidden', 'This origin may not connect.');
  }

  /** Serves `routeTransport` from a route handler. It is bound, so it can be exported as one. */
  readonly fetch = (request: Request): Promise<Response> => serveFetch(this.#route, request);

  /** The same for Express, or for Node's own server. */
  readonly handleRequest = (request: IncomingMessage, response: ServerResponse): Promise<void> =>
    serveNode(this.#route, request, response);

  /** Serves a connection of any kind. Checking its origin is up to the caller. */
  accept(
    socket: ServerSocket,
    request: UpgradeRequest = { headers: {} },
    options: AcceptOptions = {},
  ): SocketHandle {
    const session = new Session(this.#engine, socket, request, options, this.#forget);
    const { link } = session;
    this.#sessions.add(session);
    this.#engine.lobby.enter(link, this.#sessions.size > this.#engine.limits.maxTotalSockets);
    if (this.#closing) link.fail(SHUTTING_DOWN);
    return {
      receive: (message) => link.receive(message),
      arriving: (bytes) => link.arriving(bytes),
      drained: () => link.drained(),
      answered: () => link.settled(),
      inTurn: (work) => this.#engine.reader.atCost(session.account, work),
      closed: () => link.end('closed'),
    };
  }

  /**
   * Resolves after the commit. `work` may run again if the transaction has to, so keep other effects out of it.
   * With `account`, it takes that account's turn and lock.
   */
  transaction<T>(
    work: (transaction: Transaction<S>) => Awaitable<T>,
    options: { locks?: string[]; account?: string } = {},
  ): Promise<T> {
    return this.#engine.transaction((tx) => work(tx as unknown as Transaction<S>), options);
  }

  /** Runs `work` against one committed state. With `account`, it takes that account's turn. */
  read<T>(work: (sql: Sql) => Awaitable<T>, { account }: { account?: string } = {}): Promise<T> {
    return this.#engine.reader.read(work, { account });
  }

  /** Delivers to the target's open sockets, and stores nothing. */
  signal(target: Target, data: unknown, options?: { except?: string }): void {
    this.#engine.signal(target, data, options);
  }

  /** Runs `handler` once per account and key, and gives every repeat the first response. */
  idempotent(request: IdempotentRequest, handler: IdempotentHandler<S>): Promise<IdempotentResponse> {
    return runIdempotent(this.#engine, request, handler);
  }

  async difference(account: string, stream: string, cursor?: Cursor): Promise<Difference> {
    return JSON.parse(await this.#engine.difference(account, { stream, cursor }));
  }

  /** Yields what follows the cursor and then each change, never `empty`. When it ends, the client should reconnect. */
  follow(
    account: string,
    stream: string,
    options: { cursor?: Cursor; signal: AbortSignal },
  ): AsyncGenerator<Difference> {
    return follow(this.#engine, { account, stream, cursor: options.cursor }, [
      options.signal,
      this.#lifetime.signal,
    ]);
  }

  /**
   * Closes the account's sockets in every process with `unauthorized`, so that its credentials are checked again.
   * Resolves once that is stored for the other processes.
   */
  disconnect(account: string): Promise<void> {
    return this.#engine.disconnects.announce(account);
  }

  /** Deletes updates at least this old from the log, and returns how many rows went. It runs hourly by itself. */
  async prune({
    olderThanMs = this.#engine.options.retentionMs ?? DEFAULT_RETENTION_MS,
  } = {}): Promise<number> {
    const { database, log, monitor } = this.#engine;
    const time = Math.max(0, Math.floor(Date.now() - olderThanMs));
    let rows = 0;
    while (!this.#closing) {
      const deleted = await database.write((connection) => log.prune(connection, time));
      if (deleted === undefined) break;
      rows += deleted;
      await nextLoop();
    }
    monitor.metric({ name: 'prune', rows });
    return rows;
  }

  /** Of this process. */
  stats(): { sockets: number; queuedJobs: number } {
    return { sockets: this.#sessions.size, queuedJobs: this.#engine.committer.queued };
  }

  /** Answers what has begun, tells every client to reconnect, and lets go of the database. */
  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    clearTimeout(this.#pruneTimer);
    this.#lifetime.abort();
    // First, so that the clients still hear what a task says as it ends.
    await this.#engine.tasks.close(this.#engine.limits.handlerTimeoutMs);
    await Promise.all(Array.from(this.#sessions, (session) => session.shutDown()));
    await this.#engine.close();
  }

  #allowsOrigin(request: UpgradeRequest, isAllowed = isOriginAllowed): boolean {
    const { options, monitor } = this.#engine;
    try {
      if (isAllowed(request, options.origins)) return true;
      const origin = JSON.stringify(request.headers.origin);
      monitor.log({
        level: 'warn',
        message: `Refused a connection from ${origin}. If that is your app, have your proxy pass on the Host header, or add it to origins.`,
      });
    } catch (error) {
      monitor.error('origins failed.', error);
    }
    return false;
  }

  #pruneHourly(): void {
    this.#pruneTimer = background(() => this.#pruneHourly(), HOUR_MS);
    this.prune().catch((error) => this.#engine.monitor.error('Could not prune the log.', error));
  }
}
