import { useEffect, useRef, useState } from 'react';
import { type Client, type ConnectOptions, connect, type Schema } from '../client/index.ts';

/**
 * Owns a client while the component is mounted and `options.account` stays the same. Returns nothing on the
 * server, in the first render for an account, and without `options`. Only `getToken` follows later renders.
 */
export function useClient<S extends Schema = Schema>(
  options: ConnectOptions | undefined,
): Client<S> | undefined {
  const account = options?.account;
  const [client, setClient] = useState<Client<S>>();
  const latest = useRef(options);

  useEffect(() => {
    latest.current = options;
  });

  useEffect(() => {
    const first = latest.current;
    if (account === undefined || !first) return;
    const opened = connect<S>({
      ...first,
      // A client that is still closing must never be handed the next account's token.
      getToken: (request) => {
        if (latest.current?.account !== account) throw new Error('This tab has changed its account.');
        return latest.current.getToken?.(request);
      },
    });
    setClient(opened);
    return () => {
      setClient(undefined);
      void opened.close();
    };
  }, [account]);

  return client?.account === account ? client : undefined;
}
