/** Puts what each entry is doing, and the owner's reason for its wait, into one sentence. */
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
  if (isUploading(row) && !row.error) return 'uploading';
  return row.error || row.history.at(-1)?.outcome === 'lost' ? 'retrying' : 'queued';
}

/** Keyed by the arrays of a snapshot, which change only when their rows do. */
const indexes = new WeakMap<readonly unknown[], Map<unknown, unknown>>();

function find<Row, Field extends keyof Row>(
  rows: readonly Row[],
  field: Field,
  value: Row[Field],
): Row | undefined {
  const index = indexes.get(rows) ?? new Map(rows.map((row) => [row[field], row]));
  indexes.set(rows, index);
  return index.get(value) as Row | undefined;
}

/** An error's message as part of a sentence. An export has only the code. */
function cause(error: Failure | undefined): string {
  const text = error && (error.message || error.code).trim().replace(/\.$/, '');
  return text ? `: ${text}` : '';
}

export function explain(row: EntryRow, snapshot: Snapshot): Explanation {
  const wait = row.state === 'queued' ? whyQueued(row, snapshot) : { reason: whyStopped(row) };
  const hold = find(snapshot.holds, 'randomId', row.randomId);
  const reason = hold ? `${wait.reason} Its lost reply holds up the stream ${hold.stream}.` : wait.reason;
  return { phase: phaseOf(row), ...wait, reason };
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
  const lane = find(snapshot.lanes, 'lane', row.lane);
  const first = lane && find(snapshot.entries, 'randomId', lane.randomId);
  const behind = first?.randomId === row.randomId ? undefined : first?.randomId;
  if (first && behind && lane.reason === 'doubt') return { ...whyBehind(first, lane, snapshot), behind };
  if (isUploading(row) && !row.error) return { reason: `Its upload is at ${uploadPercent(row)}%.` };
  const noRoute = whyNoRoute(snapshot);
  if (noRoute || !lane || !first) return noRoute ?? { reason: 'About to be sent.' };
  return behind ? { ...whyBehind(first, lane, snapshot), behind } : whyFirst(row, lane, snapshot);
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

function whyBehind(first: EntryRow, { reason, until }: LaneRow, { now }: Snapshot): Wait {
  const left = formatCountdown((until ?? now) - now);
  const sentences: Partial<Record<LaneRow['reason'], string>> = {
    doubt: 'Behind one that may have been sent: retry or discard that one.',
    upload: `Behind an upload at ${uploadPercent(first)}%.`,
    asked: `Behind one that ${askerOf(first).toLowerCase()} asked to wait ${left}.`,
    backoff: `Behind one that is tried again in ${left}.`,
  };
  return { reason: sentences[reason] ?? 'Behind an earlier one.', retryAt: until };
}

function whyFirst(row: EntryRow, { reason, until }: LaneRow, { now }: Snapshot): Wait {
  const left = formatCountdown((until ?? now) - now);
  const sentences: Partial<Record<LaneRow['reason'], string>> = {
    upload: `Its upload was interrupted at ${uploadPercent(row)}% and is tried again${cause(row.error)}.`,
    parent: 'Waiting for the id of the one it refers to.',
    asked: `${askerOf(row)} asked to wait ${left}${cause(row.error)}.`,
    backoff: `Trying again in ${left}${cause(row.error)}.`,
    check: 'Checking that it is safe to send.',
  };
  return {
    reason: sentences[reason] ?? 'Next, once the attempts in flight are answered.',
    retryAt: until,
    behind: reason === 'parent' ? row.parent : undefined,
  };
}

/** Before any attempt, a wait comes from the transport's own check. */
function askerOf({ attempts }: EntryRow): string {
  return attempts > 0 ? 'The server' : 'The transport';
}
