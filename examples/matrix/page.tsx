import { type SyntheticEvent, useState } from 'react';
import { createRoot } from 'react-dom/client';
import { type Chat, type ChatSchema, type Client, connect, type Message } from 'tabpost';
import { useChat, useStatus } from 'tabpost/react';
import { call, urlOf } from './api.ts';
import { type Login, SignIn, storedLogin } from './sign-in.tsx';

type Matrix = Client<ChatSchema<string>>;

function open({ account }: Login): Matrix {
  return connect({
    account,
    // Read each time, since another tab may have signed in again, or as someone else.
    getToken: () => (storedLogin()?.account === account ? storedLogin()?.token : undefined),
    worker: () => new SharedWorker('/worker.js', { type: 'module' }),
    fallback: () => new Worker('/worker.js', { type: 'module' }),
  });
}

function Room({ client, login }: { client: Matrix; login: Login }) {
  const { chat, messages, hasOlder } = useChat(client, login.room);
  const { connection } = useStatus(client);
  const [problem, setProblem] = useState('');
  if (connection === 'unauthorized' || connection === 'closed' || !chat) return <SignedOut last={login} />;

  function send(event: SyntheticEvent<HTMLFormElement>) {
    event.preventDefault();
    const text = String(new FormData(event.currentTarget).get('text')).trim();
    if (text) chat?.send(text);
    event.currentTarget.reset();
  }
  const loadOlder = () =>
    chat.loadOlder().then(
      () => setProblem(''),
      ({ message }) => setProblem(message),
    );
  async function signOut() {
    const token = storedLogin()?.token;
    localStorage.removeItem('login');
    await Promise.allSettled([client.signOut(), call(urlOf(['logout']), { token, json: {} })]);
  }

  return (
    <>
      <header>
        <h1>
          Room <small>{login.room}</small>
        </h1>
        <small>
          <button type="button" onClick={signOut}>
            Sign out
          </button>
        </small>
        <span role="status" className={connection}>
          {connection}
        </span>
      </header>
      <main>
        <ol aria-label="Messages">
          {messages.map((message) => (
            <Row key={message.key} chat={chat} message={message} account={login.account} />
          ))}
        </ol>
        {hasOlder && (
          <small>
            <button type="button" onClick={loadOlder}>
              Load older messages
            </button>{' '}
            <span role="alert">{problem}</span>
          </small>
        )}
      </main>
      <form onSubmit={send} autoComplete="off">
        <input name="text" aria-label="Message" placeholder="Message" />
        <button type="submit">Send</button>
      </form>
    </>
  );
}

function Row({ chat, message, account }: { chat: Chat<string>; message: Message<string>; account: string }) {
  const { key, from, body, state, error } = message;
  return (
    <li className={from === account ? 'own' : ''} data-state={state}>
      <b>{from}</b>
      <p dir="auto">{body}</p>
      {state === 'pending' && <small>Waiting</small>}
      {error && (
        <small role="alert">
          {error.message}
          <button type="button" onClick={() => chat.retry(key)}>
            Retry
          </button>
          <button type="button" onClick={() => chat.cancel(key)}>
            Discard
          </button>
        </small>
      )}
    </li>
  );
}

function SignedOut({ last }: { last?: Login }) {
  return (
    <>
      <header>
        <h1>
          A room <small>over Matrix</small>
        </h1>
      </header>
      <SignIn last={last} />
    </>
  );
}

const login = storedLogin();
createRoot(document.body.appendChild(document.createElement('div'))).render(
  login ? <Room client={open(login)} login={login} /> : <SignedOut />,
);
