import { useMemo } from 'react';
import type { Client, Schema, ValueOf, View, ViewDefinition, ViewTypes } from '../client/index.ts';
import { useStore } from './use-store.ts';

/** What a view shows, as of this render. Read these rather than the fields of `view`, which is there to load pages. */
export interface ViewState<T extends ViewTypes>
  extends Pick<View<T>, 'value' | 'status' | 'error' | 'entries'> {
  view: View<T> | undefined;
}

const NO_ENTRIES: readonly never[] = [];

/** Keeps one key of a view open while the component is mounted. `view` is absent only while `client` is. */
export function useView<S extends Schema, T extends ViewTypes>(
  client: Client<S> | undefined,
  definition: ViewDefinition<T>,
  key: string,
): ViewState<T> {
  const view = useMemo(() => client?.view(definition, key, { lazy: true }), [client, definition, key]);
  const initial: ValueOf<T> = useMemo(
    () => definition.present(definition.initial(), NO_ENTRIES, { account: '' }),
    [definition],
  );
  return {
    view,
    value: useStore(view?.subscribe, () => view?.value, initial),
    status: useStore(view?.subscribe, () => view?.status, 'opening'),
    error: useStore(view?.subscribe, () => view?.error, undefined),
    entries: useStore(view?.subscribe, () => view?.entries, NO_ENTRIES),
  };
}
