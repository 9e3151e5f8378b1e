import type { OutboxEntry } from '../core/outbox-entry.ts';
import type { Parent } from '../core/parents.ts';
import type { Json } from '../protocol/json.ts';
import type { Cancellation, SendHandle } from './handle.ts';

export interface SendOptions {
  files?: Iterable<Blob>;
  /** Waits for another send, and gets the `id` of its result. */
  parent?: Parent;
  /** If it is never attempted within this time, it fails. By default it waits for as long as it takes. */
  maxAgeMs?: number;
  /** If the lane's last entry with this key still waits for its first attempt, it takes this payload's fields instead. */
  mergeKey?: string;
  /** Keys of `client.local` to remove, in the transaction that saves the send. */
  clears?: Iterable<string>;
}

/** `client.outbox`: the entries of all tabs. */
export interface Outbox<Payload = Json, Result = Json> {
  /** An immutable snapshot, in sending order. The stored entries join it a moment after `connect()`. */
  readonly entries: readonly OutboxEntry<Payload, Result>[];
  subscribe(listener: () => void): () => void;
  /** The entries of all tabs, once they are known. */
  list(): Promise<readonly OutboxEntry<Payload, Result>[]>;
  /** Sends a failed or unknown entry again with the same randomId, or ends a waiting one's backoff. */
  retry(key: string): SendHandle<Result>;
  /** Withdraws an entry, at the server if need be. It is `sent` after all if it had already taken effect. */
  cancel(key: string): Cancellation;
  /** Forgets an entry without asking the server. */
  discard(key: string): Promise<void>;
  /** A file's stored bytes, for a preview. */
  file(key: string, index: number): Promise<Blob | undefined>;
}
