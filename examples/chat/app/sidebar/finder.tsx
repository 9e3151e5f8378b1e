import { type KeyboardEvent, useState } from 'react';
import { useChatList } from 'tabpost/react';
import { channelId, cleanName, NAME_RULE } from '../../shared/names.ts';
import { Avatar } from '../avatar.tsx';
import { Dialog } from '../dialog.tsx';
import { channelPlace, directPlace, type Place, placeOf, titleOf } from '../place.ts';
import { href, navigate } from '../route.ts';
import { useDemoClient } from '../session.ts';
import { useDirectory } from './use-directory.ts';

const MAX_MATCHES = 50;

interface Props {
  kind: Place['kind'];
  onOpen(): void;
  onClose(): void;
}

/** Picks a channel or a person. What is typed comes first, listed or not, and the arrow keys go to its matches. */
export function Finder({ kind, onOpen, onClose }: Props) {
  const client = useDemoClient();
  const { account } = client;
  const { channels, people } = useDirectory();
  const { chats } = useChatList(client);
  const [typed, setTyped] = useState('');

  const isChannel = kind === 'channel';
  const listed = chats.map(({ id }) => placeOf(account, id)).filter((place) => place.kind === kind);
  const known = [...new Set([...listed.map(({ name }) => name), ...(isChannel ? channels : people)])];
  const wanted = isChannel ? channelId(typed) : personMeant(typed, known);
  const matches = known
    .filter((name) => name !== wanted && (isChannel || name !== account) && name.includes(wanted ?? ''))
    .slice(0, MAX_MATCHES);
  const isMember = (name: string) => chats.some(({ id, member }) => member && id === name);

  const open = (name: string) => {
    if (isChannel && !isMember(name)) client.send(name, { type: 'channel.join', channel: name });
    const { slug } = isChannel ? channelPlace(name) : directPlace(account, name);
    navigate(href({ user: account, chat: slug }));
    onClose();
    onOpen();
  };
  const verb = (name: string) => {
    if (!isChannel || isMember(name)) return 'Open';
    return known.includes(name) ? 'Join' : 'Create';
  };
  const choice = (name: string, isTyped = false) => (
    <li key={name}>
      <button type={isTyped ? 'submit' : 'button'} onClick={isTyped ? undefined : () => open(name)}>
        <Avatar name={name} kind={kind} />
        <bdi className="line grow">{titleOf({ kind, name })}</bdi> <small>{verb(name)}</small>
      </button>
    </li>
  );

  return (
    <Dialog title={isChannel ? 'Find or create a channel' : 'Find a person'} onClose={onClose}>
      <form
        className="finder"
        onKeyDown={moveFocus}
        onSubmit={(event) => {
          event.preventDefault();
          if (wanted) open(wanted);
        }}
      >
        <input
          className="field"
          dir="auto"
          aria-label="Name"
          placeholder="Type any name"
          autoComplete="off"
          data-autofocus
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
        {!wanted && typed.trim().length > 1 && (
          <p className="problem" role="alert">
            {NAME_RULE}
          </p>
        )}
        <ul>
          {wanted && choice(wanted, true)}
          {matches.map((name) => choice(name))}
        </ul>
      </form>
    </Dialog>
  );
}

/** "@kim" is Kim, unless someone's name is "@kim". */
function personMeant(typed: string, people: string[]): string | undefined {
  const name = cleanName(typed);
  return name && people.includes(name) ? name : cleanName((name ?? typed).replace(/^\s*@/, ''));
}

/** The field stands for the typed name's row, since Enter there opens it. */
function moveFocus(event: KeyboardEvent<HTMLFormElement>): void {
  if (event.nativeEvent.isComposing || (event.key !== 'ArrowUp' && event.key !== 'ArrowDown')) return;
  event.preventDefault();
  const stops = [...event.currentTarget.querySelectorAll<HTMLElement>('input, button[type="button"]')];
  const index = stops.findIndex((stop) => stop.matches(':focus'));
  stops[Math.max(index, 0) + (event.key === 'ArrowUp' ? -1 : 1)]?.focus();
}
