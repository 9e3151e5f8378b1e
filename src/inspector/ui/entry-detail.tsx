import { type ReactNode, useEffect, useState } from 'react';
import { explain, isSettled, PHASES, type Tone } from '../explain.ts';
import { formatBytes, formatClock, formatCount, formatDuration, shortId } from '../format.ts';
import type { AttemptRecord, EntryDetail, EntryRow, FileRow } from '../hook/model.ts';
import type { Snapshot, Source } from '../hook/source.ts';
import { Badge, Facts, IconButton, Section } from './controls.tsx';
import {
  CancelButton,
  CopyTextButton,
  DiscardButton,
  type EntryProps,
  RetryButton,
} from './entry-actions.tsx';
import type { Run } from './hooks.ts';
import { JsonTree } from './json-tree.tsx';
import { Waterfall } from './waterfall.tsx';

const OUTCOMES: Record<NonNullable<AttemptRecord['outcome']> | 'open', [label: string, tone: Tone]> = {
  open: ['In flight', 'busy'],
  sent: ['Confirmed', 'good'],
  retry: ['Temporary failure', 'warn'],
  lost: ['Connection lost', 'warn'],
  unknown: ['In doubt', 'warn'],
  rejected: ['Rejected', 'bad'],
  cancelled: ['Withdrawn', 'idle'],
};

export function titleOf({ text, files, name }: EntryRow): string {
  return text?.trim() || files?.[0]?.name || name;
}

export function tabOf({ tab, restored }: EntryRow, { viewerTab, tabs }: Snapshot): string {
  if (tab === viewerTab) return 'this tab';
  return restored || !tabs.includes(tab) ? 'closed' : shortId(tab);
}

/** Asked for again whenever the row changes, since an edit or a result may have come with that. */
function useDetail(source: Source, row: EntryRow): EntryDetail | undefined {
  const [detail, setDetail] = useState<EntryDetail>();
  useEffect(() => {
    let wanted = true;
    source.details([row.randomId]).then(
      ([loaded]) => wanted && setDetail(loaded),
      // The source shows why the worker doesn't answer, and the next owner brings a new row.
      () => undefined,
    );
    return () => {
      wanted = false;
    };
  }, [source, row]);
  return detail;
}

export function EntryPane(props: EntryProps & { onSelect(randomId: string | undefined): void }): ReactNode {
  const { row, snapshot, source, onSelect } = props;
  const { phase, reason, behind } = explain(row, snapshot);
  const { label, tone } = PHASES[phase];
  const detail = useDetail(source, row);
  // Acting removes or disables the button, so the focus goes back to the entry's row.
  const run: Run = (task) => {
    onSelect(row.randomId);
    props.run(task);
  };
  const earlier = row.attempts - row.history.length;
  return (
    <aside className="tp-pane" aria-label="Entry">
      <header className="tp-bar">
        <IconButton icon="close" label="Close" onClick={() => onSelect(undefined)} />
        <h2>
          <bdi>{titleOf(row)}</bdi>
        </h2>
      </header>
      <div className="tp-scroll">
        <div className={`tp-verdict tp-${tone}`}>
          <Badge tone={tone}>{label}</Badge>
          <p>
            {reason}{' '}
            {behind && (
              <button type="button" className="tp-link" onClick={() => onSelect(behind)}>
                Show that one
              </button>
            )}
          </p>
          <div className="tp-actions">
            {!isSettled(row) && (
              <>
                <RetryButton {...props} run={run} />
                <CancelButton {...props} run={run} />
                <DiscardButton {...props} run={run} />
              </>
            )}
            <CopyTextButton {...props} />
          </div>
        </div>
        <Section title="Timing">
          <Waterfall row={row} now={snapshot.now} />
        </Section>
        {row.files && (
          <Section title="Files">
            {row.files.map((file, index) => (
              // biome-ignore lint/suspicious/noArrayIndexKey: an entry's files keep their places.
              <FileLine key={index} file={file} />
            ))}
          </Section>
        )}
        <Section title="Attempts">
          {row.attempts === 0 && <p className="tp-muted">None yet.</p>}
          {earlier > 0 && <p className="tp-muted">{formatCount(earlier, 'earlier attempt')}, not traced.</p>}
          <ol className="tp-attempts">
            {row.history.map((attempt) => (
              <AttemptLine key={attempt.n} attempt={attempt} now={snapshot.now} />
            ))}
          </ol>
        </Section>
        <Section title="Payload">{detail && <JsonTree value={detail.payload} />}</Section>
        {detail?.result !== undefined && (
          <Section title="Result">
            <JsonTree value={detail.result} />
          </Section>
        )}
        <Section title="General">
          <Facts
            facts={{
              randomId: <code>{row.randomId}</code>,
              Operation: row.name,
              Lane: row.lane,
              'Sending tab': tabOf(row, snapshot),
              'Payload size': formatBytes(row.size),
              'Error code': row.error && <code>{row.error.code}</code>,
            }}
          />
        </Section>
      </div>
    </aside>
  );
}

function FileLine({ file: { name, size, loaded, done } }: { file: FileRow }): ReactNode {
  return (
    <div className="tp-file">
      <bdi>{name}</bdi>
      <progress aria-label={name} max={size || 1} value={done ? size || 1 : loaded} />
      <span className="tp-muted">
        {done ? formatBytes(size) : `${formatBytes(loaded)} of ${formatBytes(size)}`}
      </span>
    </div>
  );
}

function AttemptLine({ attempt, now }: { attempt: AttemptRecord; now: number }): ReactNode {
  const { n, at, endedAt = now, outcome = 'open', error, waitMs } = attempt;
  const [label, tone] = OUTCOMES[outcome];
  return (
    <li>
      <span className="tp-muted">{n}</span>
      <Badge tone={tone}>{label}</Badge>
      <span className="tp-muted">{formatClock(at)}</span>
      <span className="tp-numeric">{formatDuration(endedAt - at)}</span>
      {error && (
        <p>
          <code className="tp-code">{error.code}</code> {error.message}
          {waitMs ? ` Asked to wait ${formatDuration(waitMs)}.` : ''}
        </p>
      )}
    </li>
  );
}
