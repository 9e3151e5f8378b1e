import { directChatId } from 'tabpost';
import { channelId, cleanName, GENERAL } from '../shared/names.ts';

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
  return { id: name, kind: 'channel', name, slug: name };
}

export function directPlace(account: string, other: string): Place {
  return { id: directChatId(account, other), kind: 'direct', name: other, slug: `@${other}` };
}

export function parsePlace(account: string, typed: string | undefined): Place {
  const other = typed?.trim().startsWith('@') && cleanName(typed.trim().slice(1));
  return other ? directPlace(account, other) : channelPlace(channelId(typed) ?? GENERAL);
}
