/** What can be done to a message. Each acts by key, so it works at every stage, and after a reload. */
import { Ban, Pencil, Reply, Trash2 } from 'lucide-react';
import type { Chat } from 'tabpost';
import type { Body } from '../../shared/types.ts';
import { type ChatMessage, displayName } from '../format.ts';
import { IconButton } from '../icon-button.tsx';
import { useDemoClient } from '../session.ts';
import type { Subject } from './composer.tsx';

const EMOJIS = ['👍', '❤️', '😂', '🎉'];
const NOUNS: Record<string, string> = {
  'chat.edit': 'The edit',
  'chat.delete': 'The deletion',
  'chat.react': 'The reaction',
};

interface Props {
  chat: Chat<Body>;
  message: ChatMessage;
}

const isStopped = ({ state }: Pick<ChatMessage, 'state'>) => state === 'failed' || state === 'unknown';

function hasReacted({ reactions }: ChatMessage, emoji: string, account: string): boolean {
  return reactions?.some((reaction) => reaction.emoji === emoji && reaction.users.includes(account)) ?? false;
}

export function Toolbar({
  chat,
  message,
  own,
  onSubject,
}: Props & { own: boolean; onSubject(subject: Subject): void }) {
  const { account } = useDemoClient();
  const { key } = message;
  if (isStopped(message) || message.cancelling) return null;
  return (
    <div className="toolbar" role="toolbar" aria-label="Actions">
      {EMOJIS.map((emoji) => (
        <button
          key={emoji}
          type="button"
          className="icon-button"
          aria-label={`React with ${emoji}`}
          onClick={() => chat.react(key, emoji, !hasReacted(message, emoji, account))}
        >
          {emoji}
        </button>
      ))}
      <IconButton icon={Reply} label="Reply" onClick={() => onSubject({ mode: 'reply', message })} />
      {own && <IconButton icon={Pencil} label="Edit" onClick={() => onSubject({ mode: 'edit', message })} />}
      {own && message.state === 'sent' && (
        <IconButton icon={Trash2} label="Delete" onClick={() => chat.delete(key)} />
      )}
      {own && message.state !== 'sent' && (
        <IconButton icon={Ban} label="Cancel" onClick={() => chat.cancel(key)} />
      )}
    </div>
  );
}

export function Reactions({ chat, message }: Props) {
  const { account } = useDemoClient();
  return (
    <div className="reactions">
      {message.reactions?.map(({ emoji, users }) => (
        <button
          key={emoji}
          type="button"
          title={users.map(displayName).join(', ')}
          aria-pressed={users.includes(account)}
          onClick={() => chat.react(message.key, emoji, !users.includes(account))}
        >
          {emoji} {users.length}
        </button>
      ))}
    </div>
  );
}

/** Why the message has stopped, or else each of its edits, deletions and reactions that has. */
export function Problems({ chat, message }: Props) {
  const stopped = isStopped(message)
    ? [{ ...message, lead: message.state === 'failed' ? 'Failed.' : 'It may not have been sent.' }]
    : (message.actions ?? []).filter(isStopped).map((action) => ({
        ...action,
        lead: `${NOUNS[(action.payload as { type: string }).type]} failed.`,
      }));

  return stopped.map(({ key, lead, error }) => (
    <p key={key} className="problem">
      {lead} {error?.message}{' '}
      <span>
        <button type="button" className="link" onClick={() => chat.retry(key)}>
          Retry
        </button>{' '}
        <button type="button" className="link" onClick={() => chat.cancel(key)}>
          Discard
        </button>
      </span>
    </p>
  ));
}
