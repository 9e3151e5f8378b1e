import { TabpostError, toFailure } from '../protocol/errors.ts';
import type { Database, Write } from '../storage/database.ts';
import { FeedStore } from '../storage/feed-store.ts';
import { LocalStore } from '../storage/local-store.ts';
import { blobKey } from '../storage/outbox-store.ts';
import type { Calls, TabMessage } from './api.ts';
import type { Backend } from './backend.ts';
import type { PluginHooks } from './plugins.ts';
import type { Tabs } from './tabs.ts';
import type { Views } from './views.ts';

/** A command follows its large files at once, unless its tab has closed or a later write has replaced it. */
const STAGED_MS = 10_000;

interface CallHost {
  readonly database: Database;
  readonly feed: Pick<FeedStore, 'since'>;
  readonly tabs: Pick<Tabs, 'send' | 'broadcast'>;
  readonly backend: Pick<Backend, 'query'>;
  readonly views: Pick<Views, 'load'>;
  readonly plugins: ReadonlyMap<string, PluginHooks>;
  read<Value>(task: () => Value | Promise<Value>): Promise<Value>;
  stop(error?: unknown): void;
}

type Reply<Value> = (value: Value) => void;
type Handlers = {
  [Name in keyof Calls]: (reply: Reply<ReturnType<Calls[Name]>>, ...args: Parameters<Calls[Name]>) => unknown;
};

/** Answers a tab's call. Those that read the feed reply between two transactions, so their answer has a place in it. */
export async function answerCall(
  owner: CallHost,
  tab: string,
  call: TabMessage & { t: 'call' },
): Promise<void> {
  const { feed, database } = owner;
  const handlers: Handlers = {
    load: async (reply, ...args) => reply(await owner.views.load(...args)),
    replay: (reply, after) => owner.read(async () => reply(await feed.since(after))),
    file: (reply, randomId, index) =>
      owner.read(async () => reply(await database.get<Blob>('blobs', blobKey(randomId, index)))),
    stage: async (reply, blobs) => {
      const ids = await database.largeFiles.stage(blobs);
      setTimeout(() => owner.read(() => database.largeFiles.abandon(ids)), STAGED_MS);
      reply(ids);
    },
    query: async (reply, name, params) => reply(await owner.backend.query(name, params)),
    plugin: async (reply, name, request) => {
      const plugin = owner.plugins.get(name);
      if (!plugin?.call) throw new TabpostError('no-plugin', `Add "${name}" to the plugins of startWorker.`);
      reply(await plugin.call(request, tab));
    },
    flush: (reply) => owner.read(() => reply(undefined)),
    signOut: (reply, discard) =>
      owner.read(async () => {
        const unsent: Write[] = discard ? [['outbox'], ['blobs'], LocalStore.wipe()] : [];
        await database.commit([...FeedStore.wipe(), ...unsent, ['meta', 'signedOut', { discard }]]);
        await database.largeFiles.tidy();
        reply(undefined);
        owner.tabs.broadcast({ t: 'signedOut', discard });
        owner.stop();
      }),
  };

  const { id, name, args } = call;
  const handler = handlers[name] as (reply: Reply<unknown>, ...args: unknown[]) => unknown;
  try {
    await handler((value) => owner.tabs.send(tab, { t: 'answer', id, value }), ...args);
  } catch (error) {
    const failure = toFailure(error, 'call-failed');
    // The tab asks the next owner.
    if (failure.code === 'fenced') owner.stop(error);
    else owner.tabs.send(tab, { t: 'answer', id, error: failure });
  }
}
