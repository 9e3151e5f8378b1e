import { type RefObject, useCallback, useLayoutEffect, useRef, useState } from 'react';

const BOTTOM_SLACK_PX = 24;

export interface ScrollAnchor {
  /** The key of the topmost row in view. Absent while the view follows the newest row. */
  anchorKey: string | undefined;
  /** `complete` says that the last row in the DOM is the chat's last. */
  noteScroll(complete: boolean): void;
  follow(): void;
  reveal(key: string): void;
}

/**
 * Keeps what is being read in place while rows come and go around it, or else stays at the bottom. Safari has no
 * `overflow-anchor`, and the others ignore it at the very top, which is just where older pages arrive.
 */
export function useScrollAnchor(scroller: RefObject<HTMLElement | null>): ScrollAnchor {
  const [anchorKey, setAnchorKey] = useState<string>();
  const anchor = useRef<{ row: HTMLElement; top: number }>(undefined);
  const lastScrollTop = useRef(0);
  const sought = useRef<string>(undefined);

  const hold = useCallback((row: HTMLElement | undefined) => {
    anchor.current = row && { row, top: row.offsetTop };
    setAnchorKey(row?.dataset.key);
  }, []);

  const restore = useCallback(() => {
    const view = scroller.current;
    if (!view) return;
    const held = anchor.current;
    if (sought.current) {
      const row = rowsIn(view).find(({ dataset }) => dataset.key === sought.current);
      if (!row) return;
      sought.current = undefined;
      row.scrollIntoView({ block: 'center' });
      row.focus({ preventScroll: true });
      hold(isAtBottom(view) ? undefined : topRow(view));
    } else if (!held) {
      view.scrollTop = view.scrollHeight;
    } else if (!held.row.isConnected) {
      hold(topRow(view));
    } else if (held.row.offsetTop !== held.top) {
      // From the last known position: the browser may already have clamped the present one.
      view.scrollTop = lastScrollTop.current + held.row.offsetTop - held.top;
      held.top = held.row.offsetTop;
    } else {
      return;
    }
    lastScrollTop.current = view.scrollTop;
  }, [scroller, hold]);

  useLayoutEffect(restore);

  useLayoutEffect(() => {
    const view = scroller.current;
    if (!view) return;
    const observer = new ResizeObserver(restore);
    for (const element of [view, ...view.children]) observer.observe(element);
    return () => observer.disconnect();
  }, [scroller, restore]);

  return {
    anchorKey,
    noteScroll(complete) {
      const view = scroller.current;
      if (!view) return;
      const movedUp = view.scrollTop < lastScrollTop.current;
      lastScrollTop.current = view.scrollTop;
      if (sought.current) return;
      const following = anchor.current ? complete && isAtBottom(view) : !movedUp || isAtBottom(view);
      hold(following ? undefined : topRow(view));
    },
    follow: useCallback(() => {
      sought.current = undefined;
      hold(undefined);
    }, [hold]),
    reveal: useCallback(
      (key) => {
        sought.current = key;
        setAnchorKey(key);
        restore();
      },
      [restore],
    ),
  };
}

export function rowsIn(view: HTMLElement): HTMLElement[] {
  return [...view.querySelectorAll<HTMLElement>('[data-key]')];
}

function topRow(view: HTMLElement): HTMLElement | undefined {
  const { scrollTop } = view;
  return rowsIn(view).find((row) => row.offsetTop + row.offsetHeight > scrollTop);
}

function isAtBottom(view: HTMLElement): boolean {
  return view.scrollHeight - view.scrollTop - view.clientHeight < BOTTOM_SLACK_PX;
}
