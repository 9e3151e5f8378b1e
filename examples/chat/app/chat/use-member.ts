import { useChat, useChatList } from 'tabpost/react';
import { GENERAL } from '../../shared/names.ts';
import type { Place } from '../place.ts';
import { useDemoClient } from '../session.ts';

/** Whether the account can write in the chat. It is taken to, until the list or the chat's own load says otherwise. */
export function useMember({ id, kind }: Place): boolean {
  const client = useDemoClient();
  const { chats, status: listStatus, hasMore } = useChatList(client);
  const { status } = useChat(client, id);
  if (kind === 'direct' || id === GENERAL) return true;
  const mayBeListedLater = listStatus !== 'ready' || hasMore;
  return chats.find((chat) => chat.id === id)?.member ?? (mayBeListedLater && status !== 'forbidden');
}
