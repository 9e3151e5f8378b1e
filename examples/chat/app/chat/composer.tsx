import { ArrowUp, Paperclip, Pencil, Reply, X } from 'lucide-react';
import { type KeyboardEvent, useLayoutEffect, useRef, useState } from 'react';
import { MAX_TEXT_LENGTH } from '../../shared/types.ts';
import { type ChatMessage, displayName, formatBytes, preview } from '../format.ts';
import { IconButton } from '../icon-button.tsx';
import { useDemoClient } from '../session.ts';
import { readStored, writeStored } from '../stored.ts';
import { TYPING_INTERVAL_MS } from './typing.tsx';

/** What Safari reports for the Enter that ends a composition, by which time `isComposing` is false. */
const IME_KEY_CODE = 229;

/** The message that the next Enter replies to, or edits. */
export interface Subject {
  mode: 'reply' | 'edit';
  message: ChatMessage;
}

interface Props {
  chatId: string;
  ordered: boolean;
  subject: Subject | undefined;
  onSubject(subject: Subject | undefined): void;
  onSend(): void;
}

export function Composer({ chatId, ordered, subject, onSubject, onSend }: Props) {
  const client = useDemoClient();
  const { account } = client;
  const chat = client.chat(chatId);
  const field = useRef<HTMLTextAreaElement>(null);
  const signalledAt = useRef(0);
  const [files, setFiles] = useState<{ id: string; file: File }[]>([]);
  const [problem, setProblem] = useState<string>();
  const edited = subject?.mode === 'edit' ? subject.message : undefined;
  const draftName = `draft:${chatId}`;

  // An edit borrows the field, and the draft comes back after it.
  useLayoutEffect(() => {
    if (field.current)
      field.current.value = edited?.body.text ?? readStored(sessionStorage, account, draftName) ?? '';
  }, [edited, account, draftName]);

  useLayoutEffect(() => {
    if (subject || matchMedia('(pointer: fine)').matches) field.current?.focus();
  }, [subject]);

  const attach = (chosen: FileList | null) => {
    const added = Array.from(chosen ?? [], (file) => ({ id: crypto.randomUUID(), file }));
    setFiles((earlier) => [...earlier, ...added]);
    field.current?.focus();
  };

  const send = (text: string) => {
    if (text.length > MAX_TEXT_LENGTH) {
      const [limit, length] = [MAX_TEXT_LENGTH, text.length].map((count) => count.toLocaleString());
      throw new Error(`A message can have ${limit} characters, and this one has ${length}.`);
    }
    if (edited) {
      if (text !== edited.body.text) chat.edit(edited.key, { text });
      return;
    }
    chat.send({ text }, { files: files.map(({ file }) => file), replyTo: subject?.message.key, ordered });
    writeStored(sessionStorage, account, draftName, '');
    signalledAt.current = 0;
    if (files.length > 0) setFiles([]);
    onSend();
  };

  const submit = () => {
    const input = field.current as HTMLTextAreaElement;
    const text = input.value.trim();
    if (!text && !(edited ? edited.files : files)?.length) return;
    try {
      send(text);
    } catch (error) {
      // Nothing was sent, so the text and the files stay.
      return setProblem((error as Error).message);
    }
    input.value = '';
    setProblem(undefined);
    onSubject(undefined);
  };

  const noteInput = (text: string) => {
    setProblem(undefined);
    if (edited) return;
    writeStored(sessionStorage, account, draftName, text);
    if (!text || Date.now() - signalledAt.current < TYPING_INTERVAL_MS) return;
    signalledAt.current = Date.now();
    client.signal({ type: 'chat.typing', chat: chatId });
  };

  const handleKey = (event: KeyboardEvent<HTMLTextAreaElement>) => {
    if (event.nativeEvent.isComposing || event.keyCode === IME_KEY_CODE) return;
    if (event.key === 'Enter' && !event.shiftKey) {
      event.preventDefault();
      submit();
    } else if (event.key === 'Escape') {
      onSubject(undefined);
    } else if (event.key === 'ArrowUp' && !subject && !event.currentTarget.value) {
      const message = chat.messages.findLast(({ from }) => from === account);
      event.preventDefault();
      if (message) onSubject({ mode: 'edit', message });
    }
  };

  return (
    <form
      className="composer"
      onSubmit={(event) => {
        event.preventDefault();
        submit();
        field.current?.focus();
      }}
      onDragOver={(event) => event.dataTransfer.types.includes('Files') && event.preventDefault()}
      onDrop={(event) => {
        if (event.dataTransfer.files.length === 0) return;
        event.preventDefault();
        attach(event.dataTransfer.files);
      }}
    >
      {subject && <SubjectBar subject={subject} onClose={() => onSubject(undefined)} />}
      {files.length > 0 && !edited && (
        <ul className="chosen" aria-label="Files to send">
          {files.map(({ id, file }) => (
            <li key={id}>
              <bdi className="line">{file.name}</bdi>
              <small>{formatBytes(file.size)}</small>
              <IconButton
                icon={X}
                label={`Remove ${file.name}`}
                onClick={() => setFiles(files.filter((other) => other.id !== id))}
              />
            </li>
          ))}
        </ul>
      )}
      {problem && (
        <p className="problem" role="alert">
          {problem}
        </p>
      )}
      <div className="entry">
        <span className="icon-button attach">
          <Paperclip />
          <input
            type="file"
            aria-label="Attach"
            title="Attach"
            multiple
            disabled={Boolean(edited)}
            onChange={({ target }) => {
              attach(target.files);
              target.value = '';
            }}
          />
        </span>
        <textarea
          ref={field}
          aria-label="Message"
          placeholder="Message"
          dir="auto"
          rows={1}
          enterKeyHint="send"
          onInput={(event) => noteInput(event.currentTarget.value)}
          onKeyDown={handleKey}
          onPaste={({ clipboardData }) =>
            clipboardData.types.includes('text/plain') || attach(clipboardData.files)
          }
        />
        <IconButton type="submit" className="send" icon={ArrowUp} label={edited ? 'Save' : 'Send'} />
      </div>
    </form>
  );
}

function SubjectBar({ subject: { mode, message }, onClose }: { subject: Subject; onClose(): void }) {
  return (
    <div className="subject">
      {mode === 'edit' ? <Pencil /> : <Reply />}
      <div className="grow">
        <strong>
          {mode === 'edit' ? 'Editing' : 'Replying to '}
          {mode === 'reply' && <bdi>{displayName(message.from)}</bdi>}
        </strong>
        <bdi className="line">{preview(message)}</bdi>
      </div>
      <IconButton icon={X} label={mode === 'edit' ? 'Stop editing' : 'Stop replying'} onClick={onClose} />
    </div>
  );
}
