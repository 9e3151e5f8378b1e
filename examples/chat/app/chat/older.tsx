import { type RefObject, useEffect, useState } from 'react';
import type { Chat } from 'tabpost';
import type { Body } from '../../shared/types.ts';
import { useOnline } from '../use-online.ts';

const PAGE_SIZE = 100;
const NEAR_TOP_PX = 800;

interface Props {
  chat: Chat<Body>;
  /** Whether the newest page, which the chat fetches by itself, has come. */
  ready: boolean;
  hasOlder: boolean;
  empty: boolean;
  scroller: RefObject<HTMLElement | null>;
}

/** The top of the log. It fetches the page before whenever it comes near the view. */
export function Older({ chat, ready, hasOlder, empty, scroller }: Props) {
  const online = useOnline();
  const [state, setState] = useState<'idle' | 'loading' | 'failed'>('idle');
  if (!online && state === 'failed') setState('idle');

  useEffect(() => {
    const isNear = (scroller.current?.scrollTop ?? 0) <= NEAR_TOP_PX;
    if (!online || !ready || !hasOlder || state !== 'idle' || !isNear) return;
    setState('loading');
    chat.loadOlder(PAGE_SIZE).then(
      () => setState('idle'),
      () => setState('failed'),
    );
  });

  if (!hasOlder)
    return <p className="older">{empty ? 'Nothing here yet. Say hello.' : 'This is the beginning.'}</p>;
  if (state !== 'failed')
    return <p className="older">{online ? 'Loading…' : 'History loads once you are online.'}</p>;
  return (
    <p className="older">
      History could not be loaded.
      <button type="button" className="link" onClick={() => setState('idle')}>
        Try again
      </button>
    </p>
  );
}
