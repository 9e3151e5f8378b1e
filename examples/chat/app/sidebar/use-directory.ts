import { useEffect, useState } from 'react';
import type { Directory } from '../../shared/types.ts';
import { useDemoClient } from '../session.ts';
import { useOnline } from '../use-online.ts';

const UNKNOWN: Directory = { channels: [], people: [] };

/** Empty until the server has answered. */
export function useDirectory(): Directory {
  const client = useDemoClient();
  const online = useOnline();
  const [directory, setDirectory] = useState(UNKNOWN);

  useEffect(() => {
    // If the connection is lost meanwhile, its return asks again.
    if (online) client.query('directory').then(setDirectory, () => undefined);
  }, [client, online]);

  return directory;
}
