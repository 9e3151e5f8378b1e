import { Reply } from 'lucide-react';
import { type KeyboardEvent, useLayoutEffect, useRef } from 'react';
import { useDraft } from 'tabpost/react';
import { type ChatMessage, reasonOf } from '../format.ts';
import { useNotify } from '../notices.tsx';
import { useDemoClient } from '../session.ts';
import { AttachButton, ChosenFiles } from './chosen-files.tsx';
import { MessageForm, Subject } from './message-form.tsx';
import { useQuoteLines } from './quote.tsx';
import { TYPING_INTERVAL_MS } from './typing.tsx';

interface Props {
  chatId: string;
  ordered: boolean;
  returns: number;
  onEdit(message: ChatMessage): void;
  onSend(): void;
}

/** Shows the chat's draft, which all tabs share and which outlives them. */
export function Composer({ chatId, ordered, returns, onEdit, onSend }: Props) {
  const client = useDemoClient();
  const notify = useNotify();
  const { draft, text, files, replyTo, replyToKey } = useDraft(client, chatId);
  const quote = useQuoteLines(chatId, { replyTo, replyToKey });
  const field = useRef<HTMLTextAreaElement>(null);
  const signalledAt = useRef(0);

  // On a touch screen, the focus would bring up a keyboard that nobody asked for.
  useLayoutEffect(() => {
    if (returns > 0 || matchMedia('(pointer: fine)').matches) field.current?.focus();
  }, [returns]);

  const attach = (chosen: FileList | null) => {
    try {
      draft.addFiles(chosen ?? []);
    } catch (error) {
      notify({ title: 'Not attached', text: reasonOf(error) });
    }
    field.current?.focus();
  };

  const type = (typed: string) => {
    draft.setText(typed);
    if (!typed || Date.now() - signalledAt.current < TYPING_INTERVAL_MS) return;
    signalledAt.current = Date.now();
    client.signal({ type: 'chat.typing', chat: chatId });
  };

  const send = (trimmed: string) => {
    draft.send({ text: trimmed }, { ordered });
    signalledAt.current = 0;
    onSend();
  };

  const stopReplying = () => {
    draft.setReplyTo(undefined);
    field.current?.focus();
  };

  const handleKey = (event: KeyboardEvent) => {
    if (event.key === 'Escape') stopReplying();
    if (event.key !== 'ArrowUp' || !draft.isEmpty) return;
    event.preventDefault();
    const last = client.chat(chatId, { lazy: true }).messages.findLast(({ from }) => from === client.account);
    if (last) onEdit(last);
  };

  return (
    <MessageForm
      field={field}
      text={text}
      hasFiles={files.length > 0}
      submitLabel="Send"
      leading={<AttachButton onChoose={attach} />}
      onText={type}
      onKey={handleKey}
      onSubmit={send}
      onPaste={({ clipboardData }) =>
        clipboardData.types.includes('text/plain') || attach(clipboardData.files)
      }
      onDragOver={(event) => event.dataTransfer.types.includes('Files') && event.preventDefault()}
      onDrop={(event) => {
        if (event.dataTransfer.files.length === 0) return;
        event.preventDefault();
        attach(event.dataTransfer.files);
      }}
    >
      {quote && (
        <Subject
          icon={Reply}
          title={
            quote.author ? (
              <>
                Replying to <bdi>{quote.author}</bdi>
              </>
            ) : (
              'Replying'
            )
          }
          line={quote.line}
          closeLabel="Stop replying"
          onClose={stopReplying}
        />
      )}
      <ChosenFiles
        files={files}
        onRemove={(file) => {
          draft.removeFile(file);
          field.current?.focus();
        }}
      />
    </MessageForm>
  );
}
