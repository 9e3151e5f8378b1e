import { X } from 'lucide-react';
import { useEffect, useId, useRef, useState } from 'react';
import { channelId, cleanName, NAME_RULE } from '../../shared/names.ts';
import type { Directory } from '../../shared/types.ts';
import { Avatar } from '../avatar.tsx';
import { displayName } from '../format.ts';
import { IconButton } from '../icon-button.tsx';
import type { Place } from '../place.ts';
import { href, navigate } from '../route.ts';
import { useDemoClient } from '../session.ts';

const MAX_MATCHES = 50;

interface Props {
  kind: Place['kind'];
  directory: Directory;
  onOpen(): void;
  onClose(): void;
}

/** Picks a channel or a person. A name that is not listed yet works as well. */
export function Finder({ kind, directory, onOpen, onClose }: Props) {
  const client = useDemoClient();
  const dialog = useRef<HTMLDialogElement>(null);
  const field = useRef<HTMLInputElement>(null);
  const titleId = useId();
  const [typed, setTyped] = useState('');

  useEffect(() => {
    dialog.current?.showModal();
    field.current?.focus();
  }, []);

  const isChannel = kind === 'channel';
  const wanted = isChannel ? channelId(typed) : cleanName(typed.replace(/^\s*@/, ''));
  const known = isChannel ? directory.channels : directory.people.filter((name) => name !== client.account);
  const matches = known
    .filter((name) => name !== wanted && name.includes(wanted ?? ''))
    .slice(0, MAX_MATCHES);
  const isMember = (name: string) => directory.chats.some(({ id }) => id === name);

  const open = (name: string) => {
    if (isChannel && !isMember(name)) client.send(name, { type: 'channel.join', channel: name });
    navigate(href({ user: client.account, chat: isChannel ? name : `@${name}` }));
    dialog.current?.close();
    onOpen();
  };
  const verb = (name: string) => {
    if (!isChannel || isMember(name)) return 'Open';
    return known.includes(name) ? 'Join' : 'Create';
  };

  return (
    <dialog ref={dialog} className="finder" aria-labelledby={titleId} closedby="any" onClose={onClose}>
      <header className="bar">
        <h2 id={titleId} className="grow">
          {isChannel ? 'Find or create a channel' : 'Find a person'}
        </h2>
        <IconButton icon={X} label="Close" onClick={() => dialog.current?.close()} />
      </header>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          if (wanted) open(wanted);
        }}
      >
        <input
          ref={field}
          className="field"
          dir="auto"
          aria-label="Name"
          placeholder="Type any name"
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
        {!wanted && typed.trim().length > 1 && (
          <p className="problem" role="alert">
            {NAME_RULE}
          </p>
        )}
      </form>
      <ul>
        {(wanted ? [wanted, ...matches] : matches).map((name) => (
          <li key={name}>
            <button type="button" onClick={() => open(name)}>
              <Avatar name={name} kind={kind} />
              <bdi className="line grow">{isChannel ? name : displayName(name)}</bdi>{' '}
              <small>{verb(name)}</small>
            </button>
          </li>
        ))}
      </ul>
    </dialog>
  );
}
