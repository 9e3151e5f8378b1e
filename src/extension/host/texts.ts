import type { Part } from '../messages.ts';
import { KEEP_DAYS, type KeptText, listTexts, putText, removeText } from '../store.ts';

const KEEP_MS = KEEP_DAYS * 86_400_000;
const MAX_TEXTS = 2000;
const MAX_CHARACTERS = 20_000_000;

export function messageOf(parts: Part[]): string {
  return parts
    .filter(({ isMain }) => isMain)
    .map(({ text }) => text)
    .join('\n\n');
}

const sizeOf = ({ parts }: KeptText) => parts.reduce((sum, { text }) => sum + text.length, 0);

/** A site's kept texts, oldest first. Each change is stored at once. */
export class Texts {
  readonly #origin: string;
  readonly #changed: () => void;
  readonly #all = new Map<string, KeptText>();
  #isClosed = false;

  constructor(origin: string, changed: () => void) {
    this.#origin = origin;
    this.#changed = changed;
  }

  async load(): Promise<void> {
    for (const text of await listTexts(this.#origin)) this.#all.set(text.id, text);
    // Whoever was waiting for the echo is gone.
    for (const { id, state } of this.all)
      if (state === 'watched') this.update(id, { state: 'doubt', isNews: true });
  }

  get all(): KeptText[] {
    return [...this.#all.values()];
  }

  get(id: string | undefined): KeptText | undefined {
    return this.#all.get(id ?? '');
  }

  add(text: Omit<KeptText, 'origin'>): void {
    this.#put({ ...text, origin: this.#origin });
  }

  update(id: string | undefined, fields: Partial<KeptText>): void {
    const text = this.get(id);
    if (!text) return;
    if (text.isBorrowed && fields.isNews === false) this.remove(text.id);
    else this.#put({ ...text, ...fields });
  }

  remove(id: string): void {
    if (!this.#all.delete(id)) return;
    removeText(this.#origin, id).catch(reportError);
    this.#changed();
  }

  /** Erases what is too old, and the oldest of too much. What is `waiting` stays, and so does an unseen doubt. */
  tidy(waiting: Set<string | undefined>): void {
    let characters = this.all.reduce((sum, text) => sum + sizeOf(text), 0);
    for (const text of this.all) {
      const isDue =
        Date.now() - text.at > KEEP_MS || this.#all.size > MAX_TEXTS || characters > MAX_CHARACTERS;
      if (!isDue || waiting.has(text.id) || (text.isNews && text.state === 'doubt')) continue;
      characters -= sizeOf(text);
      this.remove(text.id);
    }
  }

  close(): void {
    this.#isClosed = true;
  }

  #put(text: KeptText): void {
    if (this.#isClosed) return;
    this.#all.set(text.id, text);
    putText(text).catch(reportError);
    this.#changed();
  }
}
