import { FlaskConical, Menu } from 'lucide-react';
import { useState } from 'react';
import { ChatPane } from './chat/chat-pane.tsx';
import { displayName } from './format.ts';
import { IconButton } from './icon-button.tsx';
import { Lab } from './lab/lab.tsx';
import type { Place } from './place.ts';
import { useDemoClient } from './session.ts';
import { Sidebar } from './sidebar/sidebar.tsx';
import { readStored, writeStored } from './stored.ts';
import { useDirectory } from './use-directory.ts';

export function Messenger({ place }: { place: Place }) {
  const client = useDemoClient();
  const { account } = client;
  const { directory, refresh } = useDirectory(client);
  /** Matters only on a narrow screen, where the list covers the chat. */
  const [listOpen, setListOpen] = useState(false);
  const [labOpen, setLabOpen] = useState(() => Boolean(readStored(sessionStorage, account, 'lab')));
  const [ordered, setOrdered] = useState(true);

  const showLab = (open: boolean) => {
    writeStored(sessionStorage, account, 'lab', open ? 'open' : '');
    setLabOpen(open);
    setOrdered(true);
  };

  return (
    <div className={listOpen ? 'messenger list-open' : 'messenger'}>
      <title>{`${displayName(account)} · tabpost`}</title>
      <Sidebar place={place} directory={directory} onBrowse={refresh} onLeave={() => setListOpen(false)} />
      <ChatPane
        key={place.id}
        place={place}
        member={place.kind === 'direct' || directory.chats.some(({ id }) => id === place.id)}
        ordered={ordered}
        leading={
          <IconButton className="narrow-only" icon={Menu} label="Chats" onClick={() => setListOpen(true)} />
        }
        trailing={
          <button type="button" className="button" aria-expanded={labOpen} onClick={() => showLab(!labOpen)}>
            <FlaskConical />
            Lab
          </button>
        }
      />
      {labOpen && (
        <Lab chatId={place.id} ordered={ordered} onOrdered={setOrdered} onClose={() => showLab(false)} />
      )}
    </div>
  );
}
