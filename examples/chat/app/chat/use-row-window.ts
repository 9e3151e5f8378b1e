import { useEffect, useLayoutEffect, useReducer, useRef } from 'react';

/** A chat up to this long is wholly in the DOM, for find-in-page and screen readers. */
const MAX_ROWS = 600;
const FIRST_ROWS = 60;
/** What one frame mounts, which keeps every task short however many rows arrive at once. */
const ROWS_PER_FRAME = 25;

interface Span {
  start: number;
  end: number;
}

/**
 * Which rows to render: those around `anchorKey`, or the newest without one. A row that is mounted stays mounted
 * for as long as it is among them.
 */
export function useRowWindow(rows: readonly { key: string }[], anchorKey: string | undefined): Span {
  const mounted = useRef(new Set<string>());
  const [, nextFrame] = useReducer((frame: number) => frame + 1, 0);

  const isMounted = ({ key }: { key: string }) => mounted.current.has(key);
  const first = rows.findIndex(isMounted);
  const anchor = anchorKey === undefined ? rows.length : rows.findIndex(({ key }) => key === anchorKey);
  const around = (count: number): Span => {
    const end = Math.min(rows.length, Math.max(count, (anchor < 0 ? first : anchor) + count / 2));
    return { start: Math.max(0, end - count), end };
  };

  const wanted = around(MAX_ROWS);
  const kept = {
    start: Math.max(wanted.start, first),
    end: Math.min(wanted.end, rows.findLastIndex(isMounted) + 1),
  };
  const inserted = rows.slice(kept.start, kept.end).filter((row) => !isMounted(row)).length;
  const span = kept.start < kept.end && inserted <= 2 * FIRST_ROWS ? grow(kept, wanted) : around(FIRST_ROWS);
  const complete = span.start === wanted.start && span.end === wanted.end;

  useLayoutEffect(() => {
    mounted.current = new Set(rows.slice(span.start, span.end).map(({ key }) => key));
  });

  useEffect(() => {
    if (complete) return;
    // A timer, because a hidden tab gets no animation frames.
    const timer = setTimeout(nextFrame, 16);
    return () => clearTimeout(timer);
  });

  return span;
}

/** The newer end first. */
function grow(kept: Span, wanted: Span): Span {
  const end = Math.min(wanted.end, kept.end + ROWS_PER_FRAME);
  return { start: Math.max(wanted.start, kept.start - ROWS_PER_FRAME + (end - kept.end)), end };
}
