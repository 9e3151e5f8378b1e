import type { Draft, Entry } from '../core/entry.ts';

/** `sending` shows no icon. It becomes `pending` after a second, and a restored entry starts there. */
export type SendState = 'sending' | 'pending' | 'sent' | 'failed' | 'unknown';

/** An entry as a tab sees it. The owner's fields are absent until it is saved. */
export interface OutboxEntry extends Draft, Partial<Omit<Entry, keyof Draft | 'state'>> {
  /** The randomId. */
  key: string;
  /** For display only. It counts up from 1e9 in each tab. */
  localId: number;
  state: SendState;
}

export function byOrder(a: OutboxEntry, b: OutboxEntry): number {
  return (a.order ?? Number.MAX_VALUE) - (b.order ?? Number.MAX_VALUE) || a.localId - b.localId;
}

export function toDraft({
  randomId,
  lane,
  payload,
  size,
  files,
  parent,
  maxAgeMs,
  frozen,
}: OutboxEntry): Draft {
  return { randomId, lane, payload, size, shownAt: Date.now(), files, parent, maxAgeMs, frozen };
}
