/** The chat list that one tab has open, against its outbox and the server's tables. */
import { isStopped } from '../../../src/core/outbox-entry.ts';
import { select } from '../servers/sync-backend.ts';
import type { Tab } from '../tab.ts';
import type { Send } from './sends.ts';

const MEMBERSHIPS =
  'SELECT id, name, read_position FROM tabpost_chat_members JOIN tabpost_chats ON id = chat WHERE account = ?';
const MESSAGES =
  'SELECT message FROM tabpost_messages WHERE chat = ? AND message IS NOT NULL ORDER BY position';

const essence = ({ id, name, lastMessage: last, unread, waiting = 0, failed = 0, member = true }) =>
  JSON.stringify([id, name, last?.id, last?.body, last?.progress, unread, waiting, failed, member]);

export class ListWatch {
  /** What `chatList()` returned. */
  readonly list;
  readonly close: () => void;
  readonly #tab: Tab;
  #shown = [];

  constructor(tab: Tab) {
    this.#tab = tab;
    this.list = tab.world.product.chatList(tab.client);
    this.close = this.list.subscribe(() => this.check());
  }

  /** Call at every notification. `sent` is what this tab has just sent. */
  check(sent?: Send): void {
    const { world, isOpen, page, account } = this.#tab;
    if (!isOpen) return;
    const { chats, status } = this.list;
    world.trace?.(page.name, `shows the chat list as ${status} ${chats.map(essence)}`);
    if (new Set(chats.map(({ id }) => id)).size < chats.length) this.#fail('shown twice', 'has a chat twice');
    if (chats.some(({ members }) => members?.includes(account) === false))
      this.#fail('accounts mixed', "has another account's chat");
    if (sent?.kind === 'message' && this.#find(sent.chat)?.lastMessage?.body.mark !== sent.mark)
      this.#fail('not shown at once', `lacks ${sent.mark}`);
    this.#checkMarks();
    if (!world.history.wasRewound && !world.recordsAreDropped) this.#checkNoStepBack();
    this.#shown = chats;
  }

  /** Once the faults have ended and the outbox is empty: how it differs from the server, if it does. */
  findDisagreement(): string | undefined {
    const { chats, status, hasMore } = this.list;
    if (status !== 'ready') return `has the chat list as ${status}`;
    const shown = chats.map(essence);
    const expected = this.#readServer()
      .slice(0, hasMore ? shown.length : undefined)
      .map(essence);
    if (hasMore) this.#tab.world.count('state: chat list had more pages');
    if (`${shown}` !== `${expected}`) return `lists ${shown}, and the server has ${expected}`;
  }

  /** A chat with a message or an edit that has not arrived is listed, and says so. */
  #checkMarks(): void {
    const { world, client } = this.#tab;
    for (const entry of client.outbox.entries) {
      const { kind, chat, mark, landed, excuse } = world.sends.byKey.get(entry.key) ?? {};
      if ((kind !== 'message' && kind !== 'edit') || landed || excuse || entry.state === 'sent') continue;
      const count = isStopped(entry) ? 'failed' : 'waiting';
      if (!this.#find(chat)?.[count]) this.#fail('not marked', `does not count ${mark} as ${count}`);
    }
  }

  #checkNoStepBack(): void {
    const { world, account } = this.#tab;
    for (const { id, lastMessage, member } of this.#shown) {
      if (!member || world.everLeft.has(`${account} ${id}`)) continue;
      const now = this.#find(id);
      if (!now && this.list.status === 'ready' && !this.list.hasMore)
        this.#fail('blinked out', `has lost ${id}`);
      const [was, is] = [lastMessage, now?.lastMessage].map((each) => world.history.messages.get(each?.id));
      const isGoing = was?.deleted || world.sends.byMark.get(was?.mark)?.withdrawn;
      // One's own message is last until its update comes, though a later one may be known by then.
      if (is?.position < was?.position && !isGoing && now.lastMessage.position !== undefined)
        this.#fail('went back', `has ${is.mark} after ${was.mark}`);
    }
  }

  #find(id: string) {
    return this.list.chats.find((chat) => chat.id === id);
  }

  #readServer() {
    const { account, world } = this.#tab;
    const chats = select(MEMBERSHIPS, account).map(({ id, name, read_position }) => {
      const messages = select(MESSAGES, id).map(({ message }) => JSON.parse(message));
      const unread = messages
        .slice(-world.countedMessages)
        .filter(({ from, position }) => from !== account && position > read_position);
      return { id, name: name || undefined, lastMessage: messages.at(-1), unread: unread.length };
    });
    const timeOf = ({ lastMessage }) => lastMessage?.sentAt ?? 0;
    return chats.sort((one, other) => timeOf(other) - timeOf(one) || (one.id < other.id ? -1 : 1));
  }

  #fail(rule: string, what: string): void {
    const { world, page } = this.#tab;
    world.fail(rule, `${page.name}'s chat list ${what}: ${this.list.chats.map(essence)}`);
  }
}
