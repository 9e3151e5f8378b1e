// biome-ignore-all lint/a11y/useSemanticElements: a virtual list can't be a <table>, whose layout needs every row.
// biome-ignore-all lint/a11y/useFocusableInteractive: the grid keeps the focus, and names its active row.
// biome-ignore-all lint/a11y/useKeyWithClickEvents: the grid handles the keys for its rows.
import { useVirtualizer } from '@tanstack/react-virtual';
import { type KeyboardEvent, type ReactNode, useId, useLayoutEffect, useMemo, useRef, useState } from 'react';
import { useWidth } from './hooks.ts';

const ROW_PX = 22;
const HEADER_PX = 25;

export interface Column<Row> {
  title: string;
  /** The least width in px. */
  width: number;
  /** Its share of the width that is left over. */
  grow?: number;
  /** Where there is no room for all, the highest goes first. One without it always stays. */
  dropOrder?: number;
  numeric?: boolean;
  /** `shown` are the rows on screen. */
  cell(row: Row, shown: Row[]): ReactNode;
  sortBy?(row: Row): string | number;
}

interface TableProps<Row> {
  label: string;
  rows: readonly Row[];
  columns: Column<Row>[];
  keyOf(row: Row): string;
  classOf?(row: Row): string;
  selected?: string;
  onSelect?(key: string): void;
  onKeyDown?(event: KeyboardEvent): void;
  /** Starts at the last row, as a log does. */
  startAtEnd?: boolean;
  empty: ReactNode;
}

interface Sort<Row> {
  title: string;
  by(row: Row): string | number;
  direction: 1 | -1;
}

function fitting<Row>(columns: Column<Row>[], width: number): Column<Row>[] {
  const droppable = columns
    .filter((column) => column.dropOrder)
    .sort((a, b) => (b.dropOrder ?? 0) - (a.dropOrder ?? 0));
  const kept = new Set(columns);
  let needed = columns.reduce((sum, column) => sum + column.width, 0);
  for (const column of droppable) {
    if (needed <= width) break;
    kept.delete(column);
    needed -= column.width;
  }
  return [...kept];
}

function sorted<Row>(rows: readonly Row[], sort: Sort<Row> | undefined): readonly Row[] {
  if (!sort) return rows;
  return rows
    .map((row) => ({ row, value: sort.by(row) }))
    .sort((a, b) => (a.value < b.value ? -sort.direction : a.value > b.value ? sort.direction : 0))
    .map(({ row }) => row);
}

/** A sortable grid that draws only the rows on screen, and follows new rows while it is scrolled to its end. */
export function Table<Row>(props: TableProps<Row>): ReactNode {
  const { label, keyOf, classOf, selected, onSelect, startAtEnd = false } = props;
  const id = useId();
  const scroller = useRef<HTMLDivElement>(null);
  const following = useRef(startAtEnd);
  const [sort, setSort] = useState<Sort<Row>>();
  const columns = fitting(props.columns, useWidth(scroller));
  const rows = useMemo(() => sorted(props.rows, sort), [props.rows, sort]);
  const virtualizer = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_PX,
    paddingStart: HEADER_PX,
    scrollPaddingStart: HEADER_PX,
    overscan: 8,
  });
  const items = virtualizer.getVirtualItems();
  const shown = items.map(({ index }) => rows[index] as Row);
  const selectedIndex = selected === undefined ? -1 : rows.findIndex((row) => keyOf(row) === selected);
  const template = columns
    .map(({ width, grow }) => (grow ? `minmax(${width}px, ${grow * width}fr)` : `${width}px`))
    .join(' ');

  // biome-ignore lint/correctness/useExhaustiveDependencies: only a new selection scrolls, not a row that moves.
  useLayoutEffect(() => {
    if (selectedIndex >= 0) virtualizer.scrollToIndex(selectedIndex);
  }, [selected]);

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element?.clientHeight || rows.length === 0) return;
    if (following.current && selected === undefined) element.scrollTop = element.scrollHeight;
    following.current ||= element.scrollHeight <= element.clientHeight;
  }, [rows, selected]);

  function onScroll(): void {
    const { scrollTop, scrollHeight, clientHeight } = scroller.current as HTMLElement;
    if (clientHeight > 0) following.current = scrollHeight - scrollTop - clientHeight < ROW_PX / 2;
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.target !== event.currentTarget) return;
    const page = Math.floor((event.currentTarget.clientHeight - HEADER_PX) / ROW_PX);
    const steps: Record<string, number> = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: Infinity,
      Home: -Infinity,
    };
    const step = steps[event.key];
    if (!step || !onSelect) {
      props.onKeyDown?.(event);
      return;
    }
    event.preventDefault();
    const row = rows[Math.max(0, Math.min(rows.length - 1, selectedIndex + step))];
    if (row) onSelect(keyOf(row));
  }

  /** Ascending, descending, then the natural order again. */
  function cycleSort({ title, sortBy: by }: Column<Row>): void {
    if (sort?.title !== title) setSort(by && { title, by, direction: 1 });
    else setSort(sort.direction === 1 ? { ...sort, direction: -1 } : undefined);
  }

  return (
    <div className="tp-table">
      <div
        ref={scroller}
        className="tp-grid"
        role="grid"
        tabIndex={0}
        aria-label={label}
        aria-rowcount={rows.length + 1}
        aria-activedescendant={
          items.some(({ index }) => index === selectedIndex) ? `${id}-${selectedIndex}` : undefined
        }
        onKeyDown={onKeyDown}
        onScroll={onScroll}
      >
        <div style={{ height: virtualizer.getTotalSize() }}>
          <div
            className="tp-head"
            role="row"
            aria-rowindex={1}
            style={{ gridTemplateColumns: template, height: HEADER_PX }}
          >
            {columns.map((column) => (
              <div
                key={column.title}
                role="columnheader"
                className={column.numeric ? 'tp-numeric' : undefined}
                aria-sort={
                  sort?.title === column.title
                    ? sort.direction === 1
                      ? 'ascending'
                      : 'descending'
                    : undefined
                }
              >
                {column.sortBy ? (
                  <button type="button" onClick={() => cycleSort(column)}>
                    {column.title}
                  </button>
                ) : (
                  column.title
                )}
              </div>
            ))}
          </div>
          {items.map(({ index, start }) => {
            const row = rows[index] as Row;
            return (
              <div
                // By place, so that filtering rewrites the rows on screen and doesn't rebuild them.
                key={index}
                id={`${id}-${index}`}
                className={`tp-row ${index % 2 ? 'tp-odd' : ''} ${classOf?.(row) ?? ''}`}
                role="row"
                aria-rowindex={index + 2}
                aria-selected={onSelect && index === selectedIndex}
                style={{ gridTemplateColumns: template, top: start, height: ROW_PX }}
                onClick={() => onSelect?.(keyOf(row))}
              >
                {columns.map((column) => {
                  const content = column.cell(row, shown);
                  return (
                    <div
                      key={column.title}
                      role="gridcell"
                      className={column.numeric ? 'tp-numeric' : undefined}
                      title={typeof content === 'string' ? content : undefined}
                    >
                      {content}
                    </div>
                  );
                })}
              </div>
            );
          })}
        </div>
      </div>
      {rows.length === 0 && props.empty}
    </div>
  );
}
