import type { ReactNode } from 'react';
import type { Tone } from '../explain.ts';
import { formatBytes } from '../format.ts';
import type { ViewRow } from '../hook/model.ts';
import { Badge, Empty } from './controls.tsx';
import { type Column, Table } from './table.tsx';

function standing({ status, stale, loading }: ViewRow): [label: string, tone: Tone] {
  if (status === 'forbidden') return ['Forbidden', 'bad'];
  if (status === 'loading') return loading ? ['Loading', 'busy'] : ['Not fetched', 'idle'];
  if (stale) return [loading ? 'Stale, loading' : 'Stale', 'warn'];
  return loading ? ['Ready, loading', 'busy'] : ['Ready', 'good'];
}

const COLUMNS: Column<ViewRow>[] = [
  { title: 'View', width: 80, grow: 0.6, sortBy: (row) => row.view, cell: (row) => row.view },
  { title: 'Key', width: 90, grow: 1, sortBy: (row) => row.key, cell: (row) => row.key },
  {
    title: 'Status',
    width: 112,
    sortBy: (row) => standing(row)[0],
    cell(row) {
      const [label, tone] = standing(row);
      return <Badge tone={tone}>{label}</Badge>;
    },
  },
  {
    title: 'Entries',
    width: 60,
    dropOrder: 2,
    numeric: true,
    sortBy: (row) => row.entries,
    cell: (row) => row.entries,
  },
  {
    title: 'Size',
    width: 68,
    dropOrder: 3,
    numeric: true,
    sortBy: (row) => row.bytes ?? -1,
    cell: ({ bytes }) => (bytes === undefined ? '–' : formatBytes(bytes)),
  },
  {
    title: 'Tabs',
    width: 48,
    dropOrder: 4,
    numeric: true,
    sortBy: (row) => row.tabs,
    cell: (row) => row.tabs,
  },
  {
    title: 'Last error',
    width: 140,
    grow: 2,
    dropOrder: 1,
    cell: ({ error }) => error && `${error.code}: ${error.message}`,
  },
];

export function ViewTable({ views }: { views: readonly ViewRow[] }): ReactNode {
  return (
    <Table
      label="Views"
      rows={views}
      columns={COLUMNS}
      keyOf={({ view, key }) => JSON.stringify([view, key])}
      empty={<Empty title="No view is open">A chat or a view is listed while some tab has it open.</Empty>}
    />
  );
}
