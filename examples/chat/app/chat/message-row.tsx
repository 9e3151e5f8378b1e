import { memo } from 'react';
import type { Chat } from 'tabpost';
import type { Body } from '../../shared/types.ts';
import { Avatar, hueOf } from '../avatar.tsx';
import { type ChatMessage, displayName, formatTime } from '../format.ts';
import { Attachment } from './attachment.tsx';
import { LinkedText } from './linked-text.tsx';
import { Problems, Reactions, Toolbar } from './message-actions.tsx';
import { Quote } from './quote.tsx';
import { Progress, StreamedText } from './streamed.tsx';

const MARKS = { sending: undefined, pending: 'Pending', sent: 'Sent', failed: 'Failed', unknown: 'Unknown' };

interface Props {
  chat: Chat<Body>;
  message: ChatMessage;
  own: boolean;
  read: boolean;
  /** The heading of the day that it starts. */
  day: string | undefined;
  startsGroup: boolean;
  active: boolean;
  onActive(key: string): void;
  onReply(message: ChatMessage): void;
  onEdit(message: ChatMessage): void;
  onReveal(key: string): void;
}

export const MessageRow = memo(function MessageRow(props: Props) {
  const { chat, message, own, read, day, startsGroup, active, onActive, onReply, onEdit, onReveal } = props;
  const { key, state, from, sentAt, body, files, reactions, actions, progress } = message;
  const isReply = message.replyTo !== undefined || message.replyToKey !== undefined;
  const mark = own ? (read ? 'Read' : MARKS[state]) : undefined;
  const activate = () => onActive(key);

  return (
    <>
      {day && <h2 className="day">{day}</h2>}
      <article
        className={`message${own ? ' own' : ''}${startsGroup ? ' first' : ''}`}
        data-key={key}
        data-state={state}
        data-progress={progress}
        aria-busy={progress === 'streaming' || undefined}
        tabIndex={-1}
        // A tap comes by way of focus. Any sooner, and it could land on a button that has only just appeared.
        // Not `onPointerEnter`, which React misses when the row that was under the pointer has been removed.
        onPointerOver={({ pointerType }) => pointerType === 'touch' || activate()}
        onFocus={activate}
      >
        {startsGroup && !own && <Avatar name={from} />}
        <div className="bubble">
          {startsGroup && (
            <bdi className={own ? 'unseen' : 'author line'} style={hueOf(from)}>
              {own ? 'You' : displayName(from)}
            </bdi>
          )}
          {isReply && <Quote chatId={chat.id} reply={message} onReveal={onReveal} />}
          {files?.map((file, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: a message's files never change places
            <Attachment key={index} message={message} file={file} index={index} />
          ))}
          <p data-text dir="auto">
            {progress === 'streaming' ? (
              <StreamedText chat={chat} message={message} />
            ) : (
              <LinkedText text={body.text} />
            )}
          </p>
          <span className="meta">
            {message.cancelling ? 'cancelling… ' : message.editedAt !== undefined && 'edited '}
            {formatTime(sentAt)}
            {mark && (
              <span className={`mark ${mark.toLowerCase()}`} role="img" aria-label={mark} title={mark} />
            )}
          </span>
          {active && <Toolbar chat={chat} message={message} own={own} onReply={onReply} onEdit={onEdit} />}
        </div>
        {progress && <Progress chat={chat} message={message} />}
        {reactions && <Reactions chat={chat} message={message} />}
        {(message.error || actions) && <Problems chat={chat} message={message} />}
      </article>
    </>
  );
});
