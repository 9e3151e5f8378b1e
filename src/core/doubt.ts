/**
 * Whether some attempt of an entry may have taken effect. No other file decides that.
 *
 *                attempted                 accepted (the user's retry)
 *     (none) ----------------> open ------------------------------------> accepted
 *            <----------------                                             |    ^
 *              neverLeft                                         attempted v    | neverLeft, accepted
 *                                                                     accepted and open
 *
 * From any state, `answered` leads back to none, if the server still remembers every attempt. Nothing else does:
 * not a proxy's refusal, a retry, an expiry or a new login.
 */

/** The first of a run of attempts that got no answer. The server's dedup window starts there at the earliest. */
export interface Unanswered {
  readonly at: number;
  readonly scope?: string;
}

export interface Doubt {
  /** Attempts since the user's last retry. Another follows unasked only while the server would know it as a repeat. */
  readonly open?: Unanswered;
  /** Attempts before that retry, with which the user took the risk of a second effect. */
  readonly accepted?: Unanswered;
}

/** What the server remembers of a key at one moment. */
export interface Memory {
  now: number;
  windowMs: number;
  /** Absent until the transport names one. */
  scope: string | undefined;
}

/** A repeat needs time to travel, so the end of the window is left unused: half of it, and at most this. */
const MAX_MARGIN_MS = 300_000;

export function isInDoubt(entry: { doubt?: Doubt }): boolean {
  return entry.doubt !== undefined;
}

export function attempted(doubt: Doubt | undefined, { now, scope }: Memory): Doubt {
  return doubt?.open ? doubt : { ...doubt, open: { at: now, scope } };
}

/** The attempt that opened the run provably had no effect. */
export function neverLeft(doubt: Doubt | undefined): Doubt | undefined {
  return doubt?.accepted && { accepted: doubt.accepted };
}

export function accepted(doubt: Doubt | undefined): Doubt | undefined {
  return doubt && { accepted: doubt.accepted ?? doubt.open };
}

/** The server says that the key has had no effect, and never will. */
export function answered(doubt: Doubt | undefined, memory: Memory): Doubt | undefined {
  const isCovered = [doubt?.open, doubt?.accepted].every((run) => !run || rememberedForMs(run, memory) > 0);
  return isCovered ? undefined : doubt;
}

/** For how much longer an attempt can safely start. */
export function safeForMs(doubt: Doubt | undefined, memory: Memory): number {
  if (!doubt?.open) return Infinity;
  return rememberedForMs(doubt.open, memory) - Math.min(memory.windowMs / 2, MAX_MARGIN_MS);
}

function rememberedForMs({ at, scope }: Unanswered, memory: Memory): number {
  if (memory.scope !== undefined && memory.scope !== scope) return 0;
  // A clock that was set back hides how much of the window is left.
  return memory.now >= at || memory.windowMs === Infinity ? memory.windowMs - (memory.now - at) : 0;
}
