import { directChatId } from 'tabpost';
import { directMembers } from 'tabpost/chat';
import { channelId, cleanName, GENERAL } from '../shared/names.ts';
import { displayName } from './format.ts';

/** A chat, as this account sees it. */
export interface Place {
  id: string;
  kind: 'channel' | 'direct';
  /** The channel's name, or the other person's. */
  name: string;
  /** What stands for it in the address bar. */
  slug: string;
}

export function channelPlace(name: string): Place {
  // Alone, "@bob" would be the person.
  return { id: name, kind: 'channel', name, slug: name.startsWith('@') ? `#${name}` : name };
}

export function directPlace(account: string, other: string): Place {
  return { id: directChatId(account, other), kind: 'direct', name: other, slug: `@${other}` };
}

export function placeOf(account: string, id: string): Place {
  const members = directMembers(id);
  if (members.length === 0) return channelPlace(id);
  return directPlace(account, members.find((member) => member !== account) ?? account);
}

export function titleOf({ kind, name }: Pick<Place, 'kind' | 'name'>): string {
  return kind === 'direct' ? displayName(name) : name;
}

export function parsePlace(account: string, typed: string | undefined): Place {
  const other = typed?.trim().startsWith('@') && cleanName(typed.trim().slice(1));
  return other ? directPlace(account, other) : channelPlace(channelId(typed) ?? GENERAL);
}
