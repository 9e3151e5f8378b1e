import { type RefObject, useEffect, useState } from 'react';

/** Whether someone can see the element. On a phone, the chat is mounted but not shown while the list is open. */
export function useInSight(element: RefObject<HTMLElement | null>): boolean {
  const [inSight, setInSight] = useState(false);

  useEffect(() => {
    const target = element.current;
    if (!target) return;
    const check = () => setInSight(!document.hidden && target.clientHeight > 0);
    const observer = new ResizeObserver(check);
    observer.observe(target);
    document.addEventListener('visibilitychange', check);
    return () => {
      observer.disconnect();
      document.removeEventListener('visibilitychange', check);
    };
  }, [element]);

  return inSight;
}
