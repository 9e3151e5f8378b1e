/** What the client and the server both know of a message's content. */
import { isObject, type Json } from '../protocol/json.ts';
import type { ListPlace, Preview } from './protocol.ts';

/** Of a body's JSON. */
export const MAX_PREVIEW_LENGTH = 16 * 1024;
/** Unread messages are counted among this many of a chat's newest. */
export const MAX_UNREAD = 100;

/** How many of its last messages a row of the chat list has, so that it can show the one before a deleted one. */
export const RECENT_MESSAGES = 2;

export function toPreview({ id, position, from, sentAt, body, files, editedAt, progress }: Preview): Preview {
  const head = { id, position, from, sentAt };
  return JSON.stringify(body ?? null).length > MAX_PREVIEW_LENGTH
    ? head
    : { ...head, body, files, editedAt, progress };
}

/** The order of an account's chats. */
export function byPlace([time, id]: ListPlace, [otherTime, otherId]: ListPlace): number {
  return otherTime - time || Number(id > otherId) - Number(id < otherId);
}

/** The part of a body that a streamed message adds to: the body itself, or its `text`. */
export function textOf(body: unknown): string {
  const text = isObject(body) ? body.text : body;
  return typeof text === 'string' ? text : '';
}

export function withText(body: Json, text: string): Json {
  return isObject(body) ? { ...body, text } : text;
}
