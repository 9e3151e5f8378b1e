import type { Database, Write } from './database.ts';

/** A tab's number is needed until its tab's stash is handed over, which the very next tab to open does. */
const MAX_TABS = 1000;

/** In the store `marks`, whose name is from the first version of the format. */
type Saved = [tab: string, saved: number, age: number];

/** The number of the last command saved from each tab, so that offering a command again changes nothing. */
export class SavedCommands {
  /** Least recently written first. */
  readonly #saved = new Map<string, number>();
  #age = 0;

  async load(database: Database): Promise<void> {
    const stored = await database.getAll<Saved>('marks');
    for (const [tab, saved, age] of stored.sort((a, b) => a[2] - b[2])) {
      this.#saved.set(tab, saved);
      this.#age = age;
    }
  }

  get(tab: string): number {
    return this.#saved.get(tab) ?? 0;
  }

  set(tab: string, saved: number, writes: Write[]): void {
    this.#saved.delete(tab);
    this.#saved.set(tab, saved);
    writes.push(['marks', tab, [tab, saved, ++this.#age] satisfies Saved]);
    for (const oldest of this.#saved.keys()) {
      if (this.#saved.size <= MAX_TABS) break;
      this.#saved.delete(oldest);
      writes.push(['marks', oldest]);
    }
  }
}
