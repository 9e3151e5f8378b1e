import { directChatId } from '../../chat/protocol.ts';
import { isName, type Json } from '../../protocol/json.ts';
import { randomTag } from '../random.ts';
import type { Target } from '../types.ts';
import type { ChatInfo } from './types.ts';

const DIRECT = 'direct:';

export function isChatId(chat: unknown): chat is string {
  return isName(chat) && (isDirect(chat) || isName(`channel:${chat}`));
}

export function isDirect(chat: string): boolean {
  return chat.startsWith(DIRECT);
}

/** Empty unless `chat` is exactly what `directChatId` makes. A chat with oneself has one member. */
export function directMembers(chat: string): string[] {
  if (!isDirect(chat)) return [];
  const names = chat.slice(DIRECT.length).split(':');
  const [one, other] = names.map((name) => name.replace(/%25|%3A/g, decodeURIComponent));
  return one && other && directChatId(one, other) === chat ? [...new Set([one, other])] : [];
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

export function mediaKey(media: Json): string {
  return JSON.stringify(media);
}
