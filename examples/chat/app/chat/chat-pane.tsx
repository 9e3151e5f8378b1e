import { DoorOpen } from 'lucide-react';
import { type ReactNode, useCallback, useState } from 'react';
import { GENERAL } from '../../shared/names.ts';
import { Avatar } from '../avatar.tsx';
import { displayName } from '../format.ts';
import { IconButton } from '../icon-button.tsx';
import type { Place } from '../place.ts';
import { href, navigate } from '../route.ts';
import { useDemoClient } from '../session.ts';
import { Composer, type Subject } from './composer.tsx';
import { Connection } from './connection.tsx';
import { JoinBar } from './join-bar.tsx';
import { MessageLog } from './message-log.tsx';
import { Typing } from './typing.tsx';

interface Props {
  place: Place;
  member: boolean;
  ordered: boolean;
  /** Buttons for the two ends of the header. */
  leading: ReactNode;
  trailing: ReactNode;
}

export function ChatPane({ place, member, ordered, leading, trailing }: Props) {
  const client = useDemoClient();
  const [subject, setSubject] = useState<Subject>();
  const [sends, setSends] = useState(0);
  const countSend = useCallback(() => setSends((count) => count + 1), []);
  const title = place.kind === 'direct' ? displayName(place.name) : place.name;

  const leave = () => {
    // On the chat's own lane, so that it follows whatever is still unsent there.
    client.send(place.id, { type: 'channel.leave', channel: place.id });
    navigate(href({ user: client.account, chat: GENERAL }));
  };

  return (
    <main className="chat">
      <header className="bar">
        {leading}
        <Avatar name={place.name} kind={place.kind} />
        <div className="grow">
          <h1 className="line">
            <bdi>{title}</bdi>
          </h1>
          <Connection />
        </div>
        {member && place.kind === 'channel' && place.id !== GENERAL && (
          <IconButton icon={DoorOpen} label="Leave the channel" onClick={leave} />
        )}
        {trailing}
      </header>
      <MessageLog chatId={place.id} title={title} member={member} sends={sends} onSubject={setSubject} />
      <Typing chatId={place.id} />
      {member ? (
        <Composer
          chatId={place.id}
          ordered={ordered}
          subject={subject}
          onSubject={setSubject}
          onSend={countSend}
        />
      ) : (
        <JoinBar channel={place.id} />
      )}
    </main>
  );
}
