import type { Failure } from '../protocol/errors.ts';
import type { OwnerMessage } from '../worker/api.ts';

export const CLOSED: Failure = { code: 'closed', message: 'This client is closed. Call connect() again.' };
export const OUTDATED: Failure = {
  code: 'outdated',
  message: 'Another version of this app has taken over. Reload the page.',
};
export const STUCK: Failure = {
  code: 'worker-unavailable',
  message: 'The worker is stuck. Close the tabs of this app.',
};

/**
 * Where a tab stands with the owner. Every phase can lead to `away` and to `closed`.
 *
 *     away --shown--> seeking --announced--> greeting --welcome--> joined
 *                        ^                    ^  |                   |
 *                        +---- owner lost ----|--+-------------------+
 *                                   announced |  | given up          |
 *                                           failed <-----------------+
 */
export type Phase =
  /** No owner is known. Commands and calls wait. */
  | { is: 'seeking'; owner?: undefined }
  | { is: 'greeting'; owner: string; helloId: number }
  | { is: 'joined'; owner: string }
  /** There is no point in waiting, so commands and calls fail at once. The tab still looks for an owner. */
  | { is: 'failed'; owner?: string; error: Failure }
  /** The page is closing or in bfcache. Commands are stashed. */
  | { is: 'away'; owner?: undefined }
  | { is: 'closed'; owner?: undefined; error: Failure };

export type PhaseEvent =
  /** `helloId` is for the hello that the message may call for. */
  | { t: 'heard'; from: string; message: OwnerMessage; helloId: number }
  | { t: 'ownerLost' | 'hidden' | 'shown' | 'closed' }
  | { t: 'givenUp'; error: Failure };

/** Returns the same object when the event changes nothing. */
export function nextPhase(phase: Phase, event: PhaseEvent): Phase {
  if (phase.is === 'closed') return phase;
  if (event.t === 'closed') return { is: 'closed', error: CLOSED };
  if (phase.is === 'away') return event.t === 'shown' ? { is: 'seeking' } : phase;
  switch (event.t) {
    case 'hidden':
      return { is: 'away' };
    case 'ownerLost':
      return phase.is === 'failed' ? { is: 'failed', error: phase.error } : { is: 'seeking' };
    case 'givenUp':
      return { is: 'failed', owner: phase.owner, error: event.error };
    case 'heard':
      return afterMessage(phase, event);
    default:
      return phase;
  }
}

function afterMessage(phase: Phase, { from, message, helloId }: PhaseEvent & { t: 'heard' }): Phase {
  const greeting: Phase = { is: 'greeting', owner: from, helloId };
  if (message.t === 'owner') return from !== phase.owner || message.again ? greeting : phase;
  if (from !== phase.owner) return phase;
  if (message.t === 'outdated') return { is: 'failed', owner: from, error: OUTDATED };
  // It is back after missing its deadlines.
  if (phase.is === 'failed' && phase.error === STUCK) return greeting;
  const isWelcome = phase.is === 'greeting' && message.t === 'welcome' && message.id === phase.helloId;
  return isWelcome ? { is: 'joined', owner: from } : phase;
}

/**
 * Whether a worker's failure is this tab's concern. A former owner's can arrive after its successor's
 * announcement. One that failed before it became the owner has no id.
 */
export function isConcerned(phase: Phase, from: string): boolean {
  return !from || !phase.owner || from === phase.owner;
}
