import type { ViewDefinition } from '../../core/view.ts';
import { isChannel } from '../../protocol/channels.ts';
import { isObject } from '../../protocol/json.ts';
import { type ChatOperation, type ChatRows, chatOf, type ListPlace, streamOfChat } from '../protocol.ts';
import { composeList, type ListedChat } from './listed.ts';
import { type ListUpdate, Rows, type RowsUpdate, type StoredRows } from './rows.ts';

export const LIST_KEY = 'all';
export const PAGE_CHATS = 100;
/** What is stored of the list, and fetched again after a gap. */
const WINDOW_CHATS = 500;

export interface ListTypes {
  state: Rows;
  update: ListUpdate;
  operation: ChatOperation;
  params: { after: ListPlace } | { ids: string[] };
  value: readonly ListedChat[];
}

/** Pass it to `startWorker({ views })`, and read it with `chatList(client)`. */
export const chatListView: ViewDefinition<ListTypes> = {
  name: 'chat-list',
  version: 1,
  idempotent: true,
  keyOf(data) {
    const type = isObject(data) ? data.type : undefined;
    const isOfChat = chatOf(data) !== undefined && type !== 'chat.react';
    return isOfChat || /^chats\.(joined|renamed|left|retracted)$/.test(String(type)) ? LIST_KEY : undefined;
  },
  initial: () => new Rows(),
  apply: (rows, update, { account }) => rows.apply(update, account),
  present: (rows, entries, { account }) => composeList(rows, entries, account),
  encode: (rows) => rows.toStored(WINDOW_CHATS),
  decode: (stored) => new Rows(stored as StoredRows),

  reset(rows, stream, reason, snapshot, { account }) {
    for (const item of snapshot) if (item.type === 'chat.page') rows.catchUp(item, account);
    if (reason !== 'gone' || !isChannel(stream)) rows.hasGap = true;
    else for (const id of rows.byId.keys()) if (streamOfChat(id) === stream) rows.remove(id);
    return rows;
  },
  isIncomplete: (rows) => rows.hasGap || rows.doubtful.length > 0,

  async load(_key, params, { state, query }) {
    const ids = state.hasGap ? [] : state.doubtful;
    const isFew = ids.length > 0 && ids.length <= PAGE_CHATS;
    const asked = params ?? (isFew ? { ids } : {});
    const limit = params ? PAGE_CHATS : Math.min(Math.max(state.byId.size, PAGE_CHATS), WINDOW_CHATS);
    const { rows, next } = await query<ChatRows>('chats.page', { ...asked, limit });
    return { updates: [{ type: 'chats.rows', ...asked, rows, next } satisfies RowsUpdate], merge: true };
  },
};
