import { type Entry, needsUpload, type Settlement } from '../../core/entry.ts';
import type { OutboxChanges } from '../../core/outbox.ts';
import type { Outcome } from '../../protocol/wire.ts';
import { type Line, MAX_BYTES, weigh } from './journal.ts';
import type { AttemptRecord, ConfirmedBy } from './model.ts';
import type { Versions } from './versions.ts';

const MAX_HISTORY = 20;
/** Of the entries that have left the outbox, this many are kept, and fewer if they are large. */
export const MAX_SETTLED = 2000;
/** An entry that is first heard of later than this was saved unseen: by another owner, or in a dropped line. */
const MAX_SAVING_MS = 2000;

/** What the entry itself doesn't remember. */
export interface EntryRecord {
  entry: Entry;
  version: number;
  history: Omit<AttemptRecord, 'n'>[];
  savedAt: number;
  sentAt?: number;
  settledAt?: number;
  confirmedBy?: ConfirmedBy;
  repeat?: boolean;
  ending?: Settlement['state'];
  left?: number;
  bytes?: number;
}

/** Reads the journal into one record for each entry, from its saving to a while after it has left the outbox. */
export class EntryTrace {
  readonly records = new Map<string, EntryRecord>();
  /** How many entries have left the outbox, and how many of those are no longer kept. */
  left = 0;
  forgotten = 0;
  readonly #entries: ReadonlyMap<string, Entry>;
  readonly #versions: Versions;
  readonly #noteRoundTrip: (at: number, ms: number) => void;
  /** Oldest first. */
  #settled: EntryRecord[] = [];
  #settledBytes = 0;
  /** Progress is never committed, so a poll looks for it. */
  readonly #progress = new WeakMap<EntryRecord, number>();
  /** The outbox may have entries that no line tells of. */
  #incomplete = true;

  constructor(
    entries: ReadonlyMap<string, Entry>,
    versions: Versions,
    noteRoundTrip: (at: number, ms: number) => void,
  ) {
    this.#entries = entries;
    this.#versions = versions;
    this.#noteRoundTrip = noteRoundTrip;
  }

  /** Starts over, and makes every viewer do so. */
  missed(): void {
    this.records.clear();
    this.#settled = [];
    this.#settledBytes = 0;
    this.forgotten = ++this.left;
    this.#incomplete = true;
  }

  read(lines: Line[]): void {
    // First, because a transaction's attempts are noted before the transaction is.
    for (const { note, at } of lines) {
      if (note.t !== 'committed') continue;
      for (const entry of [...note.changes.changed, ...note.changes.removed.keys()]) this.#admit(entry, at);
    }
    if (this.#incomplete) for (const entry of this.#entries.values()) this.#admit(entry, Infinity);
    this.#incomplete = false;

    for (const { note, at } of lines) {
      if (note.t === 'attempted') for (const randomId of note.randomIds) this.#attempted(randomId, at);
      else if (note.t === 'confirmed')
        for (const randomId of note.randomIds) this.#confirmed(randomId, note.by, at);
      else if (note.t === 'answered') this.#answered(note.outcomes, at);
      else if (note.t === 'committed') this.#removed(note.changes, at);
      else this.#interrupted(at);
    }
    this.#forgetOldest();
  }

  /** Oldest change first. */
  since(version: number): EntryRecord[] {
    const changed: EntryRecord[] = [];
    for (const record of this.records.values()) {
      if (needsUpload(record.entry)) this.#lookForProgress(record);
      if (record.version > version) changed.push(record);
    }
    return changed.sort((a, b) => a.version - b.version);
  }

  #admit(entry: Entry, at: number): void {
    const known = this.records.get(entry.randomId);
    if (known?.entry === entry) {
      known.version = this.#versions.next();
      return;
    }
    const seenSaved = at - entry.createdAt < MAX_SAVING_MS;
    this.records.set(entry.randomId, {
      entry,
      version: this.#versions.next(),
      history: [],
      savedAt: seenSaved ? at : entry.createdAt,
      sentAt: seenSaved ? undefined : entry.doubt?.open?.at,
    });
  }

  #attempted(randomId: string, at: number): void {
    const record = this.records.get(randomId);
    if (!record) return;
    record.savedAt = Math.min(record.savedAt, at);
    record.sentAt ??= at;
    record.version = this.#versions.next();
    if (record.history.push({ at }) > MAX_HISTORY) record.history.shift();
  }

  #answered(outcomes: Outcome[], at: number): void {
    let roundTripMs = Infinity;
    for (const outcome of outcomes) {
      const record = this.records.get(outcome.randomId);
      if (!record) continue;
      const attempt = record.history.at(-1);
      if (attempt && outcome.status !== 'retry' && (attempt.outcome ?? 'sent') === 'sent') {
        roundTripMs = Math.min(roundTripMs, at - attempt.at);
      }
      if (outcome.status === 'sent') {
        this.#confirmed(outcome.randomId, 'reply', at);
        record.repeat ||= outcome.repeat;
        record.version = this.#versions.next();
      } else {
        const { status, error, waitMs } = { error: undefined, waitMs: undefined, ...outcome };
        this.#endAttempt(record, { outcome: status, endedAt: at, error, waitMs });
      }
    }
    if (roundTripMs < Infinity) this.#noteRoundTrip(at, roundTripMs);
  }

  #confirmed(randomId: string, by: ConfirmedBy, at: number): void {
    const record = this.records.get(randomId);
    if (!record || record.settledAt !== undefined) return;
    record.settledAt = at;
    record.confirmedBy = by;
    record.version = this.#versions.next();
    this.#endAttempt(record, { outcome: 'sent', endedAt: at });
  }

  #interrupted(at: number): void {
    for (const record of this.records.values()) {
      this.#endAttempt(record, { outcome: 'lost', endedAt: at });
      // Its attempt may be in a line that was dropped.
      if (record.entry.state === 'queued' && record.sentAt) record.version = this.#versions.next();
    }
  }

  #endAttempt(record: EntryRecord, ending: Partial<AttemptRecord>): void {
    const attempt = record.history.at(-1);
    if (!attempt || attempt.outcome) return;
    Object.assign(attempt, ending);
    record.version = this.#versions.next();
  }

  #removed({ removed }: OutboxChanges, at: number): void {
    for (const [entry, { state }] of removed) {
      const record = this.records.get(entry.randomId);
      if (record?.entry !== entry) continue;
      record.ending = state;
      record.settledAt ??= at;
      record.left = ++this.left;
      record.bytes = entry.size + weigh(entry.result);
      record.version = this.#versions.next();
      this.#settled.push(record);
      this.#settledBytes += record.bytes;
    }
  }

  #lookForProgress(record: EntryRecord): void {
    const loaded = record.entry.files?.reduce((sum, file) => sum + (file.loaded ?? 0), 0) ?? 0;
    if (loaded !== this.#progress.get(record)) record.version = this.#versions.next();
    this.#progress.set(record, loaded);
  }

  #forgetOldest(): void {
    const settled = this.#settled;
    let count = 0;
    while (settled.length - count > MAX_SETTLED || this.#settledBytes > MAX_BYTES) {
      const record = settled[count++] as EntryRecord;
      const { randomId } = record.entry;
      this.#settledBytes -= record.bytes ?? 0;
      if (this.records.get(randomId) === record) this.records.delete(randomId);
    }
    settled.splice(0, count);
    this.forgotten += count;
  }
}
