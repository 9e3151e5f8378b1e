import type { ReactNode } from 'react';
import { formatClock, formatDuration } from '../format.ts';
import type { EntryRow } from '../hook/model.ts';
import { endOf, type Stage, stagesOf } from '../stages.ts';

interface Span {
  from: number;
  to: number;
}

const STAGE_NAMES: Record<Stage['kind'], string> = {
  saving: 'Saving',
  uploading: 'Uploading',
  queued: 'Waiting',
  flying: 'In flight',
  failing: 'Unsuccessful attempt',
};

export function spanOf(rows: EntryRow[], now: number): Span {
  return {
    from: Math.min(...rows.map((row) => Math.min(row.shownAt, row.savedAt))),
    to: Math.max(...rows.map((row) => endOf(row, now))),
  };
}

export function Bars({ stages, span }: { stages: Stage[]; span: Span }): ReactNode {
  const percent = (ms: number) => `${(100 * ms) / Math.max(1, span.to - span.from)}%`;
  const legend = stages.map(({ kind, from, to }) => `${STAGE_NAMES[kind]}: ${formatDuration(to - from)}`);
  return (
    <span className="tp-bars" title={legend.join('\n')} aria-hidden="true">
      {stages.map(({ kind, from, to }, index) => (
        <i
          // biome-ignore lint/suspicious/noArrayIndexKey: a bar has no state, and no identity but its place.
          key={index}
          className={`tp-${kind}`}
          style={{ left: percent(from - span.from), width: percent(to - from) }}
        />
      ))}
    </span>
  );
}

/** One line for each milestone, with the time that it took to get there from the one before. */
export function Waterfall({ row, now }: { row: EntryRow; now: number }): ReactNode {
  const span = spanOf([row], now);
  const stages = stagesOf(row, now);
  const isConfirmed = row.state === 'sent';
  const uploadedAt = row.uploadedAt ?? (row.files?.every(({ done }) => done) ? row.savedAt : undefined);
  const milestones: [name: string, at: number | undefined][] = [['Saved', row.savedAt]];
  if (row.files) milestones.push(['Uploaded', uploadedAt]);
  milestones.push(['Sent', row.sentAt], ['Confirmed', isConfirmed ? row.settledAt : undefined]);

  return (
    <dl className="tp-waterfall">
      <div>
        <dt>Shown</dt>
        <dd className="tp-muted">at {formatClock(row.shownAt)}</dd>
      </div>
      {milestones.map(([name, at], index) => {
        const from = index === 0 ? span.from : milestones[index - 1]?.[1];
        const to = at ?? span.to;
        const within = stages
          .map((stage) => ({
            ...stage,
            from: Math.max(stage.from, from ?? Infinity),
            to: Math.min(stage.to, to),
          }))
          .filter((stage) => stage.from < stage.to);
        const soFar = row.state === 'queued' && from !== undefined ? `${formatDuration(to - from)}…` : '–';
        return (
          <div key={name} className={at === undefined ? 'tp-muted' : undefined}>
            <dt>{name}</dt>
            <dd>
              <Bars stages={within} span={span} />
            </dd>
            <dd className="tp-numeric">{at === undefined ? soFar : formatDuration(at - (from ?? at))}</dd>
          </div>
        );
      })}
    </dl>
  );
}
