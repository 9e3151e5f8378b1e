import type { Database, Write } from './database.ts';

/** A mark is needed until its tab's stash is handed over, which the very next tab to open does. */
const MAX_MARKS = 1000;

type Mark = [tab: string, saved: number, age: number];

/** The number of the last command saved from each tab, so that offering a command again changes nothing. */
export class Marks {
  /** Least recently written first. */
  readonly #saved = new Map<string, number>();
  #age = 0;

  async load(database: Database): Promise<void> {
    const marks = await database.getAll<Mark>('marks');
    for (const [tab, saved, age] of marks.sort((a, b) => a[2] - b[2])) {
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
    writes.push(['marks', tab, [tab, saved, ++this.#age] satisfies Mark]);
    for (const oldest of this.#saved.keys()) {
      if (this.#saved.size <= MAX_MARKS) break;
      this.#saved.delete(oldest);
      writes.push(['marks', oldest]);
    }
  }
}
