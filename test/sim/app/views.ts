/** The simulated app's views. No reducer here can take an update twice. */
import type { World } from '../world.ts';
import { type Note, toCards } from './notes.ts';

export const POISON = 'A poisoned note.';

export interface AppView {
  /** Runs in each page and worker. */
  define(world: World): unknown;
  /** The marks that a value shows. */
  marksOf(value): string[];
  /** The marks that it must show once it has these notes, given that it holds as much as `value` does. */
  expected(notes: Note[], value): string[];
  /** It holds only the newest part of a list. */
  isPaged?: boolean;
}

const keyOf = (data) => (data.type === 'note' || data.type === 'card' ? data.list : undefined);
const append = (marks: string[], { mark }: Note) => [...marks, mark];
const WHOLE_LIST = {
  marksOf: (marks: string[]) => marks,
  expected: (notes: Note[]) => notes.map(({ mark }) => mark),
};
const marksOfCards = (cards) => cards.flatMap(({ mark, likes }) => [mark, ...likes]);
/** A page comes after the newer cards. */
const byAge = (cards, notes: Note[]) =>
  toCards(notes).filter(({ id }) => cards.some((card) => card.id === id));

export const VIEWS: Record<string, AppView> = {
  /** Each load brings the whole state. */
  tally: {
    ...WHOLE_LIST,
    define: ({ product, backend }) =>
      product.defineView({
        name: 'tally',
        version: 1,
        keyOf,
        initial: () => [],
        apply(marks, note) {
          if (note.poison) throw new Error(POISON);
          return append(marks, note);
        },
        async load(list, _, context) {
          const { value, ...place } = await backend.ask('marks', { list }, context);
          return { state: value, ...place };
        },
      }),
  },

  /** Has no `load`, so snapshots fill it. */
  mirror: {
    ...WHOLE_LIST,
    define: ({ product }) =>
      product.defineView({ name: 'mirror', version: 1, keyOf, initial: () => [], apply: append }),
  },

  /** Loads page by page. A like of a card that is not loaded is skipped, since the card's page includes it. */
  cards: {
    isPaged: true,
    marksOf: (cards) => marksOfCards(cards).sort(),
    expected(notes, cards) {
      const all = toCards(notes);
      const [oldest = all.at(-1)] = byAge(cards, notes);
      return marksOfCards(all.slice(all.findIndex(({ id }) => id === oldest.id))).sort();
    },
    define: ({ product, backend }) =>
      product.defineList({
        name: 'cards',
        version: 1,
        keyOf,
        idOf: (data) => data.card?.id ?? data.likes?.[0].id ?? data.noteId,
        apply: (card, data) => data.card ?? addNote(card, data, data.noteId),
        overlay: (card, { id, payload }) => addNote(card, payload, id),
        async load(list, params, context) {
          // A fill that ran first may have dropped the card that this page ends at.
          if (params && !context.state.has(params.before)) return { updates: [] };
          const { value, ...place } = await backend.ask('cards', { list, ...params }, context);
          return { updates: value.map((card) => ({ type: 'card', list, card })), ...place };
        },
      }),
  },
};

function addNote(card, { mark, likes, isRepeat }: Note, id: string) {
  if (!likes) return card || isRepeat ? card : { id, mark, likes: [] };
  return card && { ...card, likes: [...card.likes, mark] };
}

/** A rollback past the first build reaches one that has no views but chat. */
export function defineViews(world: World, build: number): Map<string, unknown> {
  return new Map(build < 1 ? [] : world.viewNames.map((name) => [name, VIEWS[name].define(world)]));
}
