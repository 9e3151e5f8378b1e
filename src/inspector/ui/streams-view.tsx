import { type ReactNode, useMemo, useState } from 'react';
import { describeEvent } from '../describe-event.ts';
import type { Tone } from '../explain.ts';
import { formatClock, formatCountdown, formatDuration, formatSpan } from '../format.ts';
import type { Hold, StreamRow, TraceEvent } from '../hook/model.ts';
import type { Snapshot, Source } from '../hook/source.ts';
import { Badge, Button, Empty } from './controls.tsx';
import { useSource } from './hooks.ts';
import type { ViewProps } from './outbox-view.tsx';
import { type Column, Table } from './table.tsx';

function standing(row: StreamRow, holds: Hold[]): [label: string, tone: Tone] {
  const { pts = -1, serverPts, gap, fetching, failures } = row;
  if (holds.some(({ stream }) => stream === row.stream)) return ['Held up', 'bad'];
  if (failures > 0) return ['Stalled', 'bad'];
  if (fetching) return ['Fetching', 'busy'];
  if (gap) return ['Gap', 'warn'];
  return pts < serverPts ? ['Behind', 'warn'] : ['In sync', 'good'];
}

function streamColumns(now: number, holds: Hold[]): Column<StreamRow>[] {
  return [
    { title: 'Stream', width: 90, grow: 1, sortBy: (row) => row.stream, cell: (row) => row.stream },
    {
      title: 'State',
      width: 76,
      dropOrder: 1,
      sortBy: (row) => standing(row, holds)[0],
      cell(row) {
        const [label, tone] = standing(row, holds);
        return <Badge tone={tone}>{label}</Badge>;
      },
    },
    {
      title: 'Local pts',
      width: 68,
      numeric: true,
      sortBy: (row) => row.pts ?? -1,
      cell: (row) => row.pts ?? '–',
    },
    {
      title: 'Server pts',
      width: 72,
      numeric: true,
      sortBy: (row) => row.serverPts,
      cell: (row) => row.serverPts,
    },
    {
      title: 'Held',
      width: 52,
      dropOrder: 3,
      numeric: true,
      sortBy: (row) => row.held,
      cell: (row) => row.held,
    },
    {
      title: 'Open gap',
      width: 90,
      grow: 0.5,
      dropOrder: 2,
      cell: ({ gap }) => gap && `pts ${formatSpan(gap)}`,
    },
    {
      title: 'Next difference',
      width: 110,
      grow: 1,
      dropOrder: 4,
      cell: ({ fetchAt, reason }) => fetchAt && `in ${formatCountdown(fetchAt - now)} (${reason})`,
    },
  ];
}

const EVENT_COLUMNS: Column<TraceEvent>[] = [
  { title: 'Time', width: 92, dropOrder: 3, cell: (event) => formatClock(event.at) },
  {
    title: 'Event',
    width: 132,
    cell(event) {
      const { title, tone } = describeEvent(event);
      return <Badge tone={tone}>{title}</Badge>;
    },
  },
  {
    title: 'Stream or lane',
    width: 110,
    grow: 1,
    dropOrder: 2,
    cell: (event) => describeEvent(event).subject,
  },
  { title: 'Reason', width: 140, grow: 1, dropOrder: 1, cell: (event) => describeEvent(event).reason },
  { title: 'Result', width: 190, grow: 1, cell: (event) => describeEvent(event).result },
  {
    title: 'Took',
    width: 60,
    dropOrder: 4,
    numeric: true,
    cell: ({ at, endedAt }) => endedAt && formatDuration(endedAt - at),
  },
];

function StreamTable(props: {
  snapshot?: Snapshot;
  selected?: string;
  onSelect?(stream: string): void;
}): ReactNode {
  const { snapshot, ...selection } = props;
  return (
    <Table
      label="Streams"
      rows={snapshot?.streams ?? []}
      columns={streamColumns(snapshot?.now ?? 0, snapshot?.holds ?? [])}
      keyOf={({ stream }) => stream}
      empty={<Empty title="No streams">This transport has brought no updates.</Empty>}
      {...selection}
    />
  );
}

function EventTable({ events }: { events: readonly TraceEvent[] }): ReactNode {
  return (
    <Table
      label="Events"
      rows={events}
      columns={EVENT_COLUMNS}
      keyOf={({ id }) => String(id)}
      startAtEnd
      empty={<Empty title="No gaps or differences yet" />}
    />
  );
}

/** Each stream's pts. It fills its parent, which needs a height. */
export function StreamList({ source }: { source: Source }): ReactNode {
  return <StreamTable snapshot={useSource(source).snapshot} />;
}

/** Gaps, differences, deduplicated retries and connections. It fills its parent, which needs a height. */
export function EventList({ source }: { source: Source }): ReactNode {
  return <EventTable events={useSource(source).snapshot?.events ?? []} />;
}

export function StreamsView({ snapshot, source, run }: ViewProps): ReactNode {
  const [stream, setStream] = useState<string>();
  const events = useMemo(
    () =>
      snapshot.events.filter(
        (event) => stream === undefined || ('stream' in event && event.stream === stream),
      ),
    [snapshot.events, stream],
  );
  return (
    <div className="tp-view">
      <div className="tp-bar">
        <Button
          disabled={snapshot.streams.length === 0}
          onClick={() => run(source.act({ t: 'fetch', stream }))}
        >
          Fetch difference now
        </Button>
        <span className="tp-muted tp-clip">
          {stream === undefined ? 'for every stream' : `for ${stream}`}
        </span>
        {stream !== undefined && (
          <button type="button" className="tp-link" onClick={() => setStream(undefined)}>
            Show all
          </button>
        )}
      </div>
      <div className="tp-stack">
        <StreamTable snapshot={snapshot} selected={stream} onSelect={setStream} />
        <EventTable events={events} />
      </div>
    </div>
  );
}
