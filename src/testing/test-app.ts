/** The real client, worker and server in one process, for tests under jsdom. See docs/testing.md. */
import { withChat } from '../chat/worker.ts';
import { type Client, type ConnectOptions, connect, type Declared, type Schema } from '../client/index.ts';
import { TabpostError } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import { randomId } from '../protocol/names.ts';
import {
  type ChatModule,
  createChatModule,
  createSyncServer,
  type ServerOptions,
  type SyncServer,
} from '../server/index.ts';
import type { WorkerOptions } from '../worker/options.ts';
import type { Plugin, PluginHost } from '../worker/plugins.ts';
import { createWorker } from '../worker/start-worker.ts';
import { Browser } from './browser.ts';
import { Network } from './network.ts';
import { sendFromElsewhere } from './other-device.ts';
import { ACCOUNT_HEADER, memoryTransport } from './socket.ts';

/** What the app gives to `startWorker` and to `createSyncServer`. */
export interface TestAppOptions
  extends Partial<Omit<WorkerOptions, 'build'>>,
    Partial<Omit<ServerOptions, 'authenticate'>> {
  /** The channels to create, each with its members. */
  chats?: Record<string, readonly string[]>;
}

export interface TestApp<S extends Schema = Schema> {
  readonly server: SyncServer;
  /** The chat module among `modules`, or else one that accepts any file. */
  readonly chat: ChatModule;
  /** A client in a tab of the browser under test. */
  connect(account: string, options?: Omit<ConnectOptions, 'account' | 'worker'>): Client<S>;
  /** Posts a chat message from another device, which is always online. Resolves once the server has it. */
  say(account: string, chat: string, body: Declared<S, 'body'>): Promise<Json | undefined>;
  /** Sends any operation from another device. Resolves with its result, and rejects if the server refuses it. */
  send(account: string, lane: string, operation: Declared<S, 'operation'>): Promise<Json | undefined>;
  goOffline(): void;
  goOnline(): void;
  /** The next send reaches the server, and the connection breaks before its reply. Resolves when it has. */
  loseNextReply(): Promise<void>;
  /** Closes every client, the worker and the server, and forgets what they stored. */
  close(): Promise<void>;
}

// Made on import, so that a client that a later import connects finds a browser.
let browser = typeof document === 'undefined' ? undefined : new Browser();
let running: Pick<TestApp, 'close'> | undefined;

/** Every `new SharedWorker()` in the test reaches this app. The one before it is closed first. */
export async function startTestApp<S extends Schema = Schema>(
  options: TestAppOptions = {},
): Promise<TestApp<S>> {
  await running?.close();
  const profile = browser;
  if (!profile) throw new TabpostError('invalid-option', 'tabpost/testing needs the test environment jsdom.');
  // A fake one runs tasks with no microtasks between them, which breaks every IndexedDB transaction.
  if ('clock' in setImmediate)
    throw new TabpostError(
      'invalid-option',
      "Leave setImmediate real: pass `toNotFake: ['setImmediate']` to useFakeTimers.",
    );
  const { views, plugins, transport, upload, ...serverOptions } = options;
  const { server, chat } = await startServer(serverOptions);
  const lifetime = new AbortController();
  const network = new Network();
  const owners = new Set<PluginHost>();
  const testing: Plugin = (owner) => {
    owners.add(owner);
    return {
      wrapOpen: (open) => (host) => network.open(open, host),
      wrapUpload: (inner) => network.wrapUpload(inner),
    };
  };
  profile.run(
    createWorker(
      withChat({
        views,
        plugins: { ...plugins, testing },
        transport: transport ?? memoryTransport(server, lifetime.signal),
        upload: upload ?? (async () => randomId()),
      }),
    ),
  );

  let closing: Promise<void> | undefined;
  const close = async () => {
    // A client left open would join the next test's worker, and bring its sends along. Once a new client
    // has been through the worker, so have all the older ones, and their owners are known.
    const signOut = (account: string) => app.connect(account).signOut({ discard: true });
    await signOut(randomId());
    await Promise.all(
      [...owners].filter(({ signal }) => !signal.aborted).map(({ account }) => signOut(account)),
    );
    profile.close();
    browser = new Browser();
    lifetime.abort();
    await server.close();
  };
  const app: TestApp<S> = {
    server,
    chat,
    connect: (account, rest) => connect<S>({ ...rest, account, worker: () => new SharedWorker('') }),
    say: (account, id, body) => sendFromElsewhere(server, account, id, { type: 'chat.send', chat: id, body }),
    send: (account, lane, operation) => sendFromElsewhere(server, account, lane, operation),
    goOffline: () => network.goOffline(),
    goOnline: () => network.goOnline(),
    loseNextReply: () => network.loseNextReply(),
    close: () => {
      closing ??= close();
      return closing;
    },
  };
  running = app;
  return app;
}

async function startServer({
  chats = {},
  modules = [],
  database = openMemory(),
  ...rest
}: TestAppOptions): Promise<Pick<TestApp, 'server' | 'chat'>> {
  const standard = createChatModule({ checkFile: () => true });
  const own = modules.find(({ name }) => name === standard.name) as ChatModule | undefined;
  const chat = own ?? standard;
  const server = await createSyncServer({
    ...rest,
    database,
    modules: own ? modules : [...modules, chat],
    authenticate: ({ request }) => String(request.headers[ACCOUNT_HEADER]),
  });
  await server.transaction(async (tx) => {
    for (const [id, members] of Object.entries(chats)) {
      await chat.createChannel(tx, id, { name: id });
      for (const member of members) await chat.join(tx, id, member);
    }
  });
  return { server, chat };
}

function openMemory(): ServerOptions['database'] {
  // Not imported, because an older Node has no such module and can still be given a `database`.
  const sqlite = process.getBuiltinModule?.('node:sqlite');
  if (sqlite) return new sqlite.DatabaseSync(':memory:');
  throw new TabpostError(
    'invalid-option',
    'This Node has no node:sqlite. Use 22.13 or later, or pass a better-sqlite3 `database`.',
  );
}
