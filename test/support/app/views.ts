import { defineList, defineView } from 'tabpost';

/** Not idempotent: an update that is applied twice, or never, shows in the sum. */
export const counters = defineView({
  name: 'counters',
  version: 1,
  keyOf: (data) => data.counter,
  initial: () => 0,
  apply(sum, { by, breaks }) {
    if (breaks) throw new Error('An odd update.');
    return sum + by;
  },
  load: async (counter, _, { query }) => ({ state: await query('sum', { counter }) }),
});

/** The server makes the ids. There is no `load`, so the state is what the updates have brought. */
export const notes = defineList({
  name: 'notes',
  version: 1,
  keyOf: (data) => data.folder,
  idOf: (data) => data.id,
  apply: (_, { id, text, links }) => ({ id, text, links }),
  overlay: (_, { id, payload: { text, links } }) => ({ id, text, links, isPending: true }),
});
