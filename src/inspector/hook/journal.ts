import type { OutboxChanges } from '../../core/outbox.ts';
import type { Json, JsonObject } from '../../protocol/json.ts';
import type { Outcome } from '../../protocol/wire.ts';
import { now } from '../../worker/clock.ts';
import type { ConfirmedBy } from './model.ts';

/** A send makes about six items, so this covers as many as the entry trace keeps. */
const MAX_ITEMS = 12_000;
export const MAX_BYTES = 8 * 1024 * 1024;
/** Someone counts as looking for this long after a poll. */
const WATCHED_MS = 5000;

export type Note =
  | { t: 'attempted'; randomIds: string[] }
  | { t: 'answered'; outcomes: Outcome[] }
  | { t: 'confirmed'; randomIds: string[]; by: ConfirmedBy }
  | { t: 'committed'; changes: OutboxChanges }
  /** The connection has ended, and with it every attempt in flight. */
  | { t: 'interrupted' };

export interface Line {
  note: Note;
  at: number;
  items: number;
  bytes: number;
}

interface Reader {
  /** Oldest first. */
  read(lines: Line[]): void;
  /** Lines were dropped unread. */
  missed(): void;
}

/**
 * What happened to entries, one line for each batch, so that tracing costs next to nothing for each entry.
 * Lines are read only for a viewer. While nobody is looking, the oldest are dropped.
 */
export class Journal {
  readonly #reader: Reader;
  readonly #lines = new Set<Line>();
  #items = 0;
  #bytes = 0;
  #watchedAt = -Infinity;

  constructor(reader: Reader) {
    this.#reader = reader;
  }

  add(note: Note, items: number, bytes = 0): void {
    if (items === 0) return;
    const at = now();
    this.#lines.add({ note, at, items, bytes });
    this.#items += items;
    this.#bytes += bytes;
    if (!this.#isFull) return;
    if (at - this.#watchedAt < WATCHED_MS) this.#flush();
    else this.#dropOldest();
  }

  /** Brings the reader up to date for a viewer. */
  catchUp(): void {
    this.#watchedAt = now();
    this.#flush();
  }

  get #isFull(): boolean {
    return this.#items > MAX_ITEMS || this.#bytes > MAX_BYTES;
  }

  #flush(): void {
    const lines = [...this.#lines];
    this.#lines.clear();
    this.#items = this.#bytes = 0;
    this.#reader.read(lines);
  }

  #dropOldest(): void {
    for (const line of this.#lines) {
      if (!this.#isFull) break;
      this.#lines.delete(line);
      this.#items -= line.items;
      this.#bytes -= line.bytes;
    }
    this.#reader.missed();
  }
}

/** Roughly the size of a value as JSON, without the cost of writing it out. */
export function weigh(value: Json | undefined): number {
  if (typeof value === 'string') return value.length;
  let bytes = 8;
  if (typeof value === 'object') for (const key in value) bytes += weigh((value as JsonObject)[key]);
  return bytes;
}
