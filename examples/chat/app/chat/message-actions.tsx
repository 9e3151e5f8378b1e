/** What can be done to a message. Each acts by key, so it works at every stage, and after a reload. */
import { Ban, Pencil, Reply, Trash2 } from 'lucide-react';
import type { Chat } from 'tabpost';
import type { Body } from '../../shared/types.ts';
import { type ChatMessage, displayName } from '../format.ts';
import { IconButton } from '../icon-button.tsx';
import { useNotify } from '../notices.tsx';
import { useDemoClient } from '../session.ts';

const EMOJIS = ['👍', '❤️', '😂', '🎉'];
const NOUNS: Record<string, string> = {
  'chat.edit': 'The edit',
  'chat.delete': 'The deletion',
  'chat.react': 'The reaction',
  'chat.stop': 'Stopping it',
};
const TOO_LATE: Record<string, string> = {
  sent: 'It had been delivered.',
  unknown: 'It may have been delivered. If so, it will show up in the chat.',
};

interface Props {
  chat: Chat<Body>;
  message: ChatMessage;
}

const isStopped = ({ state }: Pick<ChatMessage, 'state'>) => state === 'failed' || state === 'unknown';

function hasReacted({ reactions }: ChatMessage, emoji: string, account: string): boolean {
  return reactions?.some((reaction) => reaction.emoji === emoji && reaction.users.includes(account)) ?? false;
}

interface ToolbarProps extends Props {
  own: boolean;
  onReply(message: ChatMessage): void;
  onEdit(message: ChatMessage): void;
}

export function Toolbar({ chat, message, own, onReply, onEdit }: ToolbarProps) {
  const { account } = useDemoClient();
  const notify = useNotify();
  const { key } = message;
  if (isStopped(message) || message.cancelling) return null;

  // Unlike `chat.cancel`, this goes on to delete a message that the server already has, even after a reload.
  const cancel = async () => {
    if ((await chat.delete(key).settled) !== 'sent') return;
    notify({ title: 'Too late to cancel', text: 'It had been delivered, so it was deleted for everyone.' });
  };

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
      <IconButton icon={Reply} label="Reply" onClick={() => onReply(message)} />
      {own && <IconButton icon={Pencil} label="Edit" onClick={() => onEdit(message)} />}
      {own && message.state === 'sent' && (
        <IconButton icon={Trash2} label="Delete" onClick={() => chat.delete(key)} />
      )}
      {own && message.state !== 'sent' && <IconButton icon={Ban} label="Cancel" onClick={cancel} />}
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
  const notify = useNotify();
  const discard = async (key: string) => {
    const text = TOO_LATE[await chat.cancel(key).settled];
    if (text) notify({ title: 'Too late to discard', text });
  };
  const stopped = isStopped(message)
    ? [{ ...message, lead: message.state === 'failed' ? 'Failed.' : 'It may not have been sent.' }]
    : (message.actions ?? []).filter(isStopped).map((action) => ({
        ...action,
        lead: `${NOUNS[action.payload.type]} ${action.state === 'failed' ? 'failed' : 'may not have worked'}.`,
      }));

  return stopped.map(({ key, lead, error }) => (
    <p key={key} className="problem">
      {lead} {error?.message}{' '}
      <span>
        <button type="button" className="link" onClick={() => chat.retry(key)}>
          Retry
        </button>{' '}
        <button type="button" className="link" onClick={() => discard(key)}>
          Discard
        </button>
      </span>
    </p>
  ));
}
