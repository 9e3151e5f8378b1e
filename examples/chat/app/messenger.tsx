import { FlaskConical, Menu } from 'lucide-react';
import { useCallback, useState } from 'react';
import { useChatList } from 'tabpost/react';
import { ChatPane } from './chat/chat-pane.tsx';
import { displayName } from './format.ts';
import { IconButton } from './icon-button.tsx';
import { Lab } from './lab/lab.tsx';
import { useSwitches } from './lab/use-switches.ts';
import type { Place } from './place.ts';
import { useDemoClient } from './session.ts';
import { Sidebar } from './sidebar/sidebar.tsx';
import { Unread } from './unread.tsx';
import { useAnnouncements } from './use-announcements.ts';

export function Messenger({ place }: { place: Place }) {
  const lab = useSwitches();
  /** The chat that the list was opened over. It matters only on a narrow screen, where the list covers the chat. */
  const [coveredId, setCoveredId] = useState<string>();
  const closeList = useCallback(() => setCoveredId(undefined), []);
  if (coveredId !== undefined && coveredId !== place.id) closeList();
  useAnnouncements();

  return (
    <div className={coveredId === undefined ? 'messenger' : 'messenger list-open'}>
      <Title />
      <Sidebar place={place} onLeave={closeList} />
      <ChatPane
        key={place.id}
        place={place}
        ordered={lab.ordered}
        leading={<ListButton currentId={place.id} onClick={() => setCoveredId(place.id)} />}
        trailing={
          <button
            type="button"
            className="button"
            aria-expanded={lab.open}
            onClick={() => lab.setOpen(!lab.open)}
          >
            <FlaskConical />
            Lab
          </button>
        }
      />
      {lab.open && <Lab chatId={place.id} switches={lab} />}
    </div>
  );
}

function useUnread(exceptId?: string): number {
  const { chats } = useChatList(useDemoClient());
  return chats.reduce((sum, { id, unread }) => (id === exceptId ? sum : sum + unread), 0);
}

function Title() {
  const { account } = useDemoClient();
  const unread = useUnread();
  return <title>{`${unread > 0 ? `(${unread}) ` : ''}${displayName(account)} · tabpost`}</title>;
}

function ListButton({ currentId, onClick }: { currentId: string; onClick(): void }) {
  return (
    <div className="list-button narrow-only">
      <IconButton icon={Menu} label="Chats" onClick={onClick} />
      <Unread count={useUnread(currentId)} />
    </div>
  );
}
