/** What a member can ask. */
import type { MessageId } from '../../chat/protocol.ts';
import { isCount, isName, isObject } from '../../protocol/json.ts';
import { type Handler, type ReadContext, RejectError } from '../api.ts';
import { directMembers, positionOfId } from './ids.ts';
import { listChats } from './list.ts';
import { type RowsRequest, readListPage } from './list-page.ts';
import { isChatMember } from './membership.ts';
import { readPage } from './pages.ts';
import { readPreviews } from './previews.ts';
import type { StreamedMessages } from './streaming.ts';

const MAX_IDS = 100;

type Params = Record<string, unknown>;

export function chatQueries(streamed: StreamedMessages) {
  return {
    'chat.history': inChat<{ before?: number; limit?: number }>(
      'chat.history takes a chat, and before and limit as numbers.',
      ({ before, limit }) => areCounts(before, limit),
      ({ sql, account }, { chat, before, limit }) => readPage(sql, chat, { account, before, limit }),
    ),
    'chat.quotes': inChat<{ ids: MessageId[] }>(
      `chat.quotes takes a chat, and up to ${MAX_IDS} ids.`,
      ({ ids }) => Array.isArray(ids) && ids.length <= MAX_IDS,
      async ({ sql }, { chat, ids }) => {
        const positions = new Set(ids.map((id) => positionOfId(id) ?? 0));
        const found = await readPreviews(
          sql,
          Array.from(positions, (position) => [chat, position]),
        );
        return found.map(({ preview }) => preview).filter(({ id }) => ids.includes(id));
      },
    ),
    'chat.text': inChat<{ id: MessageId; at?: number }>(
      "chat.text takes a chat, a message's id, and at as a number.",
      ({ id, at }) => isName(id) && areCounts(at),
      ({ sql }, { chat, id, at = 0 }) => streamed.read(sql, chat, id, at),
    ),
    'chats.list': listQuery,
    'chats.page': pageQuery,
  };
}

function areCounts(...values: unknown[]): boolean {
  return values.every((value) => value === undefined || isCount(value));
}

function inChat<Rest>(
  usage: string,
  isValid: (params: Params) => boolean,
  run: Handler<ReadContext, Rest & { chat: string }>['run'],
): Handler<ReadContext, Rest & { chat: string }> {
  return {
    allow({ sql, account }, params) {
      if (!isObject(params) || !isName(params.chat) || !isValid(params))
        throw new RejectError('invalid-params', usage);
      // A direct chat that has not begun is empty, not forbidden.
      return directMembers(params.chat).includes(account) || isChatMember(sql, params.chat, account);
    },
    run,
  };
}

const listQuery: Handler<ReadContext> = {
  allow: () => true,
  run({ sql, account }, params) {
    const { offset, limit } = isObject(params) ? params : {};
    if ((offset !== undefined && !isCount(offset)) || (limit !== undefined && !isCount(limit)))
      throw new RejectError('invalid-params', 'chats.list takes offset and limit as numbers.');
    return listChats(sql, account, { offset, limit });
  },
};

const pageQuery: Handler<ReadContext> = {
  allow: () => true,
  run({ sql, account }, params) {
    const { after, ids, limit } = isObject(params) ? params : ({} as Params);
    const isPlace = after === undefined || (Array.isArray(after) && isCount(after[0]) && isName(after[1]));
    const areIds = ids === undefined || (Array.isArray(ids) && ids.length <= MAX_IDS && ids.every(isName));
    if (!isPlace || !areIds || !areCounts(limit))
      throw new RejectError('invalid-params', `chats.page takes after and limit, or up to ${MAX_IDS} ids.`);
    return readListPage(sql, account, { after, ids: ids && [...new Set(ids)], limit } as RowsRequest);
  },
};
