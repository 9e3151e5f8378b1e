import { isSettled } from './explain.ts';
import type { EntryRow } from './hook/model.ts';

export interface Stage {
  kind: 'saving' | 'uploading' | 'queued' | 'flying' | 'failing';
  from: number;
  to: number;
}

/** A failed entry's clock stops with its last attempt. */
export function endOf(row: EntryRow, now: number): number {
  if (isSettled(row)) return row.settledAt ?? row.savedAt;
  return row.state === 'failed' ? (row.history.at(-1)?.endedAt ?? row.savedAt) : now;
}

/** An entry's life as consecutive spans, from being shown to being settled. */
export function stagesOf(row: EntryRow, now: number): Stage[] {
  const end = endOf(row, now);
  const stages: Stage[] = [];
  // The tab's clock and the owner's can differ slightly.
  let from = Math.min(row.shownAt, row.savedAt);
  const until = (kind: Stage['kind'], to: number) => {
    if (to > from || (to === from && kind !== 'queued')) stages.push({ kind, from, to });
    from = Math.max(from, to);
  };
  until('saving', row.savedAt);
  if (row.files) until('uploading', row.uploadedAt ?? (row.files.every(({ done }) => done) ? from : end));
  for (const { at, endedAt = end, outcome = 'sent' } of row.history) {
    until('queued', at);
    until(outcome === 'sent' ? 'flying' : 'failing', endedAt);
  }
  until('queued', end);
  return stages;
}
