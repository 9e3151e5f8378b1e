import { AppWindow, Bot, Hash, UserPlus, UserRoundSearch, X } from 'lucide-react';
import { useState } from 'react';
import { BOT } from '../../shared/names.ts';
import { Avatar } from '../avatar.tsx';
import { displayName } from '../format.ts';
import icon from '../icon.svg';
import { IconButton } from '../icon-button.tsx';
import type { Place } from '../place.ts';
import { followLink, href } from '../route.ts';
import { useDemoClient } from '../session.ts';
import { AllowNotifications } from './allow-notifications.tsx';
import { Chats } from './chats.tsx';
import { Finder } from './finder.tsx';
import { SignOut } from './sign-out.tsx';

interface Props {
  place: Place;
  /** The user is done with the list. */
  onLeave(): void;
}

export function Sidebar({ place, onLeave }: Props) {
  const { account } = useDemoClient();
  const [finding, setFinding] = useState<Place['kind']>();
  const direct = place.kind === 'direct' && place.name !== account && place.name !== BOT;
  const partner = direct ? place.name : account === 'bob' ? 'ann' : 'bob';

  return (
    <div className="sidebar">
      <header className="bar">
        <img src={icon} alt="" width={26} height={26} />
        <strong className="grow">tabpost</strong>
        <IconButton icon={Hash} label="Find a channel" onClick={() => setFinding('channel')} />
        <IconButton icon={UserRoundSearch} label="Find a person" onClick={() => setFinding('direct')} />
        <IconButton className="narrow-only" icon={X} label="Close the list" onClick={onLeave} />
      </header>

      <Chats currentId={place.id} onOpen={onLeave} />

      <footer>
        <a
          href={href({ user: account, chat: `@${BOT}` })}
          onClick={(event) => {
            followLink(event);
            onLeave();
          }}
        >
          <Bot />
          Talk to the bot
        </a>
        <a href={href({ user: account, chat: place.slug })} target="_blank" rel="noopener">
          <AppWindow />
          Open another tab
        </a>
        <a
          href={href({ user: partner, chat: place.kind === 'direct' ? `@${account}` : place.slug })}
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
            <small className="line">Demo: no passwords</small>
          </div>
          <AllowNotifications />
          <SignOut />
        </div>
      </footer>

      {finding && <Finder kind={finding} onOpen={onLeave} onClose={() => setFinding(undefined)} />}
    </div>
  );
}
