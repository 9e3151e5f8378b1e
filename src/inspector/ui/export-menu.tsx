import { type KeyboardEvent, type ReactNode, useId, useRef, useState } from 'react';
import type { Source } from '../hook/source.ts';
import { exportReport } from '../report.ts';
import { Button, Checkbox, CopyButton, IconButton } from './controls.tsx';
import { copyText } from './copy.ts';
import type { Run } from './hooks.ts';

export function ExportMenu({ source, run }: { source: Source; run: Run }): ReactNode {
  const id = useId();
  const menu = useRef<HTMLDivElement>(null);
  const [includeText, setIncludeText] = useState(false);
  const json = async () => JSON.stringify(await exportReport(source, { includeText }), null, 2);

  async function download(): Promise<void> {
    const link = document.createElement('a');
    link.href = URL.createObjectURL(new Blob([await json()], { type: 'application/json' }));
    link.download = `tabpost-${new Date().toISOString().slice(0, 19).replaceAll(':', '-')}.json`;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    menu.current?.hidePopover();
  }

  /** The key closes the menu. DevTools would also toggle its console drawer. */
  function keepEscape(event: KeyboardEvent): void {
    if (event.key === 'Escape' && menu.current?.matches(':popover-open')) event.stopPropagation();
  }

  function place(button: HTMLElement): void {
    const { bottom, right } = button.getBoundingClientRect();
    menu.current?.style.setProperty('inset', `${bottom + 2}px ${innerWidth - right}px auto auto`);
    // Each export starts without text, whatever the last one had.
    setIncludeText(false);
  }

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only catches Escape from the button and the menu.
    <div onKeyDown={keepEscape}>
      <IconButton
        icon="download"
        label="Export"
        popoverTarget={id}
        onClick={(event) => place(event.currentTarget)}
      />
      <div id={id} ref={menu} popover="auto" className="tp-menu" role="dialog" aria-label="Export a snapshot">
        <strong>Export a snapshot</strong>
        <p className="tp-muted">JSON for a bug report. It never has the token that you signed in with.</p>
        <Checkbox label="Include text and payloads" checked={includeText} onChange={setIncludeText} />
        <p className="tp-muted">
          {includeText
            ? 'What looks like a credential is hidden, but text can hold other secrets. Read it before you share it.'
            : 'Text, payloads and file names are left out.'}
        </p>
        <div className="tp-actions">
          <Button className="tp-primary" onClick={() => run(download())}>
            Download
          </Button>
          <CopyButton label="Copy" copy={async () => copyText(await json())} run={run} />
        </div>
      </div>
    </div>
  );
}
