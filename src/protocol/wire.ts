/** What worker and server say to each other. docs/protocol.md is the specification. */
import type { Failure } from './errors.ts';
import { isCount, isObject, type Json } from './json.ts';

export const PROTOCOL_VERSION = 1;

/** A place in a stream. The tag is the random mark of the log row at `pts`, or a backend's opaque cursor. */
export interface Cursor {
  pts: number;
  tag: string;
}

/** The server's word that a send took effect. */
export interface Confirmation<Result = Json> {
  randomId: string;
  result?: Result;
}

/** One stored change. `randomId` and `result` are present only for the account whose send caused it. */
export interface Update<Data = Json, Result = Json> extends Partial<Confirmation<Result>> {
  stream: string;
  pts: number;
  /** How far this update moves the stream. Defaults to 1. */
  count?: number;
  tag?: string;
  data: Data;
  /** On the `seq` stream: the account can now read this stream. */
  join?: string;
  /** On the `seq` stream: the account can no longer read this stream. */
  leave?: string;
}

export type Difference<Data = Json, Item = Data, Result = Json> =
  | { type: 'empty' }
  | { type: 'difference'; updates: Update<Data, Result>[] }
  /** Part of the difference; `head` is the stream's newest pts. */
  | { type: 'slice'; updates: Update<Data, Result>[]; head: number }
  /**
   * The cursor is absent, pruned or from another history: start again from this snapshot. On the `seq` stream,
   * `channels` are the streams that the account has joined and not left.
   */
  | {
      type: 'tooLong';
      cursor: Cursor;
      snapshot: Item[];
      confirmed?: Confirmation<Result>[];
      channels?: string[];
      /** The snapshot may leave out what a query can fetch. */
      brief?: boolean;
    }
  /** The account may not read the stream. */
  | { type: 'gone' };

export interface SentFile {
  name: string;
  type: string;
  size: number;
  /** What the upload returned. */
  media: Json;
}

/** One try at delivering an entry. */
export interface WireAttempt<Payload = Json> {
  randomId: string;
  lane: string;
  payload: Payload;
  files?: SentFile[];
  /** Raised by the user's retry of a rejected entry. Defaults to 0. */
  generation?: number;
  /** The lane's previous unanswered entry. This one may run only once that has a stored outcome. */
  after?: string;
  afterGeneration?: number;
  /** Tombstone the key instead of running the payload. */
  cancel?: boolean;
  /** The wait for a newer server is over: reject an unknown operation, in place of asking for a retry. */
  lastTry?: boolean;
}

/** An attempt as a transport gets it. The added fields are not for the wire. */
export interface Attempt<Payload = Json> extends WireAttempt<Payload> {
  /** An earlier attempt may have taken effect. */
  inDoubt?: boolean;
  /** If it can't start within this time, answer `retry` with `unsent`: the server may forget the key meanwhile. */
  repeatWithinMs?: number;
  /** For a check: how long the entry has been queued. */
  waitedMs?: number;
  /** The dedup scope that it was recorded under. See `LinkHost.dedupScope`. */
  scope?: string;
  /** The generation at which a `retry` with the code `key-spent` asked for a new idempotency key. */
  keyGeneration?: number;
}

export type Outcome<Result = Json> =
  | (Confirmation<Result> & {
      status: 'sent';
      /** The last update that the send caused and this account can read. */
      at?: { stream: string; pts: number };
      /** The server already had it. */
      repeat?: boolean;
    })
  | {
      status: 'rejected';
      randomId: string;
      error: Failure;
      /** The server's own word about this key, so it holds for earlier attempts too. A proxy's refusal is not. */
      conclusive?: boolean;
      repeat?: boolean;
    }
  /** The attempt may have taken effect, and repeating it would not tell. */
  | { status: 'unknown'; randomId: string; error: Failure }
  | {
      status: 'retry';
      randomId: string;
      error: Failure;
      waitMs?: number;
      /** This attempt certainly had no effect, so a repeat is safe even where nothing deduplicates. */
      unsent?: boolean;
    }
  | { status: 'cancelled'; randomId: string };

/** The newest pts of each named stream. */
export type Heads = Record<string, number>;

export const isHeads = (value: unknown): boolean => isObject(value) && Object.values(value).every(isCount);

export interface WantedDifference {
  stream: string;
  cursor?: Cursor;
  /** Nobody is looking at the stream, so its snapshot may be a brief one. */
  brief?: boolean;
}

export interface FoundDifference {
  stream: string;
  /** The pts that it follows, if it was asked for with a cursor. */
  from?: number;
  value: Difference;
  /** The next slice comes unasked. */
  more?: boolean;
}

export type ClientFrame =
  | {
      t: 'hello';
      version: number;
      account: string;
      device: string;
      epoch: number;
      token?: string;
      /** Parts may come as binary messages, which Chromium takes in three times faster than text. */
      binary?: boolean;
      cursors: Record<string, Cursor>;
      /** Offers the additions of docs/protocol.md. A server that takes them answers `admitted`, and serves these. */
      frames?: ClientFrame[];
      /** Stands for the cursors of channels. */
      digest?: number[];
    }
  | { t: 'send'; sends: WireAttempt[] }
  | { t: 'difference'; id: number; stream: string; cursor?: Cursor }
  /** With `rush`, a modest backlog may come all at once, before the link has shown what it can carry. */
  | { t: 'differences'; id: number; wanted: WantedDifference[]; rush?: boolean }
  /**
   * With `streams`, the answer's `at` is the pts of each that the account can read, as of the state that it shows.
   * With `past` too, the answer has a value only if one of them is past that pts.
   */
  | { t: 'query'; id: number; name: string; params: Json; streams?: string[]; past?: number }
  | { t: 'signal'; data: Json }
  | { t: 'ping'; id: number }
  | { t: 'ack'; parts: number };

export type ServerFrame =
  | { t: 'admitted' }
  /** A stream in `tags` is named for its bucket of the digest, and may be just where the client's cursor is. */
  | { t: 'welcome'; behind: Heads; tags?: Record<string, string> }
  | { t: 'differences'; id: number; found: FoundDifference[] }
  | { t: 'ack'; parts: number }
  | { t: 'results'; results: Outcome[] }
  | { t: 'updates'; updates: Update[] }
  | { t: 'answer'; id: number; value?: Json | Difference; at?: Heads; error?: Failure }
  | { t: 'signal'; data: Json }
  | { t: 'pong'; id: number; heads: Heads }
  | { t: 'alive' }
  | { t: 'error'; error: Failure; waitMs?: number };
