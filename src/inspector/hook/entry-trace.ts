import { type Entry, needsUpload, type Settlement } from '../../core/entry.ts';
import type { Outbox, OutboxChanges } from '../../core/outbox.ts';
import type { Json } from '../../protocol/json.ts';
import type { Attempt, Confirmation, Outcome } from '../../protocol/wire.ts';
import { now } from '../../worker/clock.ts';
import type { EventLog } from './event-log.ts';
import type { AttemptRecord, ConfirmedBy } from './model.ts';
import type { Versions } from './versions.ts';

const MAX_HISTORY = 20;
/** Of the entries that have left the outbox, this many are kept, and fewer if they are large. */
export const MAX_SETTLED = 2000;
const MAX_SETTLED_BYTES = 8 * 1024 * 1024;

/** What the entry itself doesn't remember. Rows are made from it only when a viewer asks. */
export interface EntryRecord {
  entry: Entry;
  version: number;
  history: AttemptRecord[];
  savedAt: number;
  uploadedAt: number | undefined;
  sentAt: number | undefined;
  settledAt: number | undefined;
  confirmedBy: ConfirmedBy | undefined;
  repeat: boolean | undefined;
  ending: Settlement['state'] | undefined;
  left: number | undefined;
  bytes: number;
}

/** Follows each entry from saving to a while after it has left the outbox. */
export class EntryTrace {
  readonly records = new Map<string, EntryRecord>();
  /** How many entries have left the outbox, and how many of those are no longer kept. */
  left = 0;
  forgotten = 0;
  readonly #outbox: Outbox;
  readonly #versions: Versions;
  readonly #log: EventLog;
  /** By `left`. */
  readonly #settled = new Map<number, EntryRecord>();
  /** Progress is never committed, so a poll looks for it. */
  readonly #uploading = new Map<EntryRecord, number>();
  #settledBytes = 0;

  constructor(outbox: Outbox, versions: Versions, log: EventLog) {
    this.#outbox = outbox;
    this.#versions = versions;
    this.#log = log;
    for (const entry of outbox.entries.values()) {
      const record = this.#touch(entry, entry.createdAt);
      record.sentAt = entry.firstAttemptAt;
      if (needsUpload(entry)) this.#uploading.set(record, 0);
    }
  }

  attempted(attempts: Attempt[]): void {
    const time = now();
    for (const { randomId } of attempts) {
      const entry = this.#outbox.entries.get(randomId);
      if (!entry) continue;
      const record = this.#touch(entry, time);
      record.sentAt ??= time;
      if (record.history.push({ n: entry.attempts, at: time }) > MAX_HISTORY) record.history.shift();
    }
  }

  /** Returns the shortest round trip among them. */
  answered(outcomes: Outcome[]): number {
    const time = now();
    let roundTripMs = Infinity;
    for (const outcome of outcomes) {
      const record = this.records.get(outcome.randomId);
      const attempt = record?.history.at(-1);
      if (!record || !attempt) continue;
      if (outcome.status !== 'retry' && (!attempt.outcome || attempt.outcome === 'sent'))
        roundTripMs = Math.min(roundTripMs, time - attempt.at);
      if (outcome.status === 'sent') {
        this.#confirm(record, 'reply', time);
        if (outcome.repeat) this.#noteRepeat(record);
      } else if (!attempt.outcome) {
        attempt.endedAt = time;
        attempt.outcome = outcome.status;
        if ('error' in outcome) attempt.error = outcome.error;
        if ('waitMs' in outcome) attempt.waitMs = outcome.waitMs;
        record.version = this.#versions.next();
      }
    }
    return roundTripMs;
  }

  confirmed(confirmations: Partial<Confirmation>[], by: ConfirmedBy): void {
    const time = now();
    for (const { randomId } of confirmations) {
      const record = randomId && this.records.get(randomId);
      if (record) this.#confirm(record, by, time);
    }
  }

  /** The connection has ended, and with it every attempt in flight. */
  interrupted(): void {
    const time = now();
    for (const record of this.records.values()) {
      const attempt = record.history.at(-1);
      if (!attempt || attempt.outcome) continue;
      attempt.endedAt = time;
      attempt.outcome = 'lost';
      record.version = this.#versions.next();
    }
  }

  committed({ changed, removed }: OutboxChanges): void {
    const time = now();
    for (const entry of changed) {
      const record = this.#touch(entry, time);
      if (!entry.files) continue;
      if (needsUpload(entry)) this.#uploading.set(record, -1);
      else if (this.#uploading.delete(record)) record.uploadedAt = Math.min(time, record.sentAt ?? time);
    }
    for (const [entry, { state }] of removed) {
      const record = this.#touch(entry, time);
      record.ending = state;
      record.settledAt ??= time;
      record.left = ++this.left;
      record.bytes = entry.size + weigh(entry.result);
      if (entry.files) this.#uploading.delete(record);
      this.#settled.set(record.left, record);
      this.#settledBytes += record.bytes;
    }
    while (this.#settled.size > MAX_SETTLED || this.#settledBytes > MAX_SETTLED_BYTES) this.#forgetOldest();
  }

  /** Oldest change first. */
  since(version: number): EntryRecord[] {
    for (const [record, seen] of this.#uploading) {
      const loaded = record.entry.files?.reduce((sum, file) => sum + (file.loaded ?? 0), 0) ?? 0;
      if (loaded === seen) continue;
      this.#uploading.set(record, loaded);
      record.version = this.#versions.next();
    }
    const changed: EntryRecord[] = [];
    for (const record of this.records.values()) if (record.version > version) changed.push(record);
    return changed.sort((a, b) => a.version - b.version);
  }

  #touch(entry: Entry, time: number): EntryRecord {
    let record = this.records.get(entry.randomId);
    if (record?.entry !== entry) {
      record = {
        entry,
        version: 0,
        history: [],
        savedAt: time,
        uploadedAt: undefined,
        sentAt: undefined,
        settledAt: undefined,
        confirmedBy: undefined,
        repeat: undefined,
        ending: undefined,
        left: undefined,
        bytes: 0,
      };
      this.records.set(entry.randomId, record);
    }
    record.version = this.#versions.next();
    return record;
  }

  #confirm(record: EntryRecord, by: ConfirmedBy, time: number): void {
    if (record.settledAt !== undefined) return;
    record.settledAt = time;
    record.confirmedBy = by;
    record.version = this.#versions.next();
    const attempt = record.history.at(-1);
    if (!attempt || attempt.outcome) return;
    attempt.endedAt = time;
    attempt.outcome = 'sent';
  }

  #noteRepeat(record: EntryRecord): void {
    if (record.repeat) return;
    record.repeat = true;
    record.version = this.#versions.next();
    this.#log.add({ kind: 'repeat', randomId: record.entry.randomId, lane: record.entry.lane });
  }

  #forgetOldest(): void {
    const record = this.#settled.get(++this.forgotten) as EntryRecord;
    const { randomId } = record.entry;
    this.#settled.delete(this.forgotten);
    this.#settledBytes -= record.bytes;
    if (this.records.get(randomId) === record) this.records.delete(randomId);
  }
}

/** Roughly the size of a value as JSON, without the cost of writing it out. */
function weigh(value: Json | undefined): number {
  if (typeof value === 'string') return value.length;
  let bytes = 8;
  if (typeof value === 'object' && value) for (const child of Object.values(value)) bytes += weigh(child);
  return bytes;
}
