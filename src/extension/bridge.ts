/**
 * The worker orders and stores a site's entries, and the host carries out their attempts, because only it can
 * reach the pages and the cookies. This is what they say to each other.
 */
import type { Attempt, Outcome } from '../protocol/wire.ts';

export type FromWorker =
  | { t: 'hello' }
  /** `link` names the connection, since an answer to an earlier one is stale. */
  | { t: 'check' | 'send'; link: string; attempt: Attempt };

export type FromHost =
  /** `life` is the name of the host's lock. */
  | { t: 'here'; life: string }
  | { t: 'checked'; link: string; randomId: string; outcome?: Outcome }
  | { t: 'outcome'; link: string; outcome: Outcome }
  | { t: 'wake' }
  /** The calls whose text another sign-in must not see. */
  | { t: 'hide'; calls: string[] }
  /** The site was switched off. */
  | { t: 'close' };

export const openBridge = (origin: string): BroadcastChannel =>
  new BroadcastChannel(`tabpost-bridge ${origin}`);

/** The name under which a site's worker announces its life. */
export const workerLife = (origin: string): string => `worker ${origin}`;
