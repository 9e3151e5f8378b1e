/** What must hold once the faults have stopped. Each function names the first thing that doesn't yet. */
import { WebSocket } from '../network/socket.ts';
import { select } from '../servers/sync-backend.ts';
import type { Tab } from '../tab.ts';
import type { World } from '../world.ts';
import { streamKey } from './history.ts';
import { findUnended } from './streamed.ts';

const MESSAGES = `SELECT message, reactions FROM tabpost_messages LEFT JOIN tabpost_reactions USING (chat, position)
  WHERE chat = ? AND message IS NOT NULL ORDER BY position`;

const essence = ({ id, from, body, replyTo, reactions, files, progress }) =>
  JSON.stringify([id, from, body, replyTo, reactions ?? [], files ?? [], progress]);

export function findDisagreement(world: World, tabs: Tab[]): string | undefined {
  const unended = world.backend.bot && findUnended(world);
  if (unended) return unended;
  for (const tab of tabs) {
    if (world.signOuts.mustClose(tab)) return `${tab.page.name} is still signed in`;
    const problem =
      unfinished(tab) ??
      socketsAmiss(world, tab) ??
      chatsAmiss(tab) ??
      viewsAmiss(tab) ??
      streamsAmiss(world, tab);
    if (problem) return `${tab.page.name} ${problem}`;
  }
}

function unfinished({ client, awaited, page, account }: Tab): string | undefined {
  const { status, outbox } = client;
  if (status.connection !== 'online' || status.waiting || status.bytes || status.stalled || status.catchUp)
    return `has the status ${JSON.stringify(status)}`;
  if (outbox.entries.length > 0) return `has in its outbox ${JSON.stringify(outbox.entries)}`;
  if (awaited.size > 0) return `waits for ${[...awaited].map(({ name }) => name)}`;
  const stash = Object.keys(page.device.stored).find((key) => key.includes(account));
  return stash && `has left ${stash} in localStorage`;
}

function socketsAmiss(world: World, { page, account }: Tab): string | undefined {
  const open = [...world.backend.connections].filter(
    (socket) => socket.context.device === page.device && !socket.context.paused && socket.account === account,
  );
  // Between two polls there is none.
  const least = world.backend.hasChat ? 1 : 0;
  const isRight = open.length >= least && open.length <= 1 && !open[0]?.silent;
  if (!isRight) return `has ${open.length} sockets for ${account}`;
  if (world.carrier === 'fallback' && !(open[0] instanceof WebSocket)) return 'has not come back to a socket';
}

function isMember(account: string, chat: string): boolean {
  return (
    select('SELECT 1 FROM tabpost_chat_members WHERE chat = ? AND account = ?', chat, account).length > 0
  );
}

function chatsAmiss({ chats, account }: Tab): string | undefined {
  for (const chat of chats.values()) {
    const rows = isMember(account, chat.id) ? select(MESSAGES, chat.id) : [];
    const shown = chat.messages.map(essence);
    const expected = rows
      .slice(chat.hasOlder ? Math.max(0, rows.length - shown.length) : 0)
      .map(({ message, reactions }) => essence({ ...JSON.parse(message), reactions: JSON.parse(reactions) }));
    if (chat.status !== (isMember(account, chat.id) ? 'ready' : 'forbidden'))
      return `has ${chat.id} as ${chat.status}`;
    if (`${shown}` !== `${expected}`) return `shows ${chat.id} as ${shown}, and the server has ${expected}`;
  }
}

function viewsAmiss({ views, texts, chatList }: Tab): string | undefined {
  return [...views, ...texts, chatList].map((watch) => watch?.findDisagreement()).find(Boolean);
}

function streamsAmiss({ history }: World, { bookmark, account }: Tab): string | undefined {
  if (bookmark && !bookmark.cursor) return 'has a subscriber that never started';
  for (const [stream, places] of Object.entries(bookmark?.places ?? {})) {
    const head = history.heads.get(streamKey(stream, account));
    const canRead = !stream.startsWith('channel:') || isMember(account, stream.slice('channel:'.length));
    if (canRead ? head && !places.includes(head) : places.length > 0)
      return `has ${stream} at [${places}], and the server ${canRead ? `at ${head}` : 'refuses it'}`;
  }
}
