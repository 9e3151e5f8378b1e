/** Writes messages. The caller holds the chat's lock, so positions rise in commit order. */
import type { ChatUpdate, MessageId, StoredMessage } from '../../chat/protocol.ts';
import type { Json } from '../../protocol/json.ts';
import type { SentFile } from '../../protocol/wire.ts';
import { RejectError } from '../errors.ts';
import type { Transaction } from '../types.ts';
import type { Step } from '../write/step.ts';
import { mediaKey, newMessageId, positionOfId, targetsOf } from './ids.ts';
import { MEDIA, MESSAGES } from './schema.ts';
import type { ChatState } from './state.ts';

export interface NewMessage {
  from: string;
  body: Json;
  files?: SentFile[];
  replyTo?: MessageId;
}

export function addMessage(
  step: Step,
  chat: ChatState,
  { from, body, files, replyTo }: NewMessage,
): StoredMessage {
  const position = chat.lastPosition + 1;
  const sentAt = Date.now();
  const message: StoredMessage = { id: newMessageId(position), position, from, sentAt, body };
  if (files?.length)
    message.files = files.map(({ name, type, size, media }) => ({ name, type, size, media }));
  if (replyTo !== undefined) message.replyTo = replyTo;
  const json = JSON.stringify(message);
  chat.lastPosition = position;

  const randomId = from === step.account ? step.randomId : '';
  step.insertLater(MESSAGES, [chat.id, position, from, randomId, sentAt, json.length, json]);
  for (const { media } of files ?? []) step.insertLater(MEDIA, [mediaKey(media), chat.id, position]);
  const update = `{"type":"chat.message","chat":${JSON.stringify(chat.id)},"message":${json}}`;
  for (const key of chat.keys) step.publishJson(key, update);
  return message;
}

/** Nothing if the message has been deleted. */
export async function findMessage(
  tx: Transaction,
  chat: string,
  id: unknown,
): Promise<StoredMessage | undefined> {
  const [row] = await tx.sql.all<{ message: string | null }>(
    'SELECT message FROM tabpost_messages WHERE chat = ? AND position = ?',
    [chat, positionOfId(id) ?? 0],
  );
  if (row?.message === null) return undefined;
  const message: StoredMessage | undefined = row && JSON.parse(row.message);
  if (!message || message.id !== id) throw messageNotFound();
  return message;
}

export function messageNotFound(): RejectError {
  return new RejectError('not-found', 'This message does not exist, or has been deleted.');
}

export async function saveMessage(tx: Transaction, chat: string, message: StoredMessage): Promise<void> {
  const json = JSON.stringify(message);
  const update = 'UPDATE tabpost_messages SET message = ?, size = ? WHERE chat = ? AND position = ?';
  await tx.sql.run(update, [json, json.length, chat, message.position]);
}

export async function removeMessage(tx: Transaction, chat: string, { id, position, files }: StoredMessage) {
  const where = 'WHERE chat = ? AND position = ?';
  await tx.sql.run(`UPDATE tabpost_messages SET message = NULL, size = 0 ${where}`, [chat, position]);
  if (files) {
    const keys = files.map(({ media }) => mediaKey(media));
    await tx.sql.run(`DELETE FROM tabpost_chat_media ${where} AND media = ANY(?)`, [chat, position, keys]);
  }
  announce(tx, { type: 'chat.delete', chat, id });
}

export function announce(tx: Transaction, update: ChatUpdate): void {
  for (const target of targetsOf(update.chat)) tx.publish(target, update);
}
