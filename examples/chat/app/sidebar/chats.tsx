import { useEffect, useRef, useState } from 'react';
import { useChatList, useDrafts } from 'tabpost/react';
import { useDemoClient } from '../session.ts';
import { useOnline } from '../use-online.ts';
import { useToday } from '../use-today.ts';
import { ChatLink } from './chat-link.tsx';

/** The account's chats, the most recent first. Above them are any others that are open or have a draft. */
export function Chats({ currentId, onOpen }: { currentId: string; onOpen(): void }) {
  const client = useDemoClient();
  const { list, chats, hasMore } = useChatList(client);
  const drafts = useDrafts(client);
  const today = useToday();
  const listed = new Map(chats.map((chat) => [chat.id, chat]));
  const others = [...new Set([...drafts.keys(), currentId])].filter((id) => !listed.has(id));

  return (
    <nav aria-label="Chats">
      <ul>
        {[...others, ...listed.keys()].map((id) => (
          <ChatLink
            key={id}
            id={id}
            listed={listed.get(id)}
            draft={id === currentId ? undefined : drafts.get(id)}
            current={id === currentId}
            today={today}
            onOpen={onOpen}
          />
        ))}
      </ul>
      {hasMore && <More key={chats.length} load={list.loadMore} />}
    </nav>
  );
}

/** The end of the list. It fetches the next page when it is scrolled to. */
function More({ load }: { load(): Promise<void> }) {
  const button = useRef<HTMLButtonElement>(null);
  const online = useOnline();
  const [failed, setFailed] = useState(false);

  useEffect(() => {
    if (!online || !button.current) return;
    const observer = new IntersectionObserver(
      (seen) => seen.at(-1)?.isIntersecting && button.current?.click(),
    );
    observer.observe(button.current);
    return () => observer.disconnect();
  }, [online]);

  if (!online) return <p className="more">More chats load once you are online.</p>;
  return (
    <p className="more">
      {failed && 'They could not be loaded.'}
      <button ref={button} type="button" className="link" onClick={() => load().catch(() => setFailed(true))}>
        More chats
      </button>
    </p>
  );
}
