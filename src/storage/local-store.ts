import type { LocalValue } from '../core/local-value.ts';
import type { Database, Write } from './database.ts';

type Stored = Omit<LocalValue, 'blob'> & { hasBlob: boolean };

const allKeys = () => IDBKeyRange.bound(['local'], ['local', []]);

/** The account's local values. A removal stays in memory, so that an older write can't bring its key back. */
export class LocalStore {
  readonly values = new Map<string, LocalValue>();
  #changed: Stored[] = [];

  /** The caller clears their blobs. */
  static wipe(): Write {
    return ['meta', allKeys()];
  }

  async load(database: Database): Promise<void> {
    this.#changed = await database.getAll<Stored>('meta', allKeys());
    await this.takeChanges(database);
  }

  /** `file` is what stands for its blob in the store. */
  set(local: LocalValue, writes: Write[], file: unknown = local.blob): void {
    const { key, at, value, blob } = local;
    const last = this.values.get(key);
    if (last && last.at > at) return;
    const stored: Stored = { key, at, value, hasBlob: blob !== undefined };
    this.values.set(key, local);
    this.#changed.push(stored);
    writes.push(['meta', ['local', key], value === undefined ? undefined : stored]);
    if (blob || last?.blob) writes.push(['blobs', ['local', key], file]);
  }

  /** Call once they are stored. Blobs are read back, because the user may move or change the file that they chose. */
  async takeChanges(database: Database): Promise<LocalValue[]> {
    const changes: LocalValue[] = [];
    for (const { hasBlob, ...local } of this.#changed.splice(0)) {
      const blob = hasBlob ? await database.get<Blob>('blobs', ['local', local.key]) : undefined;
      changes.push({ ...local, blob });
    }
    for (const local of changes) this.values.set(local.key, local);
    return changes;
  }
}
