import type { Failure } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import { MAX_FILE_LABEL_LENGTH } from '../protocol/limits.ts';
import type { Attempt, SentFile } from '../protocol/wire.ts';
import type { Doubt } from './doubt.ts';
import type { LocalValue } from './local-value.ts';
import type { Dependent } from './parents.ts';

export interface EntryFile {
  name: string;
  type: string;
  size: number;
  /** Bytes uploaded so far. */
  loaded?: number;
  /** The uploader's own note on how to go on. */
  resume?: Json;
  media?: Json;
}

/** What a tab knows of a send. */
export interface Draft extends Dependent {
  randomId: string;
  lane: string;
  /** Of the payload, in bytes. */
  size: number;
  /** The tab's clock when `send()` was called. */
  shownAt: number;
  files?: EntryFile[];
  maxAgeMs?: number;
  /** See `SendOptions.mergeKey`. */
  mergeKey?: string;
  /** The removals of local values that are saved with it. */
  clears?: LocalValue[];
  /** It is offered again, and an earlier copy may have been saved and sent, so the payload must not change. */
  frozen?: boolean;
  /** Present while some attempt may have taken effect. A draft has it when storage lost the entry that it was. */
  doubt?: Doubt;
}

/**
 * A send in the outbox, as it is stored.
 *
 *     queued --> sent --> (removed once the stored cursor passes `at`)
 *       |  ^
 *       v  | the user's retry
 *     failed (no attempt took effect), unknown (in doubt)
 */
export interface Entry extends Draft {
  state: 'queued' | 'sent' | 'failed' | 'unknown';
  tab: string;
  /** The sending tab is gone, so every tab shows the entry. */
  restored?: boolean;
  order: number;
  createdAt: number;
  generation: number;
  /** See `Attempt.keyGeneration`. */
  keyGeneration?: number;
  attempts: number;
  /** When a server first said that it doesn't know the operation. */
  unsupportedSince?: number;
  /** The end of the wait that the server asked for. */
  notBefore?: number;
  cancelling?: boolean;
  /** Fails the entry when its turn comes. */
  uploadError?: Failure;
  /** Why it is failed or unknown; while queued, why the last attempt didn't succeed. */
  error?: Failure;
  result?: Json;
  /** Where its update is. A queued entry that has this took effect, and waits only for its result. */
  at?: { stream: string; pts: number };
}

/** How an entry left the outbox. */
export interface Settlement {
  randomId: string;
  state: 'sent' | 'cancelled' | 'merged';
  /** The entry that a merged one became a part of. */
  into?: string;
  result?: Json;
  /** The payload, if no update has told the views of it. They keep its overlay in their state until the next fill. */
  operation?: Json;
  /** What else that overlay may read. */
  fields?: Omit<Entry, 'payload' | 'result'>;
  /** The views may have its effect or a later one, so `operation` only says what to fetch again. */
  unechoed?: boolean;
  /** A reset has passed over its update, so `operation` is only for the records that the reset left with a gap. */
  skipped?: boolean;
}

export function needsUpload(entry: Entry): boolean {
  return entry.files?.some((file) => file.media === undefined) ?? false;
}

/** An entry that release 0.1.0 stored may have labels that fit in no frame. */
function toSentFile({ name, type, size, media }: EntryFile): SentFile {
  const cut = (label: string) => label.slice(0, MAX_FILE_LABEL_LENGTH);
  return { name: cut(name), type: cut(type), size, media } as SentFile;
}

export function toAttempt(entry: Entry, previous: Entry | undefined): Attempt {
  return {
    randomId: entry.randomId,
    lane: entry.lane,
    payload: entry.cancelling ? null : entry.payload,
    files: entry.cancelling ? undefined : entry.files?.map(toSentFile),
    generation: entry.generation || undefined,
    keyGeneration: entry.keyGeneration,
    after: previous?.randomId,
    afterGeneration: previous?.generation || undefined,
    cancel: entry.cancelling,
  };
}
