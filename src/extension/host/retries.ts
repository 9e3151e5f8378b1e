/** Tells a retry from a second message with the same text. No I/O happens here. */

export interface Arrival {
  /** Names the document that made the call. */
  page: string;
  hasId: boolean;
  /** The press whose text it carries. */
  typed?: string;
}

export interface Earlier extends Arrival {
  /** `abandoned`: the call was aborted or failed, so the app believes that it didn't arrive. */
  call: 'held' | 'abandoned' | 'answered';
}

/** Both requests have the same fingerprint. */
export function isRetry(earlier: Earlier, next: Arrival): boolean {
  // What looks like a message's id may be the page's, or its user's.
  if (next.hasId) return !next.typed || !earlier.typed || next.typed === earlier.typed;
  if (next.page !== earlier.page || earlier.call === 'answered' || next.typed !== earlier.typed) return false;
  // The app may have timed out without aborting. Only the user's hands tell that from a script that sends twice.
  return earlier.call === 'abandoned' || next.typed !== undefined;
}
