import { DatabaseSync } from 'node:sqlite';
import { type Batch, type Note, RECENT_NOTES } from './events.ts';

/** The randomId in it tells this database from a restored one that has reached the same id. */
export const cursorAfter = (note: Note | undefined) => (note ? `${note.id}:${note.randomId}` : '0:');

/** The app's own table. The unique key is all the deduplication that it needs. */
export class Notes {
  readonly #database: DatabaseSync;

  constructor(path: string) {
    this.#database = new DatabaseSync(path);
    this.#database.exec(`CREATE TABLE IF NOT EXISTS notes (
      id INTEGER PRIMARY KEY, account TEXT, text TEXT, random_id TEXT, UNIQUE (account, random_id))`);
  }

  /** A repeat gets the note that its first attempt stored. */
  add(account: string, randomId: string, text: string): { note: Note; isNew: boolean } {
    const [stored] = this.#select('WHERE account = ? AND random_id = ?', account, randomId);
    if (stored) return { note: stored, isNew: false };
    const { lastInsertRowid } = this.#database
      .prepare('INSERT INTO notes (account, random_id, text) VALUES (?, ?, ?)')
      .run(account, randomId, text);
    return { note: { id: Number(lastInsertRowid), from: account, text, randomId }, isNew: true };
  }

  /** A cursor that is absent, too old or from another history can't be resumed. */
  since(cursor: unknown): Batch {
    const recent = this.#select('ORDER BY id DESC LIMIT ?', RECENT_NOTES).reverse();
    const index = recent.findIndex((note) => cursorAfter(note) === cursor);
    const isFromStart = cursor === cursorAfter(undefined) && recent.length < RECENT_NOTES;
    return {
      notes: recent.slice(index + 1),
      cursor: cursorAfter(recent.at(-1)),
      reset: index < 0 && !isFromStart,
    };
  }

  #select(clause: string, ...params: (string | number)[]): Note[] {
    const rows = this.#database.prepare(`SELECT * FROM notes ${clause}`).all(...params);
    return rows.map((row) => ({
      id: Number(row.id),
      from: String(row.account),
      text: String(row.text),
      randomId: String(row.random_id),
    }));
  }
}
