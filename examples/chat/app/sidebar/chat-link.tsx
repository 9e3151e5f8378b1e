import { useChat } from 'tabpost/react';
import { Avatar } from '../avatar.tsx';
import { displayName, formatRecent, preview } from '../format.ts';
import type { Place } from '../place.ts';
import { followLink, href } from '../route.ts';
import { useDemoClient } from '../session.ts';
import { useToday } from '../use-today.ts';

const MAX_UNREAD = 99;

/** The preview and the count come from the chat's cached window, so they are right offline too. */
export function ChatLink({ place, current, onOpen }: { place: Place; current: boolean; onOpen(): void }) {
  const client = useDemoClient();
  const { account } = client;
  const { messages, reads } = useChat(client, place.id);
  const today = useToday();
  const last = messages.at(-1);
  const read = reads.get(account) ?? 0;
  const unread = messages.filter(({ from, position = 0 }) => position > read && from !== account).length;
  const author = last?.from === account ? 'You' : place.kind === 'channel' && last && displayName(last.from);

  return (
    <li>
      <a
        className="chat-link"
        href={href({ user: account, chat: place.slug })}
        aria-current={current ? 'page' : undefined}
        onClick={(event) => {
          followLink(event);
          onOpen();
        }}
      >
        <Avatar name={place.name} kind={place.kind} />
        <bdi className="line name">{place.kind === 'direct' ? displayName(place.name) : place.name}</bdi>
        {last && <time>{formatRecent(last.sentAt, today)}</time>}
        <span className="preview">
          {author && (
            <span className="line">
              <bdi>{author}</bdi>:
            </span>
          )}
          <bdi className="line">{last ? preview(last) : 'Nothing yet'}</bdi>
        </span>
        {unread > 0 && (
          <span className="badge">
            {unread > MAX_UNREAD ? `${MAX_UNREAD}+` : unread}
            <span className="unseen"> unread</span>
          </span>
        )}
      </a>
    </li>
  );
}
