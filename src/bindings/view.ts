import type { Client, Schema, View, ViewDefinition, ViewKey, ViewTypes } from '../client/index.ts';
import { fieldsOf, NONE, type Source } from './source.ts';

type Shown<T extends ViewTypes> = Pick<View<T>, 'value' | 'status' | 'error' | 'entries' | 'hasMore'>;

/** What a view shows. Render these rather than the fields of `view`, which is there to load pages. */
export interface ViewState<T extends ViewTypes> extends Shown<T> {
  /** Absent only while the client or the key is. */
  readonly view: View<T> | undefined;
}

export function viewSource<S extends Schema, T extends ViewTypes>(
  client: Client<S> | undefined,
  definition: ViewDefinition<T>,
  key: ViewKey | undefined,
): Source<ViewState<T>> {
  const view = key === undefined ? undefined : client?.view(definition, key, { lazy: true });
  const value = definition.present(definition.initial(), NONE, { account: '', key: String(key ?? '') });
  const blank: Shown<T> = { value, status: 'opening', error: undefined, entries: NONE, hasMore: false };
  return fieldsOf(view, blank, { view });
}
