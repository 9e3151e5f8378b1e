import type { SubmitEvent } from 'react';

interface Props {
  label: string;
  action: string;
  /** Absent until there is a client. */
  onEnter: ((text: string) => unknown) | undefined;
}

export function EntryForm({ label, action, onEnter }: Props) {
  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const text = String(new FormData(event.currentTarget).get('text')).trim();
    if (text) onEnter?.(text);
    event.currentTarget.reset();
  }

  return (
    <form onSubmit={submit}>
      <input
        name="text"
        aria-label={label}
        placeholder={label}
        maxLength={500}
        autoComplete="off"
        dir="auto"
      />
      <button type="submit" disabled={!onEnter}>
        {action}
      </button>
    </form>
  );
}
