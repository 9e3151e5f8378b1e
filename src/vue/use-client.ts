import { type ComputedRef, computed, type MaybeRefOrGetter, shallowRef, toValue, watch } from 'vue';
import { connectLatest } from '../bindings/client.ts';
import type { Client, ConnectOptions, Schema } from '../client/index.ts';
import { useLive } from './use-live.ts';

/**
 * Owns a client for each account in turn, until the component or the effect scope ends. It holds nothing on the
 * server, during hydration and without `options`. Only `getToken` follows later changes.
 */
export function useClient<S extends Schema = Schema>(
  options: MaybeRefOrGetter<ConnectOptions | undefined>,
): ComputedRef<Client<S> | undefined> {
  const isLive = useLive();
  const account = computed(() => (isLive.value ? toValue(options)?.account : undefined));
  const client = shallowRef<Client<S>>();

  watch(
    account,
    (name, _, onCleanup) => {
      if (name === undefined) return;
      const opened = connectLatest<S>(() => toValue(options));
      client.value = opened;
      onCleanup(() => {
        client.value = undefined;
        void opened?.close();
      });
    },
    { immediate: true },
  );

  return computed(() => (client.value?.account === account.value ? client.value : undefined));
}
