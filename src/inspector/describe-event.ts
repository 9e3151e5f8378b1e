import type { FetchReason } from '../core/sequencer.ts';
import type { Tone } from './explain.ts';
import { formatCount, formatSpan } from './format.ts';
import type { TraceEvent } from './hook/model.ts';

export interface EventDescription {
  title: string;
  /** The stream or lane. */
  subject: string;
  reason: string;
  result: string;
  tone: Tone;
}

const FETCH_REASONS: Record<FetchReason, string> = {
  connect: 'Behind on connecting',
  new: 'New stream',
  gap: 'A gap stayed open',
  heartbeat: 'A heartbeat showed it behind',
  reply: 'A reply named a missing update',
  slice: 'The next slice',
  retry: 'The last request failed',
  manual: 'Asked for by hand',
};

const GAP_RESULTS = { reordered: 'Closed by a late update', difference: 'Closed by a difference' };

export function describeEvent(event: TraceEvent): EventDescription {
  switch (event.kind) {
    case 'gap':
      return {
        title: 'Gap',
        subject: event.stream,
        reason: `pts ${formatSpan(event)} missing`,
        result: event.result ? GAP_RESULTS[event.result] : 'Open',
        tone: 'warn',
      };
    case 'difference':
      return {
        title: 'Difference',
        subject: event.stream,
        reason: FETCH_REASONS[event.reason],
        result: differenceResult(event),
        tone: event.result === 'failed' ? 'bad' : event.result ? 'good' : 'busy',
      };
    case 'repeat':
      return {
        title: 'Deduplicated',
        subject: event.lane,
        reason: `${event.randomId.slice(0, 8)} was sent again`,
        result: 'The server already had it',
        tone: 'good',
      };
    case 'lost-reply':
      return {
        title: 'Lost reply',
        subject: event.lane,
        reason: 'Simulated',
        result: `${event.randomId.slice(0, 8)} stays unconfirmed`,
        tone: 'bad',
      };
    case 'dropped-update':
      return {
        title: 'Dropped update',
        subject: event.stream,
        reason: 'Simulated',
        result: `pts ${event.pts} never arrived`,
        tone: 'bad',
      };
    case 'connected':
      return { title: 'Connected', subject: '', reason: '', result: '', tone: 'good' };
    case 'disconnected':
      return {
        title: 'Disconnected',
        subject: '',
        reason: event.error ? event.error.message || event.error.code : 'Closed by the owner',
        result: event.times > 1 ? `${event.times} times in a row` : '',
        tone: event.error ? 'bad' : 'idle',
      };
  }
}

function differenceResult({
  result,
  from,
  to,
  updates = 0,
  error,
}: TraceEvent & { kind: 'difference' }): string {
  if (!result) return 'Waiting for the answer';
  if (result === 'failed') return `Failed: ${error?.message || error?.code}`;
  if (result === 'empty') return 'Nothing was missing';
  if (result === 'gone') return 'Access has ended';
  if (result === 'tooLong')
    return `${from === undefined ? 'Snapshot' : 'Reset from a snapshot'} at pts ${to}`;
  return `${formatCount(updates, 'update')}, pts ${from ?? 0} → ${to}${result === 'slice' ? ', more to come' : ''}`;
}
