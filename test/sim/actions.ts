/** What users do. Each runs inside a task of its tab, and returns false if there is nothing to do it to. */
import { LISTS } from './app/notes.ts';
import { Blob } from './browser/platform.ts';
import { checkChat } from './checker/chat.ts';
import { ListWatch } from './checker/chat-list.ts';
import type { Send } from './checker/sends.ts';
import { checkStopped } from './checker/streamed.ts';
import type { ViewWatch } from './checker/views.ts';
import type { Tab } from './tab.ts';

function submit(tab: Tab, kind: Send['kind'], fields: Partial<Send>, call: (mark: string) => unknown): Send {
  const { world } = tab;
  const send = world.sends.add(tab, kind, fields);
  world.sends.watch(send, call(send.mark));
  tab.sends.push(send);
  world.trace?.(tab.page.name, `sends ${send.mark} (${send.key}) on ${send.lane} ${send.targetMark ?? ''}`);
  if (send.chat) checkChat(tab, tab.chat(send.chat));
  else for (const watch of tab.views) if (watch.list === send.lane) watch.check(send);
  tab.chatList?.check(send);
  return send;
}

function sendMessage(tab: Tab, { chat = tab.chat(), files = [], replyTo, ordered = true, body } = {}): Send {
  const fields = {
    chat: chat.id,
    lane: ordered ? chat.id : undefined,
    files,
    targetMark: replyTo?.body.mark,
  };
  const options = { files: files.map((name) => new Blob(name)), replyTo: replyTo?.key, ordered };
  return submit(tab, 'message', fields, (mark) => chat.send({ mark, ...body }, options));
}

/** `about` and `liked` are earlier notes, whose ids the server will make. */
export function sendNote(
  tab: Tab,
  { list = tab.world.random.pick(LISTS), about, liked = [], maxAgeMs } = {},
): Send {
  const options = { parent: about && { randomId: about.key, field: 'about' }, maxAgeMs };
  const likes = liked.length > 0 && { likes: liked.map(({ handle }) => ({ id: handle.id })) };
  return submit(tab, 'note', { lane: list, targetMark: about?.mark, liked }, (mark) =>
    tab.client.send(list, { type: 'note', list, mark, ...likes }, options),
  );
}

/** The plainest send that the server takes. */
export function sendAny(tab: Tab): Send {
  return tab.world.backend.hasChat ? sendMessage(tab) : sendNote(tab);
}

/** Acts on a message of some chat, mostly the newest, which is the likeliest to be unconfirmed. */
function onMessage(name: string, isOwnOnly: boolean, act: (tab: Tab, chat, message, fields) => void) {
  return (tab: Tab) => {
    const { world, account } = tab;
    const chat = tab.sends.at(-1)?.chat ? tab.chat(tab.sends.at(-1).chat) : tab.chat();
    const messages = chat.messages.filter(({ from }) => !isOwnOnly || from === account);
    const message = world.random.chance(0.6) ? messages.at(-1) : world.random.pick(messages);
    if (!message) return false;
    world.count(`state: ${name} of a ${message.state} message`);
    act(tab, chat, message, { chat: chat.id, lane: chat.id, targetMark: message.body.mark });
  };
}

/** Acts on an entry of any tab, mostly one that has stopped. */
function onEntry(name: string, act: (tab: Tab, entry) => void) {
  return (tab: Tab) => {
    const { random } = tab.world;
    const { entries } = tab.client.outbox;
    const entry = (random.chance(0.7) && entries.find(isStopped)) || random.pick(entries);
    if (!entry) return false;
    tab.world.count(`state: ${name} of a ${entry.state} entry`);
    act(tab, entry);
  };
}

export const isStopped = ({ state }) => state === 'failed' || state === 'unknown';

export function retry(tab: Tab, { key }): void {
  const send = tab.world.sends.byKey.get(key);
  tab.world.trace?.(tab.page.name, `retries ${send?.mark}`);
  if (send) {
    send.family.retried = true;
    send.repeatsRisked += 1;
  }
  tab.expect(`retry of ${send?.mark}`, tab.client.outbox.retry(key).settled);
}

export function withdraw(tab: Tab, { key }, how: 'cancel' | 'discard'): void {
  const send = tab.world.sends.byKey.get(key);
  tab.world.trace?.(tab.page.name, `${how}s ${send?.mark}`);
  if (send) send.withdrawn = true;
  if (send && (how === 'discard' || !tab.world.backend.hasChat)) send.family.discarded = true;
  tab.expect(`${how} of ${send?.mark}`, tab.client.outbox[how](key));
}

type Action = (tab: Tab) => unknown;

export const OUTBOX_ACTIONS: Record<string, Action> = {
  send: sendAny,
  burst(tab) {
    for (let left = tab.world.random.int(2, 5); left > 0; left--) sendAny(tab);
  },
  'send an operation': (tab) => sendNote(tab),
  'send with an expiry': (tab) => sendNote(tab, { maxAgeMs: tab.world.random.spread(100, 10_000) }),
  'send a dependent'(tab) {
    const about = tab.sends.findLast(({ kind, settled }) => kind === 'note' && !settled);
    return about !== undefined && sendNote(tab, { list: about.lane, about });
  },
  'send with provisional ids'(tab) {
    const { random } = tab.world;
    const recent = tab.sends.filter(({ kind }) => kind === 'note').slice(-3);
    const liked = random.sample(recent, random.int(1, 3));
    return liked.length > 0 && sendNote(tab, { list: liked[0].lane, liked });
  },
  cancel: onEntry('cancel', (tab, entry) => withdraw(tab, entry, 'cancel')),
  discard: onEntry('discard', (tab, entry) => withdraw(tab, entry, 'discard')),
  retry: onEntry('retry', retry),
  focus: (tab) => tab.page.dispatch('focus'),
};

const CHAT_ACTIONS: Record<string, Action> = {
  'send files'(tab) {
    const { random, sends } = tab.world;
    const files = Array.from({ length: random.int(1, 2) }, (_, index) => `file-${sends.all.length}-${index}`);
    sendMessage(tab, { files });
  },
  'send unordered': (tab) => sendMessage(tab, { ordered: false }),
  reply: onMessage('reply', false, (tab, chat, replyTo) => sendMessage(tab, { chat, replyTo })),
  edit: onMessage('edit', true, (tab, chat, { key, body }, fields) =>
    submit(tab, 'edit', fields, (edit) => chat.edit(key, { mark: body.mark, edit })),
  ),
  react: onMessage('reaction', false, (tab, chat, { key }, fields) =>
    submit(tab, 'react', fields, (mark) => chat.react(key, mark)),
  ),
  delete: onMessage('delete', true, (tab, chat, { key, body }, fields) => {
    // The row may be that of a failed edit, which goes with it.
    const { byMark, byKey } = tab.world.sends;
    for (const send of [byMark.get(body.mark), byKey.get(key)]) if (send) send.withdrawn = true;
    submit(tab, 'delete', fields, () => chat.delete(key));
  }),
  'load older': (tab) => tab.expect('loadOlder', tab.chat().loadOlder(tab.world.random.int(1, 4))),
  'mark read'(tab) {
    const handle = tab.chat().markRead();
    if (handle) tab.expect('markRead', handle.settled);
    return handle !== undefined;
  },
  'open the chat list'(tab) {
    if (tab.chatList) return false;
    tab.chatList = new ListWatch(tab);
  },
  'close the chat list'(tab) {
    if (!tab.chatList) return false;
    tab.chatList.close();
    tab.chatList = undefined;
  },
  'load more chats': (tab) =>
    tab.chatList?.list.hasMore === true && tab.expect('loadMore', tab.chatList.list.loadMore()),
  'ask the bot': (tab) => sendMessage(tab, { body: { asks: true } }),
  'stop a reply'(tab) {
    const { world } = tab;
    const chat = tab.chat();
    const message = chat.messages.findLast(({ progress }) => progress === 'streaming');
    if (!message) return false;
    world.backend.bot.replies.get(message.body.mark).stopAsked = true;
    tab.expect(
      'stop',
      chat.stop(message.key).settled,
      (_, state) => state === 'sent' && checkStopped(world, message.id),
    );
  },
};

const onView = (act: (tab: Tab, watch: ViewWatch) => unknown) => (tab: Tab) => {
  const watch = tab.world.random.pick([...tab.views]);
  return watch !== undefined && act(tab, watch);
};

export const VIEW_ACTIONS: Record<string, Action> = {
  'open a view': (tab) => tab.openView(),
  'close a view': onView((tab, watch) => {
    tab.world.trace?.(tab.page.name, `closes ${watch.name} of ${watch.list}`);
    tab.views.delete(watch);
    watch.view.close();
  }),
  'load again': onView((tab, { view }) => tab.expect('load', view.load())),
  'load a page': onView((tab, { name, list, view }) => {
    const ids = tab.world.history.notesOf(tab.account, list).map(({ noteId }) => noteId);
    const before = name === 'cards' && ids.find((id) => view.state.has(id));
    return Boolean(before) && tab.expect('load of a page', view.load({ before }));
  }),
};

export const ACTIONS = { ...OUTBOX_ACTIONS, ...VIEW_ACTIONS, ...CHAT_ACTIONS };
