import { ArrowUp, type LucideIcon, X } from 'lucide-react';
import { type ComponentProps, type KeyboardEvent, type ReactNode, type RefObject, useState } from 'react';
import { MAX_TEXT_LENGTH } from '../../shared/types.ts';
import { reasonOf } from '../format.ts';
import { IconButton } from '../icon-button.tsx';

/** What Safari reports for the Enter that ends a composition, by which time `isComposing` is false. */
const IME_KEY_CODE = 229;

interface Props extends Pick<ComponentProps<'form'>, 'children' | 'onDragOver' | 'onDrop' | 'onPaste'> {
  field: RefObject<HTMLTextAreaElement | null>;
  text: string;
  /** With files, it can be submitted without text. */
  hasFiles: boolean;
  submitLabel: string;
  /** A button before the field. */
  leading?: ReactNode;
  onText(text: string): void;
  /** Any key but the Enter that submits, and those of an input method. */
  onKey(event: KeyboardEvent): void;
  /** What it throws is shown, and the text stays. */
  onSubmit(text: string): void;
}

/** The field and the button that writing and editing share. Its children go above them. */
export function MessageForm(props: Props) {
  const { field, text, hasFiles, submitLabel, leading, children, onText, onKey, onSubmit, ...handlers } =
    props;
  const [problem, setProblem] = useState<string>();

  const submit = () => {
    const trimmed = text.trim();
    if (!trimmed && !hasFiles) return;
    try {
      checkLength(trimmed);
      onSubmit(trimmed);
      setProblem(undefined);
    } catch (error) {
      setProblem(reasonOf(error));
    }
  };

  const handleKey = (event: KeyboardEvent) => {
    if (event.nativeEvent.isComposing || event.keyCode === IME_KEY_CODE) return;
    if (event.key !== 'Enter' || event.shiftKey) return onKey(event);
    event.preventDefault();
    submit();
  };

  return (
    <form
      className="composer"
      onSubmit={(event) => {
        event.preventDefault();
        submit();
        field.current?.focus();
      }}
      {...handlers}
    >
      {children}
      {problem && (
        <p className="problem" role="alert">
          {problem}
        </p>
      )}
      <div className="entry">
        {leading}
        <textarea
          ref={field}
          aria-label="Message"
          placeholder="Message"
          dir="auto"
          rows={1}
          enterKeyHint="send"
          value={text}
          onChange={(event) => {
            setProblem(undefined);
            onText(event.target.value);
          }}
          onKeyDown={handleKey}
        />
        <IconButton type="submit" className="send" icon={ArrowUp} label={submitLabel} />
      </div>
    </form>
  );
}

function checkLength(text: string): void {
  if (text.length <= MAX_TEXT_LENGTH) return;
  const [limit, length] = [MAX_TEXT_LENGTH, text.length].map((count) => count.toLocaleString());
  throw new Error(`A message can have ${limit} characters, and this one has ${length}.`);
}

interface SubjectProps {
  icon: LucideIcon;
  title: ReactNode;
  line: string;
  closeLabel: string;
  onClose(): void;
}

/** The message that is being replied to, or edited. */
export function Subject({ icon: Icon, title, line, closeLabel, onClose }: SubjectProps) {
  return (
    <div className="subject">
      <Icon />
      <div className="grow">
        <strong className="line">{title}</strong>
        <bdi className="line">{line}</bdi>
      </div>
      <IconButton icon={X} label={closeLabel} onClick={onClose} />
    </div>
  );
}
