import { FlaskConical, Menu } from 'lucide-react';
import { useState } from 'react';
import { ChatPane } from './chat/chat-pane.tsx';
import { displayName } from './format.ts';
import { IconButton } from './icon-button.tsx';
import { Lab } from './lab/lab.tsx';
import { useSwitches } from './lab/use-switches.ts';
import type { Place } from './place.ts';
import { useDemoClient } from './session.ts';
import { Sidebar } from './sidebar/sidebar.tsx';
import { useDirectory } from './use-directory.ts';

export function Messenger({ place }: { place: Place }) {
  const client = useDemoClient();
  const { account } = client;
  const { directory, refresh } = useDirectory(client);
  /** Matters only on a narrow screen, where the list covers the chat. */
  const [listOpen, setListOpen] = useState(false);
  const lab = useSwitches();

  return (
    <div className={listOpen ? 'messenger list-open' : 'messenger'}>
      <title>{`${displayName(account)} · tabpost`}</title>
      <Sidebar place={place} directory={directory} onBrowse={refresh} onLeave={() => setListOpen(false)} />
      <ChatPane
        key={place.id}
        place={place}
        member={place.kind === 'direct' || directory.chats.some(({ id }) => id === place.id)}
        ordered={lab.ordered}
        leading={
          <IconButton className="narrow-only" icon={Menu} label="Chats" onClick={() => setListOpen(true)} />
        }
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
