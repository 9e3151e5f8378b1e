import type { KeyboardEvent, PointerEvent, ReactNode } from 'react';

const MIN_PERCENT = 20;
const MAX_PERCENT = 80;
const STEP_PERCENT = 4;

/** Sets which share of its parent's width goes to the pane after it. */
export function Splitter({
  percent,
  onChange,
}: {
  percent: number;
  onChange(percent: number): void;
}): ReactNode {
  const change = (next: number) => onChange(Math.max(MIN_PERCENT, Math.min(MAX_PERCENT, next)));

  function onPointerMove({ currentTarget, pointerId, clientX }: PointerEvent): void {
    const parent = currentTarget.parentElement?.getBoundingClientRect();
    if (parent && currentTarget.hasPointerCapture(pointerId))
      change((100 * (parent.right - clientX)) / parent.width);
  }

  function onKeyDown({ key }: KeyboardEvent): void {
    if (key === 'ArrowLeft') change(percent + STEP_PERCENT);
    if (key === 'ArrowRight') change(percent - STEP_PERCENT);
  }

  return (
    <hr
      className="tp-splitter"
      tabIndex={0}
      aria-label="Width of the entry"
      aria-orientation="vertical"
      aria-valuenow={Math.round(percent)}
      onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
      onPointerMove={onPointerMove}
      onKeyDown={onKeyDown}
    />
  );
}
