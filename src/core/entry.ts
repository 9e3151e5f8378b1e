import type { Failure } from '../protocol/errors.ts';
import type { Json, JsonObject } from '../protocol/json.ts';
import type { Attempt, SentFile } from '../protocol/wire.ts';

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

/** Makes an entry wait for another's real id. */
export interface Parent {
  randomId: string;
  /** The payload field that gets the `id` of the parent's result. */
  field: string;
  /** The entry means nothing without its parent, and is cancelled with it. */
  bound?: boolean;
  /** If the parent was never attempted, these fields go into its payload and the entry is not needed. */
  merge?: JsonObject;
}

/** What a tab knows of a send. */
export interface Draft {
  randomId: string;
  lane: string;
  payload: Json;
  /** Of the payload, in bytes. */
  size: number;
  /** The tab's clock when `send()` was called. */
  shownAt: number;
  files?: EntryFile[];
  parent?: Parent;
  maxAgeMs?: number;
  /** It is offered again, and an earlier copy may have been saved and sent, so the payload must not change. */
  frozen?: boolean;
}

/**
 * A send in the outbox, as it is stored.
 *
 *     queued --> sent --> (removed once the stored cursor passes `at`)
 *       |  ^
 *       v  | the user's retry
 *     failed, unknown
 */
export interface Entry extends Draft {
  state: 'queued' | 'sent' | 'failed' | 'unknown';
  tab: string;
  /** The sending tab is gone, so every tab shows the entry. */
  restored?: boolean;
  order: number;
  createdAt: number;
  generation: number;
  attempts: number;
  /** Set while some attempt may have taken effect. The payload is frozen meanwhile. */
  firstAttemptAt?: number;
  /** The end of the wait that the server asked for. */
  notBefore?: number;
  cancelling?: boolean;
  /** Fails the entry when its turn comes. */
  uploadError?: Failure;
  /** Why it is failed or unknown; while queued, why the last attempt didn't succeed. */
  error?: Failure;
  result?: Json;
  at?: { stream: string; pts: number };
}

/** How an entry left the outbox. */
export interface Settlement {
  randomId: string;
  state: 'sent' | 'cancelled' | 'merged';
  result?: Json;
}

export function needsUpload(entry: Entry): boolean {
  return entry.files?.some((file) => file.media === undefined) ?? false;
}

export function toAttempt(entry: Entry, previous: Entry | undefined): Attempt {
  return {
    randomId: entry.randomId,
    lane: entry.lane,
    payload: entry.cancelling ? null : entry.payload,
    files: entry.cancelling
      ? undefined
      : entry.files?.map(({ name, type, size, media }) => ({ name, type, size, media }) as SentFile),
    generation: entry.generation || undefined,
    after: previous?.randomId,
    afterGeneration: previous?.generation || undefined,
    cancel: entry.cancelling,
  };
}
