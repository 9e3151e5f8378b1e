import type { Json } from '../protocol/json.ts';
import type { Draft, Entry } from './entry.ts';

/** `sending` shows no icon. It becomes `pending` after a second, and a restored entry starts there. */
export type SendState = 'sending' | 'pending' | 'sent' | 'failed' | 'unknown';

/** An entry as a tab sees it. The owner's fields are absent until it is saved. */
export interface OutboxEntry<Payload = Json, Result = unknown extends Payload ? unknown : Json>
  extends Omit<Draft, 'payload'>,
    Partial<Omit<Entry, keyof Draft | 'state' | 'result'>> {
  /** The randomId. */
  key: string;
  payload: Payload;
  result?: Result;
  /** The `id` of its result once it is sent. Until then a provisional id, which other sends may hold in its place. */
  id: string | number;
  /** For display only. It counts up from 1e9 in each tab. */
  localId: number;
  state: SendState;
}

export function byOrder(a: OutboxEntry<unknown>, b: OutboxEntry<unknown>): number {
  return (a.order ?? Number.MAX_VALUE) - (b.order ?? Number.MAX_VALUE) || a.localId - b.localId;
}

/** It waits for the user's retry or discard. */
export function isStopped({ state }: { state: string }): boolean {
  return state === 'failed' || state === 'unknown';
}
