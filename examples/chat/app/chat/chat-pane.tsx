import { DoorOpen } from 'lucide-react';
import { type ReactNode, useCallback, useState } from 'react';
import { draftOf } from 'tabpost/chat';
import { GENERAL } from '../../shared/names.ts';
import { Avatar } from '../avatar.tsx';
import type { ChatMessage } from '../format.ts';
import { IconButton } from '../icon-button.tsx';
import { type Place, titleOf } from '../place.ts';
import { href, navigate } from '../route.ts';
import { useDemoClient } from '../session.ts';
import { Composer } from './composer.tsx';
import { Connection } from './connection.tsx';
import { Editor } from './editor.tsx';
import { JoinBar } from './join-bar.tsx';
import { MessageLog } from './message-log.tsx';
import { Typing } from './typing.tsx';
import { useMember } from './use-member.ts';

interface Props {
  place: Place;
  ordered: boolean;
  /** Buttons for the two ends of the header. */
  leading: ReactNode;
  trailing: ReactNode;
}

export function ChatPane({ place, ordered, leading, trailing }: Props) {
  const client = useDemoClient();
  const member = useMember(place);
  const [edited, setEdited] = useState<ChatMessage>();
  /** Each rise puts the focus in the composer. */
  const [returns, setReturns] = useState(0);
  const [sends, setSends] = useState(0);
  const countSend = useCallback(() => setSends((count) => count + 1), []);
  const title = titleOf(place);

  const compose = useCallback(() => {
    setEdited(undefined);
    setReturns((count) => count + 1);
  }, []);
  const reply = useCallback(
    (message: ChatMessage) => {
      draftOf(client, place.id).setReplyTo(message);
      compose();
    },
    [client, place.id, compose],
  );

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
      <MessageLog
        chatId={place.id}
        title={title}
        member={member}
        sends={sends}
        onReply={reply}
        onEdit={setEdited}
      />
      <Typing chatId={place.id} />
      {!member && <JoinBar channel={place.id} />}
      {member && edited && <Editor key={edited.key} chatId={place.id} message={edited} onDone={compose} />}
      {member && !edited && (
        <Composer
          chatId={place.id}
          ordered={ordered}
          returns={returns}
          onEdit={setEdited}
          onSend={countSend}
        />
      )}
    </main>
  );
}
