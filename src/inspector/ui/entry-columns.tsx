import { explain, isSettled, PHASES, phaseOf, uploadPercent } from '../explain.ts';
import { formatAge, formatBytes, formatCountdown } from '../format.ts';
import type { EntryRow } from '../hook/model.ts';
import type { Snapshot } from '../hook/source.ts';
import { stagesOf } from '../stages.ts';
import { Badge, Icon } from './controls.tsx';
import { tabOf, titleOf } from './entry-detail.tsx';
import type { Column } from './table.tsx';
import { Bars, spanOf } from './waterfall.tsx';

export function sizeOf({ size, files = [] }: EntryRow): number {
  return files.reduce((sum, file) => sum + file.size, size);
}

export function entryColumns(snapshot: Snapshot): Column<EntryRow>[] {
  const { now } = snapshot;
  return [
    {
      title: 'Entry',
      width: 130,
      grow: 1.4,
      sortBy: titleOf,
      cell: (row) => (
        <span title={row.name}>
          {row.files && <Icon name="file" />}
          <bdi>{titleOf(row)}</bdi>
        </span>
      ),
    },
    { title: 'Lane', width: 70, grow: 1, dropOrder: 2, sortBy: (row) => row.lane, cell: (row) => row.lane },
    {
      title: 'State',
      width: 88,
      sortBy: (row) => PHASES[phaseOf(row)].label,
      cell(row) {
        const { label, tone } = PHASES[phaseOf(row)];
        return <Badge tone={tone}>{label}</Badge>;
      },
    },
    { title: 'Why', width: 170, grow: 1.6, dropOrder: 1, cell: (row) => explain(row, snapshot).reason },
    {
      title: 'Age',
      width: 52,
      dropOrder: 3,
      numeric: true,
      sortBy: (row) => -row.shownAt,
      cell: (row) => formatAge(now - row.shownAt),
    },
    {
      title: 'Attempts',
      width: 68,
      dropOrder: 4,
      numeric: true,
      sortBy: (row) => row.attempts,
      cell: (row) => row.attempts,
    },
    {
      title: 'Next retry',
      width: 70,
      dropOrder: 6,
      numeric: true,
      cell(row) {
        const { retryAt } = explain(row, snapshot);
        return retryAt && `in ${formatCountdown(retryAt - now)}`;
      },
    },
    {
      title: 'Size',
      width: 62,
      dropOrder: 8,
      numeric: true,
      sortBy: sizeOf,
      cell: (row) => formatBytes(sizeOf(row)),
    },
    {
      title: 'Upload',
      width: 56,
      dropOrder: 7,
      numeric: true,
      cell: (row) => row.files && (!isSettled(row) || row.state === 'sent') && `${uploadPercent(row)}%`,
    },
    { title: 'Tab', width: 58, dropOrder: 9, sortBy: (row) => row.tab, cell: (row) => tabOf(row, snapshot) },
    { title: 'randomId', width: 122, dropOrder: 10, cell: (row) => <code>{row.randomId}</code> },
    {
      title: 'Waterfall',
      width: 90,
      grow: 1.4,
      dropOrder: 5,
      cell: (row, shown) => <Bars stages={stagesOf(row, now)} span={spanOf(shown, now)} />,
    },
  ];
}
