import { useEffect, useState } from 'react';
import { displayName } from '../format.ts';
import { useDemoClient } from '../session.ts';

export const TYPING_INTERVAL_MS = 2000;
const SHOWN_MS = 2 * TYPING_INTERVAL_MS;

/** Someone stops typing when their signals stop, or when their message arrives. */
export function Typing({ chatId }: { chatId: string }) {
  const client = useDemoClient();
  const [users, setUsers] = useState<string[]>([]);

  useEffect(() => {
    const chat = client.chat(chatId, { lazy: true });
    const timers = new Map<string, ReturnType<typeof setTimeout>>();
    const stop = (user: string) => {
      clearTimeout(timers.get(user));
      if (timers.delete(user)) setUsers([...timers.keys()]);
    };
    const stopSignals = client.onSignal(({ chat: id, user }) => {
      if (id !== chatId || !user) return;
      clearTimeout(timers.get(user));
      timers.set(user, setTimeout(stop, SHOWN_MS, user));
      setUsers([...timers.keys()]);
    });
    let newestKey: string | undefined;
    const stopMessages = chat.subscribe(() => {
      const newest = chat.messages.findLast(({ position }) => position !== undefined);
      if (newest && newest.key !== newestKey) stop(newest.from);
      newestKey = newest?.key;
    });
    return () => {
      stopSignals();
      stopMessages();
      for (const timer of timers.values()) clearTimeout(timer);
    };
  }, [client, chatId]);

  const [first] = users;
  return (
    <p className="typing line">
      {first && users.length === 1 && (
        <>
          <bdi>{displayName(first)}</bdi> is typing…
        </>
      )}
      {users.length > 1 && `${users.length} people are typing…`}
    </p>
  );
}
