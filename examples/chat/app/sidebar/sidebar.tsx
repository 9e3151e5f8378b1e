import { AppWindow, LogOut, Plus, UserPlus, X } from 'lucide-react';
import { useState } from 'react';
import type { Directory } from '../../shared/types.ts';
import { Avatar } from '../avatar.tsx';
import { displayName } from '../format.ts';
import icon from '../icon.svg';
import { IconButton } from '../icon-button.tsx';
import { channelPlace, directPlace, type Place } from '../place.ts';
import { href } from '../route.ts';
import { useDemoClient } from '../session.ts';
import { ChatLink } from './chat-link.tsx';
import { Finder } from './finder.tsx';

const SECTIONS = [
  { kind: 'channel', title: 'Channels', add: 'Find a channel' },
  { kind: 'direct', title: 'People', add: 'Find a person' },
] as const;

interface Props {
  place: Place;
  directory: Directory;
  onBrowse(): void;
  /** The user is done with the list. */
  onLeave(): void;
}

export function Sidebar({ place, directory, onBrowse, onLeave }: Props) {
  const client = useDemoClient();
  const { account } = client;
  const [finding, setFinding] = useState<Place['kind']>();
  const [problem, setProblem] = useState<string>();

  const joined = directory.chats.map((chat) =>
    chat.kind === 'channel'
      ? channelPlace(chat.id)
      : directPlace(account, chat.members.find((member) => member !== account) ?? account),
  );
  const places = joined.some(({ id }) => id === place.id) ? joined : [...joined, place];
  places.sort((a, b) => a.name.localeCompare(b.name));
  const direct = place.kind === 'direct' && place.name !== account;
  const partner = direct ? place.name : account === 'bob' ? 'ann' : 'bob';

  return (
    <div className="sidebar">
      <header className="bar">
        <img src={icon} alt="" width={26} height={26} />
        <strong className="grow">tabpost</strong>
        <IconButton className="narrow-only" icon={X} label="Close the list" onClick={onLeave} />
      </header>

      <nav aria-label="Chats">
        {SECTIONS.map(({ kind, title, add }) => (
          <section key={kind}>
            <header>
              <h2>{title}</h2>
              <IconButton
                icon={Plus}
                label={add}
                onClick={() => {
                  onBrowse();
                  setFinding(kind);
                }}
              />
            </header>
            <ul>
              {places
                .filter((each) => each.kind === kind)
                .map((each) => (
                  <ChatLink key={each.id} place={each} current={each.id === place.id} onOpen={onLeave} />
                ))}
            </ul>
          </section>
        ))}
      </nav>

      <footer>
        <a href={href({ user: account, chat: place.slug })} target="_blank" rel="noopener">
          <AppWindow />
          Open another tab
        </a>
        <a
          href={href({ user: partner, chat: direct ? `@${account}` : place.slug })}
          target="_blank"
          rel="noopener"
        >
          <UserPlus />
          <span className="line">
            Open as <bdi>{displayName(partner)}</bdi>
          </span>
        </a>
        <div className="account">
          <Avatar name={account} />
          <div className="grow">
            <bdi className="line">{displayName(account)}</bdi>
            <small className="line">Demo only: no passwords</small>
          </div>
          <IconButton
            icon={LogOut}
            label="Sign out"
            onClick={() => client.signOut().catch((error: Error) => setProblem(error.message))}
          />
        </div>
        {problem && (
          <p className="problem" role="alert">
            {problem}
          </p>
        )}
      </footer>

      {finding && (
        <Finder kind={finding} directory={directory} onOpen={onLeave} onClose={() => setFinding(undefined)} />
      )}
    </div>
  );
}
