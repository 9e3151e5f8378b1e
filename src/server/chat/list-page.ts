/** Pages of the live chat list. Only the ordering looks at every chat of the account, in short statements. */
import { byPlace, MAX_UNREAD, RECENT_MESSAGES } from '../../chat/content.ts';
import type { ChatRow, ChatRows, ListPlace } from '../../chat/protocol.ts';
import { type Sql, selectForPairs } from '../api.ts';
import { toChatInfo } from './ids.ts';
import { readPreviews } from './previews.ts';

const PLACES_PER_STATEMENT = 1000;
const ROWS_PER_STATEMENT = 50;
const PAGE_CHATS = 100;
const MAX_PAGE_CHATS = 500;
/** A page ends early once its previews are longer than this. */
const MAX_PAGE_LENGTH = 2 * 1024 * 1024;

export interface RowsRequest {
  after?: ListPlace;
  limit?: number;
  /** In place of a page: those of these chats that the account is in. */
  ids?: string[];
}

export async function readListPage(sql: Sql, account: string, request: RowsRequest): Promise<ChatRows> {
  const { after, ids, limit = PAGE_CHATS } = request;
  const places = ids
    ? []
    : (await readPlaces(sql, account)).filter((place) => !after || byPlace(place, after) > 0);
  const wanted = ids ?? places.slice(0, Math.min(limit || 1, MAX_PAGE_CHATS)).map(([, id]) => id);
  const rows: ChatRow[] = [];
  let count = 0;
  for (let length = 0; count < wanted.length && (ids || length <= MAX_PAGE_LENGTH); ) {
    const some = wanted.slice(count, count + ROWS_PER_STATEMENT);
    const read = await readRows(sql, account, some);
    rows.push(...read.rows);
    length += read.length;
    count += some.length;
  }
  return { rows, next: count < places.length ? places[count - 1] : undefined };
}

async function readPlaces(sql: Sql, account: string): Promise<ListPlace[]> {
  const places: ListPlace[] = [];
  for (;;) {
    const rows = await sql.all<{ chat: string; sent_at: number | null }>(
      `SELECT chat, (SELECT sent_at FROM tabpost_messages WHERE chat = member.chat AND size > 0
                     ORDER BY position DESC LIMIT 1) AS sent_at
       FROM tabpost_chat_members AS member WHERE account = ? AND chat > ? ORDER BY chat LIMIT ${PLACES_PER_STATEMENT}`,
      [account, places.at(-1)?.[1] ?? ''],
    );
    for (const { chat, sent_at } of rows) places.push([sent_at ?? 0, chat]);
    if (rows.length < PLACES_PER_STATEMENT) return places.sort(byPlace);
  }
}

interface Found {
  id: string;
  name: string;
  read_position: number;
  head: number | null;
  /** Positions, joined by commas. */
  recent: string | null;
  later: string | null;
}

/** In the order of `ids`. */
async function readRows(
  sql: Sql,
  account: string,
  ids: string[],
): Promise<{ rows: ChatRow[]; length: number }> {
  const found = await selectForPairs<Found>(
    sql,
    `SELECT member.chat AS id, (SELECT name FROM tabpost_chats WHERE id = member.chat) AS name, read_position,
       (SELECT MAX(position) FROM tabpost_messages WHERE chat = member.chat) AS head,
       (SELECT string_agg(CAST(position AS TEXT), ',') FROM (
          SELECT position FROM tabpost_messages WHERE chat = member.chat AND size > 0
          ORDER BY position DESC LIMIT ${RECENT_MESSAGES}) AS newest) AS recent,
       (SELECT string_agg(CAST(CASE WHEN author = member.account THEN -position ELSE position END AS TEXT), ',') FROM (
          SELECT position, author FROM tabpost_messages
          WHERE chat = member.chat AND position > member.read_position AND size > 0
          ORDER BY position DESC LIMIT ${MAX_UNREAD}) AS newest) AS later
     FROM wanted CROSS JOIN tabpost_chat_members AS member WHERE member.chat = wanted.a AND member.account = wanted.b`,
    ids.map((id) => [id, account]),
  );
  const rows = new Map<string, ChatRow>();
  for (const { id, name, read_position, head, later } of found)
    rows.set(id, {
      chat: toChatInfo(id, name),
      head: head ?? 0,
      recent: [],
      readPosition: read_position,
      later: toPositions(later),
    });
  const places = found.flatMap(({ id, recent }) =>
    toPositions(recent).map((each): [string, number] => [id, each]),
  );
  let length = 0;
  for (const each of await readPreviews(sql, places)) {
    rows.get(each.chat)?.recent.push(each.preview);
    length += each.length;
  }
  return { rows: ids.flatMap((id) => rows.get(id) ?? []), length };
}

function toPositions(joined: string | null): number[] {
  return (joined?.split(',') ?? []).map(Number).sort((one, other) => Math.abs(one) - Math.abs(other));
}
