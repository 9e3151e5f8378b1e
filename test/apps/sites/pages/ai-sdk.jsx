import { useChat } from '@ai-sdk/react';
import { useState } from 'react';
import { createRoot } from 'react-dom/client';

function Chat() {
  const { messages, sendMessage } = useChat();
  const [text, setText] = useState('');
  const submit = (event) => {
    event.preventDefault();
    sendMessage({ text });
    setText('');
  };
  return (
    <form onSubmit={submit}>
      {messages.map(({ id, role, parts }) => (
        <p key={id} className={role}>
          {parts.map((part) => part.text).join('')}
        </p>
      ))}
      <input value={text} onChange={({ target }) => setText(target.value)} placeholder="Ask anything" />
    </form>
  );
}

createRoot(document.querySelector('main')).render(<Chat />);
