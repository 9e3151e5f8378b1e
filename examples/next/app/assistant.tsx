import { type Chat, type Client, directChatId, type Message } from 'tabpost';
import { useChat, useStreamedText } from 'tabpost/react';
import type { App } from '../lib/todos.ts';
import { EntryForm } from './entry-form.tsx';
import { NotSent } from './not-sent.tsx';

export function Assistant({ client, account }: { client: Client<App> | undefined; account: string }) {
  const { chat, messages, status } = useChat(client, directChatId(account, 'assistant'));

  return (
    <section>
      <h2>Assistant</h2>
      {/* Reversed by the style sheet, so that it stays scrolled to the newest text. */}
      <div className="log">
        <ul aria-label="Messages">
          {client &&
            chat &&
            messages.map((message) => {
              const Row = message.from === account ? Question : Answer;
              return <Row key={message.key} client={client} chat={chat} message={message} />;
            })}
          {status === 'ready' && messages.length === 0 && <li className="empty">Ask what is left to do.</li>}
        </ul>
      </div>
      <EntryForm label="Message" action="Send" onEnter={chat && ((text) => chat.send({ text }))} />
    </section>
  );
}

interface RowProps {
  client: Client<App>;
  chat: Chat<App['body']>;
  message: Message<App['body']>;
}

function Question({ client, message: { key, state, body, error } }: RowProps) {
  return (
    <li className={`question ${state}`} data-state={state} dir="auto">
      {body.text}
      {state === 'failed' && <NotSent client={client} id={key} error={error} />}
    </li>
  );
}

function Answer({ client, chat, message }: RowProps) {
  const text = useStreamedText(client, chat.id, message);
  return (
    <li className="answer" data-progress={message.progress}>
      <span dir="auto">{text}</span>{' '}
      {message.progress === 'streaming' && (
        <button type="button" onClick={() => chat.stop(message.key)}>
          Stop
        </button>
      )}
      {message.progress === 'stopped' && <small>Stopped</small>}
      {message.progress === 'broken' && <small>Interrupted</small>}
    </li>
  );
}
