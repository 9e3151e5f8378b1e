import { type CSSProperties, type KeyboardEvent, type ReactNode, useMemo, useRef, useState } from 'react';
import { isSettled } from '../explain.ts';
import { GROUPS, type Group, matcher } from '../filter.ts';
import { formatBytes, formatCount } from '../format.ts';
import type { EntryRow } from '../hook/model.ts';
import type { Snapshot, Source } from '../hook/source.ts';
import { Button, ConfirmButton, Empty, Icon, IconButton } from './controls.tsx';
import { canRetry } from './entry-actions.tsx';
import { entryColumns, sizeOf } from './entry-columns.tsx';
import { EntryPane } from './entry-detail.tsx';
import type { Run } from './hooks.ts';
import { Splitter } from './splitter.tsx';
import { Table } from './table.tsx';

/** A longer menu is no help, and `lane:` finds the rest. */
const MAX_LANE_OPTIONS = 200;

export interface ViewProps {
  snapshot: Snapshot;
  source: Source;
  run: Run;
}

function classOf(row: EntryRow): string {
  return row.state === 'failed' ? 'tp-failed' : isSettled(row) ? 'tp-settled' : '';
}

function tally(rows: readonly EntryRow[]) {
  const open = rows.filter((row) => !isSettled(row));
  return {
    open,
    failed: open.filter((row) => row.state === 'failed'),
    unknown: open.filter((row) => row.state === 'unknown').length,
    bytes: open.reduce((sum, row) => sum + sizeOf(row), 0),
  };
}

export function OutboxView({ snapshot, source, run }: ViewProps): ReactNode {
  const root = useRef<HTMLDivElement>(null);
  const [query, setQuery] = useState('');
  const [group, setGroup] = useState<Group>('all');
  const [lane, setLane] = useState('');
  const [cleared, setCleared] = useState<ReadonlySet<string>>(new Set());
  const [selected, setSelected] = useState<string>();
  const [panePercent, setPanePercent] = useState(36);

  const entries = useMemo(
    () => snapshot.entries.filter((row) => !cleared.has(row.randomId)),
    [snapshot.entries, cleared],
  );
  const lanes = useMemo(
    () => [...new Set(entries.map((row) => row.lane))].slice(0, MAX_LANE_OPTIONS).sort(),
    [entries],
  );
  const rows = useMemo(() => {
    const matches = matcher(query);
    return entries.filter((row) => GROUPS[group].has(row) && (!lane || row.lane === lane) && matches(row));
  }, [entries, query, group, lane]);
  const { open, failed, unknown, bytes } = useMemo(() => tally(rows), [rows]);
  const row = useMemo(() => entries.find(({ randomId }) => randomId === selected), [entries, selected]);

  const paneWidth = { '--tp-pane': `${panePercent}%` } as CSSProperties;
  const find = (selector: string) => root.current?.querySelector<HTMLElement>(selector);
  const actOn = (t: 'retry' | 'discard', all: EntryRow[]) =>
    run(source.act({ t, randomIds: all.map(({ randomId }) => randomId) }));

  function select(randomId: string | undefined): void {
    setSelected(randomId);
    find('[role=grid]')?.focus();
  }

  function onGridKey(event: KeyboardEvent): void {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    const key = event.key === 'Backspace' ? 'Delete' : event.key;
    if (key === '/') {
      find('[type=search]')?.focus();
    } else if (key === 'r' && row) {
      if (canRetry(row, snapshot)) actOn('retry', [row]);
    } else if (key === 'Enter') {
      find('.tp-actions button:enabled')?.focus();
    } else if (key === 'c' || key === 'Delete') {
      // The button then asks, and Enter confirms.
      const button = find(`[data-shortcut=${key}]`);
      button?.focus();
      button?.click();
    } else {
      return;
    }
    event.preventDefault();
  }

  function onEscape(event: KeyboardEvent): void {
    if (event.key !== 'Escape' || !row) return;
    // DevTools would toggle its console drawer.
    event.stopPropagation();
    select(undefined);
  }

  return (
    <div className="tp-view" ref={root}>
      <div className="tp-bar tp-wrap">
        <IconButton
          icon="clear"
          label="Clear settled entries"
          onClick={() =>
            setCleared(new Set(snapshot.entries.filter(isSettled).map(({ randomId }) => randomId)))
          }
        />
        <label className="tp-search">
          <Icon name="filter" />
          <input
            type="search"
            aria-label="Filter"
            placeholder="Filter"
            title="Words, lane:name, is:failed, -word"
            spellCheck={false}
            value={query}
            onKeyDown={(event) => event.key === 'Escape' && query && event.stopPropagation()}
            onChange={(event) => setQuery(event.target.value)}
          />
        </label>
        <select aria-label="Lane" value={lane} onChange={(event) => setLane(event.target.value)}>
          <option value="">All lanes</option>
          {(lane && !lanes.includes(lane) ? [lane, ...lanes] : lanes).map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
        <div className="tp-chips">
          {(Object.keys(GROUPS) as Group[]).map((name) => (
            <Button
              key={name}
              className="tp-chip"
              aria-pressed={group === name}
              onClick={() => setGroup(name)}
            >
              {GROUPS[name].label}
            </Button>
          ))}
        </div>
      </div>
      {/* biome-ignore lint/a11y/noStaticElementInteractions: it only catches Escape from the grid and the pane. */}
      <div className="tp-split" style={paneWidth} onKeyDown={onEscape}>
        <Table
          label="Entries"
          rows={rows}
          columns={entryColumns(snapshot)}
          keyOf={({ randomId }) => randomId}
          classOf={classOf}
          selected={row?.randomId}
          onSelect={setSelected}
          onKeyDown={onGridKey}
          empty={
            entries.length > 0 ? (
              <Empty title="No entry matches the filter" />
            ) : (
              <Empty title="The outbox is empty">Send something, and it shows here.</Empty>
            )
          }
        />
        {row && <Splitter percent={panePercent} onChange={setPanePercent} />}
        {row && (
          <EntryPane
            key={row.randomId}
            row={row}
            snapshot={snapshot}
            source={source}
            run={run}
            onSelect={select}
          />
        )}
      </div>
      <footer className="tp-status">
        <span>
          {rows.length < entries.length && `${rows.length.toLocaleString('en')} of `}
          {formatCount(entries.length, 'entry', 'entries')}
        </span>
        <span>{(open.length - failed.length - unknown).toLocaleString('en')} waiting</span>
        {failed.length > 0 && <span className="tp-failed">{failed.length.toLocaleString('en')} failed</span>}
        {unknown > 0 && <span>{unknown.toLocaleString('en')} unknown</span>}
        <span>{formatBytes(bytes)} unsent</span>
        <div className="tp-spacer" />
        {failed.length > 1 && <Button onClick={() => actOn('retry', failed)}>Retry all failed</Button>}
        {open.length > 1 && (
          <ConfirmButton
            label="Discard all shown"
            confirm={`Really discard ${open.length.toLocaleString('en')}`}
            onConfirm={() => actOn('discard', open)}
          />
        )}
      </footer>
    </div>
  );
}
