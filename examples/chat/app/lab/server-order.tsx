import { useEffect, useState } from 'react';
import type { ServerRow } from '../../shared/types.ts';
import { displayName } from '../format.ts';
import { useDemoClient } from '../session.ts';

const POLL_MS = 400;

/** The chat's newest rows in the server's database, fetched around tabpost and its faults. */
export function ServerOrder({ chatId }: { chatId: string }) {
  const { account } = useDemoClient();
  const [rows, setRows] = useState<ServerRow[] | 'unreachable'>([]);

  useEffect(() => {
    const ended = new AbortController();
    const url = `/lab/order?${new URLSearchParams({ account, chat: chatId })}`;
    const read = async () => (await fetch(url, { signal: ended.signal })).json();
    const poll = async () => {
      if (ended.signal.aborted) return;
      if (!document.hidden) setRows(await read().catch(() => (ended.signal.aborted ? [] : 'unreachable')));
      setTimeout(poll, POLL_MS);
    };
    void poll();
    return () => ended.abort();
  }, [account, chatId]);

  if (rows === 'unreachable') return <p>The server can't be reached.</p>;
  if (rows.length === 0) return <p>The server has nothing in this chat.</p>;
  return (
    <div className="scroll">
      <ol>
        {rows.map(({ position, from, text, files, repeats }) => (
          <li key={position}>
            <span className="position">{position}</span>
            <bdi className="from line">{displayName(from)}</bdi>
            <bdi className="text line grow">{[...files.map((name) => `[${name}]`), text].join(' ')}</bdi>
            {repeats > 0 && <span className="repeat">already had it{repeats > 1 && ` ×${repeats}`}</span>}
          </li>
        ))}
      </ol>
    </div>
  );
}
