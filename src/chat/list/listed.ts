/** Lays the outbox over the rows of the chat list. */
import type { EntryFile } from '../../core/entry.ts';
import { isStopped, type OutboxEntry, type SendState } from '../../core/outbox-entry.ts';
import type { Json } from '../../protocol/json.ts';
import { byPlace } from '../content.ts';
import type { ChatInfo, ChatOperation, ListPlace, Preview } from '../protocol.ts';
import { guessInfo, type Row, type Rows, readUpTo, withoutMessage } from './rows.ts';

export type LastMessage<Body = Json> = Omit<Preview<Body>, 'position' | 'files'> & {
  readonly files?: readonly EntryFile[];
  readonly state: SendState;
};

export type ListedChat<Body = Json> = Readonly<ChatInfo> & {
  /** The newest, which may be one that is not sent yet. */
  readonly lastMessage?: LastMessage<Body>;
  /** Other people's messages that are not read, among the newest 100. */
  readonly unread: number;
  /** How many of the account's messages and edits are on their way. */
  readonly waiting: number;
  /** How many are `failed` or `unknown`, and so wait for the user. */
  readonly failed: number;
  /** False for a chat that is listed only for those: one that has not begun, or that the account has left. */
  readonly member: boolean;
};

type ChatEntry = OutboxEntry<ChatOperation>;

/** Kept by the row, or by the first entry where there is no row, so that a memoised component doesn't render again. */
const made = new WeakMap<object, { entries: ChatEntry[]; listed: ListedChat }>();

export function composeList(rows: Rows, entries: readonly ChatEntry[], account: string): ListedChat[] {
  const byChat = new Map<string, ChatEntry[]>();
  for (const entry of entries) {
    const { chat } = entry.payload;
    if (!byChat.get(chat)?.push(entry)) byChat.set(chat, [entry]);
  }
  const chats: ListedChat[] = [];
  for (const id of new Set([...rows.byId.keys(), ...byChat.keys()])) {
    const row = rows.byId.get(id);
    const own = byChat.get(id) ?? [];
    const anchor = row && rows.isInWindow(row) ? row : own.some(hasText) && (row ?? own[0]);
    if (!anchor) continue;
    const member = row !== undefined || rows.mayHave(id);
    let last = made.get(anchor);
    if (
      last?.listed.member !== member ||
      last.entries.length !== own.length ||
      last.entries.some((entry, index) => entry !== own[index])
    )
      last = { entries: own, listed: { ...summarize(id, row, own, account), member } };
    made.set(anchor, last);
    chats.push(last.listed);
  }
  const placeOf = ({ lastMessage, id }: ListedChat): ListPlace => [lastMessage?.sentAt ?? 0, id];
  return chats.sort((one, other) => byPlace(placeOf(one), placeOf(other)));
}

function hasText({ payload: { type } }: ChatEntry): boolean {
  return type === 'chat.send' || type === 'chat.edit';
}

function summarize(id: string, stored: Row | undefined, entries: ChatEntry[], account: string) {
  let row = stored;
  const unsent = new Map<string | undefined, LastMessage>();
  for (const entry of entries) {
    const { payload, key, state, shownAt, files, parent } = entry;
    if (payload.type === 'chat.send') {
      // A load may have brought the message before its update came.
      if (!stored?.recent.some((message) => message.id === entry.id))
        unsent.set(key, { id: entry.id, from: account, sentAt: shownAt, body: payload.body, files, state });
    } else if (!isStopped(entry) && !entry.cancelling) {
      const target = unsent.get(parent?.randomId);
      if (target && payload.type === 'chat.edit')
        unsent.set(parent?.randomId, { ...target, body: payload.body });
      if (payload.type === 'chat.delete') unsent.delete(parent?.randomId);
      row &&= withAction(row, entry);
    }
  }

  const confirmed = row?.recent.at(-1);
  const own = [...unsent.values()];
  // A message that is on its way will come after the confirmed ones. One that failed stays where it was.
  const newest = own.findLast((each) => !isStopped(each) || each.sentAt > (confirmed?.sentAt ?? 0));
  const texts = entries.filter((entry) => hasText(entry) && entry.state !== 'sent');
  const failed = texts.filter(isStopped).length;
  return {
    ...(row?.chat ?? guessInfo(id)),
    lastMessage: newest ?? (confirmed && { ...confirmed, state: 'sent' as const }),
    unread: row?.later.filter((position) => position > 0).length ?? 0,
    waiting: texts.length - failed,
    failed,
  };
}

function withAction(row: Row, { payload, shownAt }: ChatEntry): Row {
  if (payload.type === 'chat.read') return readUpTo(row, payload.position);
  if (payload.type === 'chat.delete') return withoutMessage(row, payload.id, undefined);
  if (payload.type !== 'chat.edit') return row;
  const edit = (each: Preview) =>
    each.id === payload.id ? { ...each, body: payload.body, editedAt: shownAt } : each;
  return { ...row, recent: row.recent.map(edit) };
}
