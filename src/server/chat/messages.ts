/**
 * Writes messages. The caller holds the chat's lock, so positions rise in commit order. An edit or a delete also
 * revises the updates that carried the earlier text, so no difference can serve it again.
 */
import { textOf, withText } from '../../chat/content.ts';
import type { ChatUpdate, MessageId, Progress, Retracted, StoredMessage } from '../../chat/protocol.ts';
import type { Json } from '../../protocol/json.ts';
import type { SentFile } from '../../protocol/wire.ts';
import {
  type Awaitable,
  after,
  type PublishOptions,
  RejectError,
  type SendContext,
  type Sql,
  type Transaction,
} from '../api.ts';
import { mediaKey, newMessageId, positionOfId, subjectOf, targetsOf } from './ids.ts';
import { MEDIA, MESSAGES } from './schema.ts';
import { LAST_POSITION } from './state.ts';
import { dropText, readText } from './streamed-text.ts';

const WHERE = 'WHERE chat = ? AND position = ?';

export interface NewMessage {
  from: string;
  body: Json;
  files?: SentFile[];
  replyTo?: MessageId;
}

/** Marks a transaction that has posted its sender's message. Only one message can have the send's key. */
const IS_KEYED = Symbol('is keyed');

type Poster = Transaction & Partial<SendContext> & { [IS_KEYED]?: true };

export function addMessage(
  tx: Poster,
  chat: string,
  message: NewMessage,
  progress?: Progress,
): Awaitable<StoredMessage> {
  const position = tx.lookUp(LAST_POSITION, chat, (last) => last + 1);
  return after(position, (next) => addMessageAt(tx, chat, next, message, progress));
}

function addMessageAt(
  tx: Poster,
  chat: string,
  position: number,
  { from, body, files, replyTo }: NewMessage,
  progress: Progress | undefined,
): StoredMessage {
  const sentAt = Date.now();
  const message: StoredMessage = { id: newMessageId(position), position, from, sentAt, body };
  if (files?.length)
    message.files = files.map(({ name, type, size, media }) => ({ name, type, size, media }));
  if (replyTo !== undefined) message.replyTo = replyTo;
  if (progress) message.progress = progress;
  const json = JSON.stringify(message);
  const confirms = from === tx.account && !tx[IS_KEYED];
  if (confirms) tx[IS_KEYED] = true;
  const subject = subjectOf(chat, position, 'chat.message');
  const updateJson = `{"type":"chat.message","chat":${JSON.stringify(chat)},"message":${json}}`;
  announce(tx, { type: 'chat.message', chat, message }, { subject, confirms, json: updateJson });

  const randomId = (confirms && tx.randomId) || '';
  tx.insert(MESSAGES, [chat, position, from, randomId, sentAt, json.length, json]);
  for (const { media } of files ?? []) tx.insert(MEDIA, [mediaKey(media), chat, position]);
  return message;
}

/** Without its reactions. Nothing if it has been deleted. */
export async function findMessage(sql: Sql, chat: string, id: unknown): Promise<StoredMessage | undefined> {
  const [row] = await sql.all<{ message: string | null }>(`SELECT message FROM tabpost_messages ${WHERE}`, [
    chat,
    positionOfId(id) ?? 0,
  ]);
  if (row?.message === null) return undefined;
  const message: StoredMessage | undefined = row && JSON.parse(row.message);
  if (!message || message.id !== id) throw messageNotFound();
  return message;
}

export function messageNotFound(): RejectError {
  return new RejectError('not-found', 'This message does not exist, or has been deleted.');
}

export async function editMessage(
  tx: Transaction,
  chat: string,
  earlier: StoredMessage,
  body: Json,
): Promise<void> {
  const editedAt = Date.now();
  const message: StoredMessage = { ...earlier, body, editedAt };
  if (earlier.progress === 'streaming') {
    await dropText(tx.sql, chat, earlier.position);
    message.progress = 'stopped';
  }
  retractText(tx, chat, earlier, { type: 'chat.message', chat, message });
  await replaceMessage(tx, chat, message);
}

/** Moves a streamed message's text into its body. Without `whole`, that is as much as its writer has stored. */
export async function endMessage(
  tx: Transaction,
  chat: string,
  message: StoredMessage,
  progress: Progress,
  whole?: string,
): Promise<void> {
  const { position, body } = message;
  const text = whole ?? textOf(body) + (await readText(tx.sql, chat, position, 0));
  await dropText(tx.sql, chat, position);
  await replaceMessage(tx, chat, { ...message, body: withText(body, text), progress });
}

async function replaceMessage(tx: Transaction, chat: string, message: StoredMessage): Promise<void> {
  const { id, position, body, editedAt, progress } = message;
  await saveMessage(tx.sql, chat, message);
  const subject = subjectOf(chat, position, 'chat.edit');
  announce(tx, { type: 'chat.edit', chat, id, body, editedAt, progress }, { subject });
}

export async function saveMessage(sql: Sql, chat: string, message: StoredMessage): Promise<void> {
  const json = JSON.stringify(message);
  const update = `UPDATE tabpost_messages SET message = ?, size = ? ${WHERE}`;
  await sql.run(update, [json, json.length, chat, message.position]);
}

export async function removeMessage(tx: Transaction, chat: string, message: StoredMessage): Promise<void> {
  const { id, position, files = [] } = message;
  await tx.sql.run(`UPDATE tabpost_messages SET message = NULL, size = 0 ${WHERE}`, [chat, position]);
  await tx.sql.run(`DELETE FROM tabpost_reactions ${WHERE}`, [chat, position]);
  if (message.progress === 'streaming') await dropText(tx.sql, chat, position);
  for (const { media } of files) {
    const remove = `DELETE FROM tabpost_chat_media ${WHERE} AND media = ?`;
    const wasPosted = (await tx.sql.run(remove, [chat, position, mediaKey(media)])) > 0;
    if (wasPosted && !(await isPosted(tx, media))) await tx.releaseFile(media);
  }
  retractText(tx, chat, message, retracted(chat, id));
  announce(tx, { type: 'chat.delete', chat, id, position });
}

/** Whether any message has this file. All that do share one claim on it. */
export async function isPosted(tx: Transaction, media: Json): Promise<boolean> {
  const key = mediaKey(media);
  await tx.lock(`media ${key}`);
  return (await tx.sql.all('SELECT 1 FROM tabpost_chat_media WHERE media = ? LIMIT 1', [key])).length > 0;
}

export function retracted(chat: string, id: MessageId): Retracted {
  return { type: 'chats.retracted', chat, id };
}

export function announce(tx: Transaction, update: ChatUpdate, options?: PublishOptions): void {
  for (const target of targetsOf(update.chat)) tx.publish(target, update, options);
}

function retractText(
  tx: Transaction,
  chat: string,
  { id, position, editedAt, progress }: StoredMessage,
  post: unknown,
): void {
  for (const target of targetsOf(chat)) {
    tx.revise(target, subjectOf(chat, position, 'chat.message'), post);
    if (editedAt !== undefined || progress)
      tx.revise(target, subjectOf(chat, position, 'chat.edit'), retracted(chat, id));
  }
}
