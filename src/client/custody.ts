/**
 * Who has an entry, as one tab knows it.
 *
 *       send()            stored, placed, confirmed
 *     --------> offered ----------------------------> saved <---- stored (another tab's, or a restored one)
 *                |   ^                                 | ^
 *       stranded v   | the user's retry       stranded | | stored, placed: an owner had it after all
 *               stranded <-----------------------------+ |
 *                   +------------------------------------+
 *
 * From any of them, its settlement removes it.
 */
import type { Draft, Entry } from '../core/entry.ts';
import { isStopped, type OutboxEntry } from '../core/outbox-entry.ts';
import { idFor, withParentId } from '../core/parents.ts';
import type { Failure } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';

export type Held =
  /** On its way to the owner. `draft` is the one in its command. */
  | { custody: 'offered'; entry: OutboxEntry; blobs: Blob[] | undefined; draft: Draft }
  /** Only this tab has it, and a retry offers it again. */
  | { custody: 'stranded'; entry: OutboxEntry; blobs: Blob[] | undefined; draft?: undefined }
  | { custody: 'saved'; entry: OutboxEntry; blobs?: undefined; draft?: undefined };

export type EntryEvent =
  | { t: 'stored'; stored: Entry }
  /** It was saved just as the tab drafted it. */
  | { t: 'placed'; place: Pick<Entry, 'order' | 'createdAt' | 'attempts' | 'tab'> }
  | { t: 'confirmed'; result: Json | undefined }
  /** `pendingDelayMs` has passed. */
  | { t: 'waited' }
  /** `mayBeSent` unless it is certain that no owner ever saved it. */
  | { t: 'stranded'; error: Failure; mayBeSent: boolean }
  | { t: 'parentSent'; randomId: string; id: Json };

export function offered(draft: Draft, blobs: Blob[] | undefined, localId: number): Held {
  const key = draft.randomId;
  return {
    custody: 'offered',
    blobs,
    draft,
    entry: { key, id: idFor(key), localId, state: 'sending', ...draft },
  };
}

/** Returns `held` itself if nothing that is shown has changed. */
export function next(held: Held, event: EntryEvent): Held {
  const { entry } = held;
  switch (event.t) {
    case 'stored': {
      const { stored } = event;
      // `sent` is final. An owner that died before storing the confirmation leaves a successor that knows less.
      if (entry.state === 'sent' && held.custody === 'saved') return held;
      const waiting = entry.state === 'sending' && !stored.restored ? 'sending' : 'pending';
      const state = stored.state === 'queued' ? waiting : stored.state;
      const { key, localId } = entry;
      return { custody: 'saved', entry: { ...stored, key, id: idFor(key, stored.result), localId, state } };
    }
    case 'placed': {
      // In place, because a new object would make the page draw every new message twice. An entry that a view's
      // overlay has put into its value is frozen with that value.
      const kept = Object.isFrozen(entry) ? { ...entry } : entry;
      Object.assign(kept, event.place);
      return {
        custody: 'saved',
        entry: isStopped(kept) ? { ...kept, state: 'pending', error: undefined } : kept,
      };
    }
    case 'confirmed': {
      const { result = entry.result } = event;
      const sent = {
        id: idFor(entry.key, result),
        result,
        error: undefined,
        cancelling: undefined,
        doubt: undefined,
      };
      return { custody: 'saved', entry: { ...entry, ...sent, state: 'sent' } };
    }
    case 'waited':
      return entry.state === 'sending' ? { ...held, entry: { ...entry, state: 'pending' } } : held;
    case 'stranded': {
      const doubt = entry.doubt || event.mayBeSent ? { accepted: { at: entry.shownAt } } : undefined;
      const stranded = {
        state: doubt ? 'unknown' : 'failed',
        error: event.error,
        frozen: true,
        doubt,
      } as const;
      return { custody: 'stranded', blobs: held.blobs, entry: { ...entry, ...stranded } };
    }
    case 'parentSent':
      return { ...held, entry: { ...entry, ...withParentId(entry, event.randomId, event.id) } };
  }
}

/** For offering a stranded entry again. */
export function toDraft(entry: OutboxEntry): Draft {
  const { randomId, lane, payload, size, files, parent, references, maxAgeMs, clears, frozen, doubt } = entry;
  return {
    randomId,
    lane,
    payload,
    size,
    shownAt: Date.now(),
    files,
    parent,
    references,
    maxAgeMs,
    clears,
    frozen,
    doubt,
  };
}
