/** The simulated app's own data, and how its servers answer for it. */

/** The lists that take notes. Each is a lane, and a key of every view. */
export const LISTS = ['notes', 'more notes'];
const PAGE_NOTES = 2;

/** A send's payload. The server adds `noteId`, and that makes it an update. */
export interface Note {
  type: 'note';
  list: string;
  mark: string;
  noteId?: string;
  /** The id of an earlier note, filled in through `parent`. */
  about?: string;
  /** Makes it a like of the first of these notes. Each id may be provisional when it is sent. */
  likes?: { id: string }[];
  /** A server that had forgotten its key has taken it again. That makes no second card. */
  isRepeat?: boolean;
  /** The `tally` view throws on it. */
  poison?: boolean;
}

/** A note that is no like, with the marks of its likes. */
export interface Card {
  id: string;
  mark: string;
  likes: string[];
}

export function toCards(notes: Note[]): Card[] {
  const cards = new Map<string, Card>();
  for (const { noteId: id, mark, likes } of notes) {
    if (likes) cards.get(likes[0].id)?.likes.push(mark);
    else if (!cards.has(id)) cards.set(id, { id, mark, likes: [] });
  }
  return [...cards.values()];
}

/** The server's answers to the queries of the views, given the notes of one list. */
export const QUERIES = {
  marks: (notes: Note[]) => notes.map(({ mark }) => mark),
  cards(notes: Note[], { before }): Card[] {
    const cards = toCards(notes);
    const end = before ? cards.findIndex(({ id }) => id === before) : cards.length;
    return cards.slice(0, Math.max(0, end)).slice(-PAGE_NOTES);
  },
};
