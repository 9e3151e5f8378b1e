import { useEffect, useState } from 'react';
import { connectLatest } from '../bindings/client.ts';
import type { Client, ConnectOptions, Schema } from '../client/index.ts';
import { useLatest } from './use-latest.ts';

/**
 * Owns a client while the component is mounted and `options.account` stays the same. Returns nothing on the
 * server, in the first render for an account, and without `options`. Only `getToken` follows later renders.
 */
export function useClient<S extends Schema = Schema>(
  options: ConnectOptions | undefined,
): Client<S> | undefined {
  const account = options?.account;
  const [client, setClient] = useState<Client<S>>();
  const latest = useLatest(options);

  useEffect(() => {
    if (account === undefined) return;
    const opened = connectLatest<S>(() => latest.current);
    setClient(opened);
    return () => {
      setClient(undefined);
      void opened?.close();
    };
  }, [account, latest]);

  return client?.account === account ? client : undefined;
}
