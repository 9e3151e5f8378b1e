/** Says what each entry is doing and why, in one sentence. It mirrors the decisions of `core/lanes.ts`. */
import type { Failure } from '../protocol/errors.ts';
import { formatCountdown } from './format.ts';
import type { ConfirmedBy, EntryRow, LaneRow } from './hook/model.ts';
import type { Snapshot } from './hook/source.ts';

export type Tone = 'busy' | 'idle' | 'warn' | 'bad' | 'good';

/** `plain` is for someone who only wants to know whether it got through. */
export const PHASES = {
  sending: { label: 'In flight', plain: 'Sending', tone: 'busy' },
  uploading: { label: 'Uploading', plain: 'Uploading', tone: 'busy' },
  cancelling: { label: 'Cancelling', plain: 'Cancelling', tone: 'busy' },
  queued: { label: 'Queued', plain: 'Waiting', tone: 'idle' },
  retrying: { label: 'Retrying', plain: 'Waiting', tone: 'warn' },
  unknown: { label: 'Unknown', plain: 'May have been sent', tone: 'warn' },
  failed: { label: 'Failed', plain: 'Not sent', tone: 'bad' },
  sent: { label: 'Sent', plain: 'Sent', tone: 'good' },
  cancelled: { label: 'Cancelled', plain: 'Discarded', tone: 'idle' },
  merged: { label: 'Merged', plain: 'Merged', tone: 'idle' },
} as const satisfies Record<string, { label: string; plain: string; tone: Tone }>;

export type Phase = keyof typeof PHASES;

export interface Explanation {
  phase: Phase;
  reason: string;
  /** When it is next attempted, if a timer decides that. */
  retryAt?: number;
  /** The entry that it waits for. */
  behind?: string;
}

const CONFIRMED_BY: Record<ConfirmedBy, string> = {
  reply: "Confirmed by the server's reply.",
  update: 'Confirmed by its own update.',
  difference: 'Confirmed inside a difference.',
  acknowledge: 'Confirmed by the transport.',
};

export const isSettled = ({ state }: EntryRow): boolean =>
  state === 'sent' || state === 'cancelled' || state === 'merged';
export const needsUser = ({ state }: EntryRow): boolean => state === 'failed' || state === 'unknown';
const isUploading = ({ files, cancelling, uploadError }: EntryRow): boolean =>
  !cancelling && !uploadError && !!files?.some((file) => !file.done);

export function uploadPercent({ files = [] }: EntryRow): number {
  const size = files.reduce((sum, file) => sum + file.size, 0);
  const loaded = files.reduce((sum, file) => sum + file.loaded, 0);
  if (files.every((file) => file.done)) return 100;
  return size > 0 ? Math.min(99, Math.floor((100 * loaded) / size)) : 0;
}

export function phaseOf(row: EntryRow): Phase {
  if (row.state !== 'queued') return row.state;
  if (row.cancelling) return 'cancelling';
  if (row.flying) return 'sending';
  if (isUploading(row)) return 'uploading';
  return row.error || row.history.at(-1)?.outcome === 'lost' ? 'retrying' : 'queued';
}

/** Keyed by the arrays of a snapshot, which change only when their rows do. */
const blockersByEntries = new WeakMap<readonly EntryRow[], Map<string, EntryRow>>();
const lanesByRows = new WeakMap<readonly LaneRow[], Map<string, LaneRow>>();

/** The entry whose turn it is. A pipelined lane has already moved past those in flight. */
function blockerOf(lane: string, { entries, owner }: Snapshot): EntryRow | undefined {
  let blockers = blockersByEntries.get(entries);
  if (!blockers) {
    blockers = new Map();
    for (const row of entries) {
      const holdsLane =
        row.state === 'unknown' || (row.state === 'queued' && !(owner.pipelined && row.flying));
      if (holdsLane && !blockers.has(row.lane)) blockers.set(row.lane, row);
    }
    blockersByEntries.set(entries, blockers);
  }
  return blockers.get(lane);
}

function laneOf(lane: string, { lanes }: Snapshot): LaneRow | undefined {
  const byName = lanesByRows.get(lanes) ?? new Map(lanes.map((row) => [row.lane, row]));
  lanesByRows.set(lanes, byName);
  return byName.get(lane);
}

/** An error's message as part of a sentence. An export has only the code. */
function cause(error: Failure | undefined): string {
  const text = error && (error.message || error.code).trim().replace(/\.$/, '');
  return text ? `: ${text}` : '';
}

export function explain(row: EntryRow, snapshot: Snapshot): Explanation {
  return {
    phase: phaseOf(row),
    ...(row.state === 'queued' ? whyQueued(row, snapshot) : { reason: whyStopped(row) }),
  };
}

function whyStopped({ state, repeat, confirmedBy, error }: EntryRow): string {
  if (state === 'cancelled') return 'It was cancelled or discarded.';
  if (state === 'merged') return 'It was folded into an earlier one that had not been attempted.';
  if (state === 'failed') return `It failed${cause(error)}.`;
  if (state === 'unknown') {
    const because = error?.code === 'may-have-been-sent' ? '' : cause(error);
    return `It may have reached the server, and sending it again could double it${because}.`;
  }
  if (repeat) return 'The server already had it, so the retry changed nothing.';
  return confirmedBy ? CONFIRMED_BY[confirmedBy] : 'Confirmed.';
}

type Wait = Omit<Explanation, 'phase'>;

function whyQueued(row: EntryRow, snapshot: Snapshot): Wait {
  if (row.flying) {
    return {
      reason: row.cancelling ? 'Asking the server to withdraw it.' : "Waiting for the server's reply.",
    };
  }
  const blocker = blockerOf(row.lane, snapshot) ?? row;
  const behind = blocker === row ? undefined : blocker.randomId;
  if (blocker.state === 'unknown') {
    return { reason: 'Behind one that may have been sent: retry or discard that one.', behind };
  }
  if (isUploading(row) && !row.error) return { reason: `Its upload is at ${uploadPercent(row)}%.` };
  return (
    whyNoRoute(snapshot) ?? (behind ? { ...whyBehind(blocker, snapshot), behind } : whyFirst(row, snapshot))
  );
}

function whyNoRoute({ faults, connection, now }: Snapshot): Wait | undefined {
  const { state, error, reconnectAt } = connection;
  if (faults.paused) return { reason: 'Sending is paused.' };
  if (faults.offline) return { reason: 'Offline is being simulated.' };
  if (state === 'online') return undefined;
  if (state === 'connecting') return { reason: 'Waiting for the connection.' };
  const problem = state === 'unauthorized' ? 'The server refused the sign-in' : "The server can't be reached";
  const next = reconnectAt ? `trying again in ${formatCountdown(reconnectAt - now)}` : 'trying again now';
  return { reason: `${problem}, ${next}${cause(error)}.`, retryAt: reconnectAt };
}

/** When a timer lets the first entry of a lane go, and whether it is the server's. */
function timerOf(
  row: EntryRow,
  snapshot: Snapshot,
): { retryAt: number; left: string; asked: boolean } | undefined {
  const { notBefore = 0 } = row;
  const retryAt = Math.max(notBefore, laneOf(row.lane, snapshot)?.retryAt ?? 0);
  if (retryAt <= snapshot.now) return undefined;
  // Before any attempt, a wait comes from the transport's own check.
  const asked = retryAt === notBefore && row.attempts > 0;
  return { retryAt, left: formatCountdown(retryAt - snapshot.now), asked };
}

function whyBehind(blocker: EntryRow, snapshot: Snapshot): Wait {
  if (isUploading(blocker)) return { reason: `Behind an upload at ${uploadPercent(blocker)}%.` };
  if (blocker.flying) return { reason: "Behind one that is waiting for the server's reply." };
  const timer = timerOf(blocker, snapshot);
  if (!timer) return { reason: 'Behind an earlier one.' };
  const { retryAt, left, asked } = timer;
  const which = asked ? `that the server asked to wait ${left}` : `that is tried again in ${left}`;
  return { reason: `Behind one ${which}.`, retryAt };
}

function whyFirst(row: EntryRow, snapshot: Snapshot): Wait {
  if (isUploading(row)) {
    return {
      reason: `Its upload was interrupted at ${uploadPercent(row)}% and is tried again${cause(row.error)}.`,
    };
  }
  if (row.uploadError) return { reason: `Its upload failed${cause(row.uploadError)}.` };
  if (row.parent && !row.cancelling) {
    return { reason: 'Waiting for the id of the one it refers to.', behind: row.parent };
  }
  const timer = timerOf(row, snapshot);
  if (timer) {
    const what = timer.asked ? 'The server asked to wait' : 'Trying again in';
    return { reason: `${what} ${timer.left}${cause(row.error)}.`, retryAt: timer.retryAt };
  }
  if (laneOf(row.lane, snapshot)?.checking) return { reason: 'Checking that it is safe to send.' };
  return { reason: 'Next, once the attempts in flight are answered.' };
}
