import { onMount } from 'svelte';
import { fromStore, writable } from 'svelte/store';
import { connectLatest } from '../bindings/client.ts';
import type { Client, ConnectOptions, Schema } from '../client/index.ts';
import { type Current, type Input, read, watch } from './use-source.ts';

/**
 * Owns a client for each account in turn, while the component is mounted. It holds nothing on the server, during
 * hydration and without `options`. Only `getToken` follows later changes.
 */
export function useClient<S extends Schema = Schema>(
  options: Input<ConnectOptions | undefined>,
): Current<Client<S> | undefined> {
  const latest = () => read(options);
  const account = () => latest()?.account;
  const store = writable<Client<S> | undefined>();
  const client = fromStore(store);
  const replace = (next: Client<S> | undefined) =>
    store.update((last) => {
      void last?.close();
      return next;
    });

  watch(account, () => replace(connectLatest<S>(latest)));
  onMount(() => () => replace(undefined));

  return {
    get current() {
      return client.current?.account === account() ? client.current : undefined;
    },
  };
}
