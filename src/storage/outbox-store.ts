import type { Entry } from '../core/entry.ts';
import type { OutboxChanges } from '../core/outbox.ts';
import type { Database, Write } from './database.ts';

/**
 * IndexedDB costs by the record, so a burst is stored in chunks. The bound caps what one change rewrites, and
 * stays under the 64 kB at which Chromium moves a value into a file of its own.
 */
const MAX_CHUNK_BYTES = 60 * 1024;
/** Roughly what an entry stores beside its payload. */
const ENTRY_BYTES = 240;
/** A later transaction adds to a chunk only while rewriting it is as cheap as starting another. */
const MAX_REOPEN_ENTRIES = 16;

interface Chunk {
  key: number;
  entries: Set<Entry>;
  bytes: number;
}

/** In the stored format, `firstAttemptAt` says whether there is doubt, and `doubt` adds detail where it is known. */
type StoredEntry = Entry & { firstAttemptAt?: number };

function toStored(entry: Entry): StoredEntry {
  const { doubt } = entry;
  return doubt ? { ...entry, firstAttemptAt: (doubt.open ?? doubt.accepted)?.at } : entry;
}

function fromStored({ firstAttemptAt: at, doubt, ...entry }: StoredEntry): Entry {
  return at === undefined || entry.state === 'sent' ? entry : { ...entry, doubt: doubt ?? { open: { at } } };
}

export function blobKey(randomId: string, index: number): string {
  return `${randomId}:${index}`;
}

/** Knows which record holds each entry. */
export class OutboxStore {
  readonly #chunks = new Map<Entry, Chunk>();
  #open: Chunk = { key: 0, entries: new Set(), bytes: 0 };

  async load(database: Database): Promise<Entry[]> {
    for (const [key, json] of await database.getAll<[number, string]>('outbox')) {
      const chunk: Chunk = {
        key,
        entries: new Set(JSON.parse(json).map(fromStored)),
        bytes: MAX_CHUNK_BYTES,
      };
      for (const entry of chunk.entries) this.#chunks.set(entry, chunk);
      this.#open = chunk;
    }
    return [...this.#chunks.keys()];
  }

  write({ changed, removed }: OutboxChanges, writes: Write[]): void {
    const dirty = new Set<Chunk>();
    for (const entry of removed.keys()) {
      const chunk = this.#chunks.get(entry);
      this.#chunks.delete(entry);
      if (chunk?.entries.delete(entry)) dirty.add(chunk);
      for (const index of entry.files?.keys() ?? []) writes.push(['blobs', blobKey(entry.randomId, index)]);
    }
    if (this.#open.entries.size >= MAX_REOPEN_ENTRIES) this.#seal();
    for (const entry of changed) dirty.add(this.#chunks.get(entry) ?? this.#place(entry));
    for (const { key, entries } of dirty) {
      writes.push([
        'outbox',
        key,
        entries.size > 0 ? [key, JSON.stringify([...entries].map(toStored))] : undefined,
      ]);
    }
  }

  #place(entry: Entry): Chunk {
    if (this.#open.bytes >= MAX_CHUNK_BYTES) this.#seal();
    this.#open.entries.add(entry);
    this.#open.bytes += entry.size + ENTRY_BYTES;
    this.#chunks.set(entry, this.#open);
    return this.#open;
  }

  #seal(): void {
    this.#open = { key: this.#open.key + 1, entries: new Set(), bytes: 0 };
  }
}
