import { CircleAlert, Clock } from 'lucide-react';
import { memo } from 'react';
import type { DraftContent, ListedChat } from 'tabpost/chat';
import { useStreamedText } from 'tabpost/react';
import type { Body } from '../../shared/types.ts';
import { Avatar } from '../avatar.tsx';
import { displayName, formatRecent, preview } from '../format.ts';
import { placeOf, titleOf } from '../place.ts';
import { followLink, href } from '../route.ts';
import { useDemoClient } from '../session.ts';
import { Unread } from '../unread.tsx';

interface Props {
  id: string;
  /** Absent for a chat that is here only because it is open, or has a draft. */
  listed: ListedChat<Body> | undefined;
  draft: DraftContent | undefined;
  current: boolean;
  today: number;
  onOpen(): void;
}

export const ChatLink = memo(function ChatLink({ id, listed, draft, current, today, onOpen }: Props) {
  const client = useDemoClient();
  const { account } = client;
  const place = placeOf(account, id);
  const { lastMessage: last, unread = 0, waiting = 0, failed = 0 } = listed ?? {};
  const lastText = useStreamedText(client, id, last);
  const author = last?.from === account ? 'You' : place.kind === 'channel' && last && displayName(last.from);
  const [lead, line] = draft
    ? ['Draft', preview(draft.text, draft.files)]
    : [author, last ? preview(lastText, last.files) : 'Nothing yet'];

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
        <span className="heading">
          <bdi className="line grow">{titleOf(place)}</bdi>
          {last && <time>{formatRecent(last.sentAt, today)}</time>}
        </span>
        <span className="preview">
          {lead && (
            <span className={draft ? 'line lead draft' : 'line lead'}>
              <bdi>{lead}</bdi>:
            </span>
          )}
          <bdi className="line grow">{line}</bdi>
          {failed > 0 && <CircleAlert className="failed" role="img" aria-label={`${failed} failed`} />}
          {waiting > 0 && <Clock className="waiting" role="img" aria-label={`${waiting} waiting`} />}
          <Unread count={unread} />
        </span>
      </a>
    </li>
  );
});
