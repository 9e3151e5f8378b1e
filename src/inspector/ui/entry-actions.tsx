import type { ReactNode } from 'react';
import { isSettled, needsUser, phaseOf } from '../explain.ts';
import type { EntryRow } from '../hook/model.ts';
import type { Snapshot, Source } from '../hook/source.ts';
import { Button, ConfirmButton, CopyButton } from './controls.tsx';
import { copyText } from './copy.ts';
import type { Run } from './hooks.ts';

export interface EntryProps {
  row: EntryRow;
  snapshot: Snapshot;
  source: Source;
  run: Run;
}

/** A retry ends a backoff, though not a wait that the server asked for. */
export function canRetry(row: EntryRow, { now, connection }: Snapshot): boolean {
  if (needsUser(row)) return true;
  if (row.state !== 'queued' || row.flying || (row.notBefore ?? 0) > now) return false;
  return phaseOf(row) === 'retrying' || connection.state !== 'online';
}

export function RetryButton({ row, snapshot, source, run }: EntryProps): ReactNode {
  const retry = () => run(source.act({ t: 'retry', randomIds: [row.randomId] }));
  if (row.state === 'unknown') {
    return (
      <Button onClick={retry} title="It may arrive twice">
        Send again
      </Button>
    );
  }
  return (
    <Button
      onClick={retry}
      className={row.state === 'failed' ? 'tp-primary' : ''}
      title={(row.notBefore ?? 0) > snapshot.now ? 'A wait that was asked for is never cut short' : undefined}
      disabled={!canRetry(row, snapshot)}
    >
      Retry
    </Button>
  );
}

export function CancelButton({ row, source, run }: EntryProps): ReactNode {
  return (
    <ConfirmButton
      label="Cancel"
      confirm="Really cancel"
      title="Withdraw it, at the server if need be"
      data-shortcut="c"
      disabled={row.state !== 'queued' || row.cancelling}
      onConfirm={() => run(source.act({ t: 'cancel', randomIds: [row.randomId] }))}
    />
  );
}

export function DiscardButton({ row, source, run }: EntryProps): ReactNode {
  return (
    <ConfirmButton
      label="Discard"
      confirm="Really discard"
      title="Forget it without asking the server"
      data-shortcut="Delete"
      disabled={isSettled(row)}
      onConfirm={() => run(source.act({ t: 'discard', randomIds: [row.randomId] }))}
    />
  );
}

/** Copies what the user wrote, or the payload if no text is known in it. */
export function CopyTextButton({ row, source, run }: EntryProps): ReactNode {
  async function copy(): Promise<void> {
    const [detail] = await source.details([row.randomId]);
    if (!detail) throw new Error('The worker no longer has this entry.');
    const { text, payload } = detail;
    copyText(text ?? JSON.stringify(payload, null, 2));
  }
  return <CopyButton label="Copy text" copy={copy} run={run} />;
}
