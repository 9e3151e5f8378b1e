import { useVirtualizer } from '@tanstack/react-virtual';
import { type ReactNode, useMemo, useRef } from 'react';
import { explain, isSettled, PHASES } from '../explain.ts';
import { formatAge } from '../format.ts';
import type { Source } from '../hook/source.ts';
import { Badge, Empty, Icon, Problem } from './controls.tsx';
import { CopyTextButton, canRetry, DiscardButton, type EntryProps, RetryButton } from './entry-actions.tsx';
import { titleOf } from './entry-detail.tsx';
import { useRun, useSource } from './hooks.ts';

export interface EntryListProps {
  source: Source;
  /** How many of the entries that were sent last are listed after the waiting ones. Defaults to 3. */
  recent?: number;
  /** Shown in place of an empty list. */
  empty?: ReactNode;
}

/** The outbox in plain words, for a narrow place. It scrolls past `--tp-list-height`, 320px by default. */
export function EntryList({ source, recent = 3, empty }: EntryListProps): ReactNode {
  const { snapshot, error } = useSource(source);
  const [run, problem, dismiss] = useRun();
  const scroller = useRef<HTMLDivElement>(null);
  const entries = snapshot?.entries;
  const rows = useMemo(() => {
    const sent = entries?.filter((row) => row.state === 'sent').reverse() ?? [];
    return [...(entries?.filter((row) => !isSettled(row)) ?? []), ...sent.slice(0, recent)];
  }, [entries, recent]);
  const virtualizer = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => 88,
    overscan: 4,
  });

  return (
    <>
      <Problem text={error?.message} />
      <Problem text={problem} onDismiss={dismiss} />
      {snapshot && rows.length === 0 && (empty ?? <Empty title="Nothing is waiting to be sent" />)}
      <div className="tp-list" ref={scroller}>
        <ul aria-label="Outbox" style={{ height: virtualizer.getTotalSize() }}>
          {virtualizer.getVirtualItems().map(({ index, start }) => {
            const row = rows[index];
            return (
              <li
                key={index}
                ref={virtualizer.measureElement}
                data-index={index}
                aria-posinset={index + 1}
                aria-setsize={rows.length}
                style={{ top: start }}
              >
                {row && snapshot && (
                  <Card key={row.randomId} row={row} snapshot={snapshot} source={source} run={run} />
                )}
              </li>
            );
          })}
        </ul>
      </div>
    </>
  );
}

function Card(props: EntryProps): ReactNode {
  const { row, snapshot } = props;
  const { phase, reason } = explain(row, snapshot);
  const { plain, tone } = PHASES[phase];
  return (
    <>
      <div className="tp-card-head">
        <span className="tp-clip">
          {row.files && <Icon name="file" />}
          <bdi>{titleOf(row)}</bdi>
        </span>
        <Badge tone={tone}>{plain}</Badge>
        <span className="tp-muted">{formatAge(snapshot.now - row.shownAt)} ago</span>
      </div>
      {!isSettled(row) && (
        <>
          <p className="tp-muted">{reason}</p>
          <div className="tp-actions">
            {canRetry(row, snapshot) && <RetryButton {...props} />}
            <CopyTextButton {...props} />
            <DiscardButton {...props} />
          </div>
        </>
      )}
    </>
  );
}
