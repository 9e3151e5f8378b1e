import { memo } from 'react';
import type { Chat } from 'tabpost';
import type { Body } from '../../shared/types.ts';
import { Avatar, hueOf } from '../avatar.tsx';
import { type ChatMessage, displayName, formatTime, preview } from '../format.ts';
import { Attachment } from './attachment.tsx';
import type { Subject } from './composer.tsx';
import { LinkedText } from './linked-text.tsx';
import { Problems, Reactions, Toolbar } from './message-actions.tsx';

const MARKS = { sending: undefined, pending: 'Pending', sent: 'Sent', failed: 'Failed', unknown: 'Unknown' };

interface Props {
  chat: Chat<Body>;
  message: ChatMessage;
  quoted: ChatMessage | undefined;
  own: boolean;
  read: boolean;
  /** The heading of the day that it starts. */
  day: string | undefined;
  startsGroup: boolean;
  active: boolean;
  onActive(key: string): void;
  onSubject(subject: Subject): void;
  onReveal(key: string): void;
}

export const MessageRow = memo(function MessageRow(props: Props) {
  const { chat, message, quoted, own, read, day, startsGroup, active, onActive, onSubject, onReveal } = props;
  const { key, state, from, sentAt, body, files, reactions, actions } = message;
  const mark = own ? (read ? 'Read' : MARKS[state]) : undefined;
  const activate = () => onActive(key);

  return (
    <>
      {day && <h2 className="day">{day}</h2>}
      <article
        className={`message${own ? ' own' : ''}${startsGroup ? ' first' : ''}`}
        data-key={key}
        data-state={state}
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
          {quoted ? (
            <button type="button" className="quote" onClick={() => onReveal(quoted.key)}>
              <bdi className="line">{displayName(quoted.from)}</bdi>
              <bdi className="line">{preview(quoted)}</bdi>
            </button>
          ) : (
            message.replyTo !== undefined && <span className="quote">An earlier or deleted message</span>
          )}
          {files?.map((file, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: a message's files never change places
            <Attachment key={index} message={message} file={file} index={index} />
          ))}
          <p data-text dir="auto">
            <LinkedText text={body.text} />
          </p>
          <span className="meta">
            {message.cancelling ? 'cancelling… ' : message.editedAt !== undefined && 'edited '}
            {formatTime(sentAt)}
            {mark && (
              <span className={`mark ${mark.toLowerCase()}`} role="img" aria-label={mark} title={mark} />
            )}
          </span>
          {active && <Toolbar chat={chat} message={message} own={own} onSubject={onSubject} />}
        </div>
        {reactions && <Reactions chat={chat} message={message} />}
        {(message.error || actions) && <Problems chat={chat} message={message} />}
      </article>
    </>
  );
});
