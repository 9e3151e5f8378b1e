import { useCallback, useEffect, useState } from 'react';
import { GENERAL } from '../shared/names.ts';
import type { Directory } from '../shared/types.ts';
import type { DemoClient } from './session.ts';
import { readStored, writeStored } from './stored.ts';

const FIRST: Directory = {
  chats: [{ id: GENERAL, kind: 'channel', name: GENERAL }],
  channels: [],
  people: [],
};

/** The account's chats. Asked for again whenever `seq` says that they changed, and kept for offline starts. */
export function useDirectory(client: DemoClient): { directory: Directory; refresh(): void } {
  const [directory, setDirectory] = useState<Directory>(() => {
    const stored = readStored(localStorage, client.account, 'directory');
    return stored ? JSON.parse(stored) : FIRST;
  });

  const refresh = useCallback(() => {
    if (client.status.connection !== 'online') return;
    client.query<Directory>('directory').then(
      (answer) => {
        writeStored(localStorage, client.account, 'directory', JSON.stringify(answer));
        setDirectory(answer);
      },
      // The connection was lost, and its return asks again.
      () => undefined,
    );
  }, [client]);

  useEffect(() => {
    let { connection } = client.status;
    const stopStatus = client.onStatus((status) => {
      if (status.connection !== connection) refresh();
      connection = status.connection;
    });
    const stopUpdates = client.subscribe((event) => {
      const streams = event.type === 'updates' ? event.updates : [event];
      if (streams.some(({ stream = 'seq' }) => stream === 'seq')) refresh();
    });
    return () => {
      stopStatus();
      stopUpdates();
    };
  }, [client, refresh]);

  return { directory, refresh };
}
