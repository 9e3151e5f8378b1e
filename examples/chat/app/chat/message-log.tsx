import { ArrowDown } from 'lucide-react';
import { type KeyboardEvent, useEffect, useRef, useState } from 'react';
import type { Chat } from 'tabpost';
import { useChat, useWatchChat } from 'tabpost/react';
import type { Body } from '../../shared/types.ts';
import { type ChatMessage, formatDay, startOfDay } from '../format.ts';
import { IconButton } from '../icon-button.tsx';
import { useDemoClient } from '../session.ts';
import { useToday } from '../use-today.ts';
import { MessageRow } from './message-row.tsx';
import { Older } from './older.tsx';
import { useInSight } from './use-in-sight.ts';
import { useRowWindow } from './use-row-window.ts';
import { rowsIn, useScrollAnchor } from './use-scroll-anchor.ts';

const GROUP_GAP_MS = 5 * 60_000;
const READ_DELAY_MS = 300;

interface Props {
  chatId: string;
  title: string;
  member: boolean;
  /** Rises with each send from the composer, which brings the newest row into view. */
  sends: number;
  onReply(message: ChatMessage): void;
  onEdit(message: ChatMessage): void;
}

export function MessageLog({ chatId, title, member, sends, onReply, onEdit }: Props) {
  const client = useDemoClient();
  const { account } = client;
  const { chat, messages, status, hasOlder, reads } = useChat(client, chatId);
  const scroller = useRef<HTMLDivElement>(null);
  const { anchorKey, noteScroll, follow, reveal } = useScrollAnchor(scroller);
  const { start, end } = useRowWindow(messages, anchorKey);
  /** Only this row has a toolbar, which spares every other one its buttons and tab stops. */
  const [activeKey, setActiveKey] = useState<string>();
  const today = useToday();
  const inSight = useInSight(scroller);
  const following = anchorKey === undefined;
  useWatchChat(client, inSight ? chatId : undefined);

  useEffect(() => {
    if (sends > 0) follow();
  }, [sends, follow]);

  const newestFromOthers = messages.findLast(({ from }) => from !== account)?.position ?? 0;
  const isUnread = newestFromOthers > (reads.get(account) ?? 0);
  useReadMark(chat, inSight && following && isUnread ? newestFromOthers : undefined);

  let readByOthers = 0;
  for (const [user, position] of reads) if (user !== account) readByOthers = Math.max(readByOthers, position);

  return (
    <div className="log-frame">
      <div
        ref={scroller}
        className="log"
        role="log"
        aria-label={title}
        aria-live={following ? 'polite' : 'off'}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys go from here to the rows
        tabIndex={0}
        onScroll={() => noteScroll(end === messages.length)}
        onKeyDown={moveFocus}
      >
        <div className="rows">
          {member && status !== 'opening' && start === 0 && (
            <Older
              chat={chat}
              ready={status === 'ready'}
              hasOlder={hasOlder}
              empty={messages.length === 0}
              scroller={scroller}
            />
          )}
          {messages.slice(start, end).map((message, index) => {
            const previous = messages[start + index - 1];
            const startsDay = !previous || startOfDay(previous.sentAt) < startOfDay(message.sentAt);
            return (
              <MessageRow
                key={message.key}
                chat={chat}
                message={message}
                own={message.from === account}
                read={message.from === account && (message.position ?? Infinity) <= readByOthers}
                day={startsDay ? formatDay(message.sentAt, today) : undefined}
                startsGroup={startsDay || !continues(previous, message)}
                active={message.key === activeKey}
                onActive={setActiveKey}
                onReply={onReply}
                onEdit={onEdit}
                onReveal={reveal}
              />
            );
          })}
        </div>
      </div>
      {!following && (
        <IconButton className="to-newest" icon={ArrowDown} label="Go to the newest" onClick={follow} />
      )}
    </div>
  );
}

function continues(previous: ChatMessage | undefined, message: ChatMessage): boolean {
  return previous?.from === message.from && message.sentAt - previous.sentAt < GROUP_GAP_MS;
}

/** Marks the chat as read whenever there is an unread `position`, though not more often than the delay allows. */
function useReadMark(chat: Chat<Body>, position: number | undefined): void {
  const markedAt = useRef(0);
  useEffect(() => {
    if (position === undefined) return;
    const mark = () => {
      markedAt.current = Date.now();
      chat.markRead();
    };
    const timer = setTimeout(mark, Math.max(0, markedAt.current + READ_DELAY_MS - Date.now()));
    return () => clearTimeout(timer);
  }, [chat, position]);
}

function moveFocus(event: KeyboardEvent<HTMLElement>): void {
  if (event.key !== 'ArrowUp' && event.key !== 'ArrowDown') return;
  event.preventDefault();
  const rows = rowsIn(event.currentTarget);
  const index = rows.findIndex((row) => row.contains(document.activeElement));
  (index < 0 ? rows.at(-1) : rows[index + (event.key === 'ArrowUp' ? -1 : 1)])?.focus();
}
