import { type ChatPage, chatOf } from '../chat/protocol.ts';
import { isReset } from '../core/feed.ts';
import { type ChatEvent, chatEvents } from '../core/timeline.ts';
import { TabpostError, toFailure } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import type { Write } from '../storage/database.ts';
import { FeedStore } from '../storage/feed-store.ts';
import { blobKey } from '../storage/outbox-store.ts';
import type { Calls, TabMessage } from './api.ts';
import type { Owner } from './owner.ts';

type Reply<Value> = (value: Value) => void;
type Handlers = {
  [Name in keyof Calls]: (reply: Reply<ReturnType<Calls[Name]>>, ...args: Parameters<Calls[Name]>) => unknown;
};

/** Answers a tab's call. Those that read the feed reply between two transactions, so their answer has a place in it. */
export async function answerCall(owner: Owner, tab: string, call: TabMessage & { t: 'call' }): Promise<void> {
  const { feed, database } = owner;
  const handlers: Handlers = {
    open: (reply, chat) =>
      owner.read(async () => {
        const data = (await feed.readChat(chat)).toPage(chat);
        reply([{ stream: data.stream, data }]);
      }),
    history: (reply, chat, before, limit) => history(owner, reply, chat, before, limit),
    replay: (reply, after) => owner.read(async () => reply(await feed.since(after))),
    watch: (reply) =>
      owner.read(() => {
        const attached = owner.tabs.attached.get(tab);
        if (attached) attached.watching = true;
        reply([...owner.outbox.entries.values()]);
      }),
    file: (reply, randomId, index) =>
      owner.read(async () => reply(await database.get<Blob>('blobs', blobKey(randomId, index)))),
    query: async (reply, name, params) => reply(await query(owner, name, params)),
    plugin: async (reply, name, request) => {
      const plugin = owner.plugins.get(name);
      if (!plugin?.call) throw new TabpostError('no-plugin', `Add "${name}" to the plugins of startWorker.`);
      reply(await plugin.call(request, tab));
    },
    flush: (reply) => owner.read(() => reply(undefined)),
    signOut: (reply, discard) =>
      owner.read(async () => {
        const outbox: Write[] = discard ? [['outbox'], ['blobs']] : [];
        await database.commit([...FeedStore.wipe(), ...outbox, ['meta', 'signedOut', { discard }]]);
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

async function query(owner: Owner, name: string, params: Json): Promise<Json> {
  const { connection } = owner.exchange;
  if (!connection.link) connection.nudge();
  owner.turn();
  const link = await connection.whenReady();
  if (!link.query) throw new TabpostError('no-queries', 'This transport has no queries, so no history.');
  return link.query(name, params);
}

/** The page may be older than updates that arrived while it travelled, so those are applied to it again. */
async function history(
  owner: Owner,
  reply: Reply<ChatEvent[]>,
  chat: string,
  before: number | undefined,
  limit: number,
): Promise<void> {
  const { feed } = owner;
  const asked = await owner.read(() => ({ log: feed.log, at: feed.at }));
  const page = (await query(owner, 'chat.history', { chat, before, limit })) as unknown as ChatPage;
  if (chatOf(page) !== chat || !Array.isArray(page.messages)) {
    throw new TabpostError('invalid-frame', 'The server sent a malformed page.');
  }
  await owner.read(async () => {
    const meanwhile = await feed.since(asked);
    // After a reset the page can't be brought up to date. The tab sees that it got nothing, and asks again.
    if (!meanwhile || meanwhile.some((item) => isReset(item) && item.stream === page.stream))
      return reply([]);
    const events = [
      { stream: page.stream, data: { ...page, before } },
      ...meanwhile.flatMap(chatEvents).filter(({ data }) => data.chat === chat),
    ];
    await feed.cachePage(events);
    reply(events);
    owner.turn();
  });
}
