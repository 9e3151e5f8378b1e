import { type KeyboardEvent, type ReactNode, useMemo, useState } from 'react';
import { isSettled, needsUser } from '../explain.ts';
import type { Source } from '../hook/source.ts';
import { ConnectionBadge, ConnectionView } from './connection-view.tsx';
import { Badge, Empty, Problem } from './controls.tsx';
import { ExportMenu } from './export-menu.tsx';
import { FaultBar, isSimulating } from './fault-controls.tsx';
import { useRun, useSource } from './hooks.ts';
import { OutboxView } from './outbox-view.tsx';
import { StreamsView } from './streams-view.tsx';
import { type Scheme, Theme } from './theme.tsx';
import { ViewTable } from './view-table.tsx';

const TABS = ['Outbox', 'Views', 'Streams', 'Connection'] as const;

export interface InspectorProps {
  source: Source;
  scheme?: Scheme;
  /** Shown in the top bar, such as a choice of sources. */
  toolbar?: ReactNode;
}

/** The whole inspector. It fills its parent, which needs a height, and adapts to its width. */
export function Inspector({ source, scheme, toolbar }: InspectorProps): ReactNode {
  const { snapshot, error, faults } = useSource(source);
  const [run, problem, dismiss] = useRun();
  const [tab, setTab] = useState<(typeof TABS)[number]>('Outbox');
  const entries = snapshot?.entries;
  const open = useMemo(() => entries?.filter((row) => !isSettled(row)) ?? [], [entries]);
  const stuck = useMemo(() => open.some(needsUser), [open]);
  const props = snapshot && { snapshot, source, run };

  function onTabKey(event: KeyboardEvent<HTMLElement>): void {
    const step = { ArrowRight: 1, ArrowLeft: TABS.length - 1 }[event.key];
    if (!step) return;
    const index = (TABS.indexOf(tab) + step) % TABS.length;
    setTab(TABS[index] ?? tab);
    (event.currentTarget.children[index] as HTMLElement).focus();
  }

  return (
    <Theme scheme={scheme} className="tp-inspector">
      <div className="tp-bar tp-top">
        <div role="tablist" aria-label="Inspector" onKeyDown={onTabKey}>
          {TABS.map((name) => (
            <button
              key={name}
              type="button"
              role="tab"
              aria-selected={name === tab}
              tabIndex={name === tab ? 0 : -1}
              onClick={() => setTab(name)}
            >
              {name}
              {name === 'Outbox' && open.length > 0 && (
                <span className={`tp-count ${stuck ? 'tp-bad' : ''}`}>
                  {open.length.toLocaleString('en')}
                </span>
              )}
            </button>
          ))}
        </div>
        <div className="tp-spacer" />
        {toolbar}
        <span className="tp-standing">
          {isSimulating(faults) && <Badge tone="warn">{faults.paused ? 'Paused' : 'Simulating'}</Badge>}
          {snapshot && !error && <ConnectionBadge {...snapshot.connection} />}
        </span>
        {snapshot && <ExportMenu source={source} run={run} />}
      </div>
      {snapshot && <FaultBar source={source} faults={faults} run={run} />}
      <Problem text={problem} onDismiss={dismiss} />
      {snapshot && <Problem text={error && `This view is out of date. ${error.message}`} />}
      <div className="tp-view" role="tabpanel" aria-label={tab}>
        {!props && (
          <Empty title={error ? "The outbox can't be inspected" : 'Connecting to the worker…'}>
            {error?.message}
          </Empty>
        )}
        {/* Kept while hidden, with its filter and selection, and laid out, or its list would lose its place. */}
        {props && (
          <div className={tab === 'Outbox' ? 'tp-view' : 'tp-view tp-behind'}>
            <OutboxView {...props} />
          </div>
        )}
        {snapshot && tab === 'Views' && <ViewTable views={snapshot.views} />}
        {props && tab === 'Streams' && <StreamsView {...props} />}
        {props && tab === 'Connection' && <ConnectionView {...props} />}
      </div>
    </Theme>
  );
}
