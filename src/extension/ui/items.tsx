import { type ReactNode, useRef, useState } from 'react';
import { browser } from 'wxt/browser';
import { Badge, CopyButton } from '../../inspector/ui/controls.tsx';
import { copyText } from '../../inspector/ui/copy.ts';
import type { Command, Item, ItemState } from '../popup-link.ts';
import { useTask } from './hooks.ts';
import { host } from './host-port.ts';
import { Button, ConfirmButton, Problem } from './parts.tsx';

/** A longer text is folded until it is asked for. */
const FOLD = { characters: 600, lines: 10 };

const STATES: Record<
  ItemState,
  [tone: 'idle' | 'busy' | 'good' | 'warn' | 'bad', label: string, note?: string]
> = {
  sending: ['busy', 'Sending'],
  waiting: ['busy', 'Waiting'],
  failed: ['bad', 'Not sent'],
  unknown: ['warn', 'May have been sent'],
  doubt: ['warn', 'May not have arrived'],
  refused: ['bad', 'Refused by the site'],
  delivered: ['good', 'Delivered'],
  discarded: ['idle', 'Discarded'],
  kept: ['idle', 'Text kept'],
  watched: ['idle', 'Text kept'],
  steps: ['idle', 'Text kept'],
  escaped: ['idle', 'Text kept', 'No rule caught this one, so tabpost can’t say whether it arrived.'],
};

const timeFormat = new Intl.DateTimeFormat(undefined, {
  weekday: 'short',
  hour: 'numeric',
  minute: '2-digit',
});

export function ItemList({
  origin,
  label,
  items,
}: {
  origin: string;
  label: string;
  items: Item[];
}): ReactNode {
  const list = useRef<HTMLUListElement>(null);
  // The button that had the focus goes with its item, and so may the list.
  const keepFocus = () =>
    (items.length > 1 ? list.current : list.current?.closest('main'))?.focus({ preventScroll: true });
  return (
    <ul className="items" aria-label={label} ref={list} tabIndex={-1}>
      {items.map((item) => (
        <ItemCard key={item.id} origin={origin} item={item} onLeave={keepFocus} />
      ))}
    </ul>
  );
}

function ItemCard({ origin, item, onLeave }: { origin: string; item: Item; onLeave(): void }): ReactNode {
  const { id, text, details, at, state } = item;
  const [tone, label, usualNote] = STATES[state];
  const [run, problem] = useTask();
  const [isOpen, setOpen] = useState(false);
  const isLong = text.length > FOLD.characters || text.split('\n', FOLD.lines + 1).length > FOLD.lines;
  const isEntry = ['sending', 'waiting', 'failed', 'unknown'].includes(state);
  const note = item.note ?? usualNote;
  const leave = (command: Command) => {
    onLeave();
    run(() => host.run(origin, command));
  };
  const putBack = async () => {
    const [tab] = await browser.tabs.query({ active: true, currentWindow: true });
    await host.run(origin, { t: 'put', id, tabId: tab?.id });
    // As a popup it would cover the field.
    if (!location.search) close();
  };

  return (
    <li className="item">
      <div className="row">
        <Badge tone={tone}>{label}</Badge>
        <time className="tp-muted">{timeFormat.format(at)}</time>
      </div>
      <p className={`words ${isLong && !isOpen ? 'folded' : ''}`}>
        {text ? <bdi>{text}</bdi> : <span className="tp-muted">A message without text</span>}
      </p>
      {isLong && (
        <button type="button" className="link" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          {isOpen ? 'Show less' : 'Show all'}
        </button>
      )}
      {details.length > 0 && (
        <p className="words tp-muted">
          {details.map((each) => [each.label, each.text].filter(Boolean).join(': ')).join(' · ')}
        </p>
      )}
      {note && <p className="tp-muted">{note}</p>}
      <div className="row actions">
        {state === 'failed' && (
          <Button primary onClick={() => leave({ t: 'retry', id })}>
            Retry
          </Button>
        )}
        {state === 'unknown' && <Button onClick={() => leave({ t: 'arrived', id })}>It arrived</Button>}
        {state === 'unknown' && <Button onClick={() => leave({ t: 'retry', id })}>Send again</Button>}
        {text && (
          <CopyButton label="Copy text" copy={async () => copyText(text)} run={(task) => run(() => task)} />
        )}
        {text && state !== 'sending' && state !== 'waiting' && (
          <Button onClick={() => run(putBack)}>Put back</Button>
        )}
        {isEntry ? (
          <ConfirmButton
            label="Discard"
            confirm="Really discard"
            onConfirm={() => leave({ t: 'discard', id })}
          />
        ) : (
          <ConfirmButton label="Erase" confirm="Really erase" onConfirm={() => leave({ t: 'erase', id })} />
        )}
      </div>
      <Problem text={problem} />
    </li>
  );
}
