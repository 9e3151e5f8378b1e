/** The account's most recent chats, as the server has told of them. */
import { byPlace, MAX_UNREAD, RECENT_MESSAGES, toPreview } from '../content.ts';
import {
  type ChatInfo,
  type ChatListUpdate,
  type ChatRow,
  type ChatRows,
  type ChatUpdate,
  directMembers,
  type ListPlace,
  type Preview,
  type Retracted,
} from '../protocol.ts';

const MAX_OUTSIDE = 1000;

export interface Row extends ChatRow {
  /** Updates alone could not keep it right, so it is fetched again. */
  doubtful?: boolean;
}

/** What a load asked for, and what came. With neither `after` nor `ids`, it is the top of the list. */
export interface RowsUpdate extends ChatRows {
  type: 'chats.rows';
  after?: ListPlace;
  ids?: string[];
}

export type ListUpdate = ChatUpdate | ChatListUpdate | RowsUpdate | Retracted;

export interface StoredRows {
  rows: Row[];
  next?: ListPlace;
  hasGap: boolean;
  outside: string[];
}

const placeOf = ({ recent, chat }: ChatRow): ListPlace => [recent.at(-1)?.sentAt ?? 0, chat.id];

/** All that its id tells of a chat. */
export function guessInfo(id: string): ChatInfo {
  const members = directMembers(id);
  return members.length > 0 ? { id, kind: 'direct', members } : { id, kind: 'channel', name: id };
}

/**
 * It has every chat down to `next`, and any further one that was asked for by id.
 * A load may be ahead of the feed, so each update must be harmless to a row that
 * already includes it. Rows are replaced, never changed.
 */
export class Rows {
  readonly byId = new Map<string, Row>();
  next: ListPlace | undefined;
  /** Updates were skipped, so any row may be wrong or missing. */
  hasGap: boolean;

  /** The latest chats that the account is known not to be in. */
  readonly #outside: Set<string>;

  constructor({ rows, next, hasGap, outside }: StoredRows = { rows: [], hasGap: true, outside: [] }) {
    for (const row of rows) this.byId.set(row.chat.id, row);
    this.#outside = new Set(outside);
    this.next = next;
    this.hasGap = hasGap;
  }

  get doubtful(): string[] {
    return [...this.byId.values()].filter((row) => row.doubtful).map((row) => row.chat.id);
  }

  /** Whether no chat that comes before this one is missing. */
  isInWindow(row: Row): boolean {
    return this.#reaches(placeOf(row));
  }

  /** Whether a chat that has no row may be one of those that are not loaded. */
  mayHave(id: string): boolean {
    return (this.hasGap || this.next !== undefined) && !this.#outside.has(id);
  }

  remove(id: string): void {
    this.byId.delete(id);
    this.#outside.add(id);
  }

  /** The first `limit` rows. */
  toStored(limit: number): StoredRows {
    const all = [...this.byId.values()].sort((one, other) => byPlace(placeOf(one), placeOf(other)));
    const rows = all.slice(0, limit);
    const last = all.length > limit ? rows.at(-1) : undefined;
    const next = last && this.isInWindow(last) ? placeOf(last) : this.next;
    return { rows, next, hasGap: this.hasGap, outside: [...this.#outside].slice(-MAX_OUTSIDE) };
  }

  apply(update: ListUpdate, account: string): this {
    if (update.type === 'chats.rows') {
      this.#takeRows(update);
    } else if (update.type === 'chats.left') {
      this.remove(update.id);
    } else if (update.type === 'chats.joined' || update.type === 'chats.renamed') {
      const { chat } = update;
      const row = this.byId.get(chat.id);
      if (row || update.type === 'chats.joined')
        this.byId.set(chat.id, { ...(row ?? unknownRow(chat)), chat });
    } else if (update.type === 'chats.retracted') {
      // The message may have held its chat above a page that was loaded meanwhile, and its delete makes no row.
      if (!this.byId.has(update.chat)) this.byId.set(update.chat, unknownRow(guessInfo(update.chat)));
    } else if (update.type !== 'chats.list') {
      const isNews = update.type === 'chat.message' && this.#reaches([update.message.sentAt, update.chat]);
      const row = this.byId.get(update.chat) ?? (isNews ? unknownRow(guessInfo(update.chat)) : undefined);
      if (row) this.byId.set(update.chat, changed(row, update, account));
    }
    return this;
  }

  /**
   * Takes a snapshot's page into the chat's row, if it has one. The account's sends leave the outbox with that
   * snapshot, and would otherwise leave the list until it is fetched again.
   */
  catchUp({ chat, messages, reads = [] }: ChatUpdate & { type: 'chat.page' }, account: string): void {
    if (!this.byId.has(chat)) return;
    for (const message of messages) this.apply({ type: 'chat.message', chat, message }, account);
    for (const [user, position] of reads) this.apply({ type: 'chat.read', chat, user, position }, account);
  }

  #reaches(place: ListPlace): boolean {
    return !this.next || byPlace(place, this.next) <= 0;
  }

  #takeRows({ rows, next, after, ids }: RowsUpdate): void {
    if (ids) {
      for (const id of ids) this.remove(id);
    } else if (!after) {
      this.byId.clear();
      this.hasGap = false;
    } else if (String(after) !== String(this.next)) {
      // It would leave a hole.
      return;
    }
    if (!ids) this.next = next;
    for (const row of rows) {
      this.byId.set(row.chat.id, row);
      this.#outside.delete(row.chat.id);
    }
  }
}

function unknownRow(chat: ChatInfo): Row {
  return { chat, head: 0, recent: [], readPosition: 0, later: [], doubtful: true };
}

function changed(row: Row, update: ChatUpdate, account: string): Row {
  switch (update.type) {
    case 'chat.message':
      return withMessage(row, toPreview({ position: row.head + 1, ...update.message }), account);
    case 'chat.edit': {
      const { id, body, editedAt, progress } = update;
      if (!row.recent.some((each) => each.id === id)) return row;
      const edit = (each: Preview) =>
        each.id === id ? toPreview({ ...each, body, editedAt, progress }) : each;
      return { ...row, recent: row.recent.map(edit) };
    }
    case 'chat.delete':
      return withoutMessage(row, update.id, update.position);
    case 'chat.read':
      return update.user === account ? readUpTo(row, update.position ?? 0) : row;
    default:
      return row;
  }
}

function withMessage(row: Row, message: Preview, account: string): Row {
  const { position, from, sentAt } = message;
  // One that is newer than the row, and yet within it, shows that the server was restored to before the row.
  if (position <= row.head) return sentAt > placeOf(row)[0] ? { ...row, doubtful: true } : row;
  const recent = [...row.recent, message].slice(-RECENT_MESSAGES);
  const later = [...row.later, from === account ? -position : position].slice(-MAX_UNREAD);
  return { ...row, head: position, recent, later };
}

/** What was kept is short of one message afterwards, and only the server knows which comes before the rest. */
export function withoutMessage(row: Row, id: unknown, given: number | undefined): Row {
  const position = given ?? row.recent.find((each) => each.id === id)?.position;
  if (position === undefined) return row.later.length > 0 ? { ...row, doubtful: true } : row;
  const recent = row.recent.filter((each) => each.position !== position);
  const later = row.later.filter((each) => Math.abs(each) !== position);
  const isShort =
    recent.length < row.recent.length || (row.later.length === MAX_UNREAD && later.length < MAX_UNREAD);
  if (!isShort && later.length === row.later.length) return row;
  return { ...row, recent, later, doubtful: row.doubtful || isShort };
}

export function readUpTo(row: Row, position: number): Row {
  if (position <= row.readPosition) return row;
  return { ...row, readPosition: position, later: row.later.filter((each) => Math.abs(each) > position) };
}
