import { type Client, type ConnectOptions, connect, type Schema, type Status } from '../client/index.ts';
import { constant, fieldOf, NONE, type Source } from './source.ts';

export type Entries<S extends Schema> = Client<S>['outbox']['entries'];

const CONNECTING: Status = { connection: 'connecting', waiting: 0, bytes: 0, stalled: false };

/** Connects as the account that `latest` now gives, if any. Of later options, only `getToken` is used. */
export function connectLatest<S extends Schema>(
  latest: () => ConnectOptions | undefined,
): Client<S> | undefined {
  const first = latest();
  const account = first?.account;
  if (!first || account === undefined) return undefined;
  return connect<S>({
    ...first,
    // A client that is still closing must never be handed the next account's token.
    getToken: (request) => {
      const options = latest();
      if (options?.account !== account) throw new Error('This tab has changed its account.');
      return options.getToken?.(request);
    },
  });
}

export function statusSource<S extends Schema>(client: Client<S> | undefined): Source<Status> {
  if (!client) return constant(CONNECTING);
  return { empty: CONNECTING, read: () => client.status, subscribe: client.onStatus };
}

export function outboxSource<S extends Schema>(client: Client<S> | undefined): Source<Entries<S>> {
  return fieldOf<'entries', Entries<S>>(client?.outbox, 'entries', NONE);
}
