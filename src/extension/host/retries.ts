/** Tells an app's retry from a second message with the same text. No I/O happens here. */

/** A send this soon after the user typed and submitted something is that submission. */
const TYPED_MS = 1000;
/** An app gives a request at least this long before it tries again. */
const MIN_TIMEOUT_MS = 1000;

export interface Arrival {
  /** Names the document that made the call. */
  page: string;
  at: number;
  hasId: boolean;
  /** How long ago the user typed and submitted something, if no earlier send accounts for it. */
  typedMsAgo?: number;
}

export interface Earlier extends Arrival {
  /** `abandoned`: the call was aborted or got a refusal, so the app believes that it failed. */
  call: 'held' | 'abandoned' | 'answered';
}

/** Both requests have the same fingerprint. */
export function isRetry(earlier: Earlier, next: Arrival): boolean {
  if (next.hasId) return true;
  if (next.page !== earlier.page || earlier.call === 'answered') return false;
  if (earlier.call === 'abandoned') return !wasTyped(next);
  // The app may have timed out without aborting. Only the user's hands tell that from a script that sends twice.
  return wasTyped(earlier) && next.typedMsAgo === undefined && next.at - earlier.at >= MIN_TIMEOUT_MS;
}

function wasTyped({ typedMsAgo = Infinity }: Arrival): boolean {
  return typedMsAgo < TYPED_MS;
}
