import { Pencil } from 'lucide-react';
import { useLayoutEffect, useRef, useState } from 'react';
import { type ChatMessage, preview } from '../format.ts';
import { useDemoClient } from '../session.ts';
import { MessageForm, Subject } from './message-form.tsx';

interface Props {
  chatId: string;
  message: ChatMessage;
  onDone(): void;
}

/** Takes the composer's place, and leaves the draft as it is. */
export function Editor({ chatId, message: { key, body, files }, onDone }: Props) {
  const client = useDemoClient();
  const field = useRef<HTMLTextAreaElement>(null);
  const [text, setText] = useState(body.text);

  useLayoutEffect(() => {
    field.current?.focus();
    field.current?.setSelectionRange(body.text.length, body.text.length);
  }, [body]);

  const save = (edited: string) => {
    const chat = client.chat(chatId, { lazy: true });
    if (!chat.messages.some((each) => each.key === key))
      throw new Error('This message was deleted meanwhile.');
    if (edited !== body.text) chat.edit(key, { text: edited });
    onDone();
  };

  return (
    <MessageForm
      field={field}
      text={text}
      hasFiles={Boolean(files?.length)}
      submitLabel="Save"
      onText={setText}
      onKey={(event) => event.key === 'Escape' && onDone()}
      onSubmit={save}
    >
      <Subject
        icon={Pencil}
        title="Editing"
        line={preview(body.text, files)}
        closeLabel="Stop editing"
        onClose={onDone}
      />
    </MessageForm>
  );
}
