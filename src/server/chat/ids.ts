import type { ChatInfo } from '../../chat/protocol.ts';
import { directMembers } from '../../chat/protocol.ts';
import { CHANNEL } from '../../protocol/channels.ts';
import { TabpostError } from '../../protocol/errors.ts';
import { isName, type Json } from '../../protocol/json.ts';
import { MAX_NAME_LENGTH } from '../../protocol/limits.ts';
import { randomTag, type Subject, type Target } from '../api.ts';

export { directMembers };

const DIRECT = 'direct:';

export function isChatId(chat: unknown): chat is string {
  return isName(chat) && (isDirect(chat) || chat.length <= MAX_NAME_LENGTH - CHANNEL.length);
}

export function checkName(name: unknown, what: string): string {
  if (isName(name)) return name;
  throw new TabpostError('invalid-name', `${what} must be text of 1 to ${MAX_NAME_LENGTH} characters.`);
}

export function isDirect(chat: string): boolean {
  return chat.startsWith(DIRECT);
}

export function toChatInfo(id: string, name: string): ChatInfo {
  return isDirect(id) ? { id, kind: 'direct', members: directMembers(id) } : { id, kind: 'channel', name };
}

/** A channel's updates are stored once. A direct chat's go to each member's own stream. */
export function targetsOf(chat: string): Target[] {
  return isDirect(chat) ? directMembers(chat).map((account) => ({ account })) : [{ channel: chat }];
}

export function chatLock(chat: string): string {
  return `chat ${chat}`;
}

/** A restored backup hands out positions again. The tag keeps a waiting edit or delete off the new message. */
export function newMessageId(position: number): string {
  return `${position}-${randomTag()}`;
}

export function positionOfId(id: unknown): number | undefined {
  const digits = typeof id === 'string' ? /^(\d{1,15})-[0-9a-z]+$/.exec(id)?.[1] : undefined;
  return digits === undefined ? undefined : Number(digits);
}

/** Names the update that posted a message, or the one that last edited it. Direct chats share their streams. */
export function subjectOf(chat: string, position: number, kind: 'chat.message' | 'chat.edit'): Subject {
  return [isDirect(chat) ? `${kind} ${chat}` : kind, position];
}

export function mediaKey(media: Json): string {
  return JSON.stringify(media);
}
