import type { Rule } from './schema.ts';

const UNITS = [
  ['hour', 3600],
  ['minute', 60],
] as const;

/** What a rule can promise, in plain words. */
export function guarantee(rule: Rule): { title: string; detail: string } {
  if (rule.kind === 'socket') {
    return {
      title: 'Warns if the connection drops a message',
      detail: 'You can then copy its text. Nothing is sent again for you.',
    };
  }
  if (!rule.dedupWindowSeconds) {
    return {
      title: 'Waits out an outage, and asks before resending',
      detail:
        'Messages go out in order, even if you close the tab. If one may already have arrived, you decide.',
    };
  }
  const time = duration(rule.dedupWindowSeconds);
  return rule.dedupCommitted
    ? {
        title: 'Delivered exactly once, in order',
        detail: `The server knows a repeat for ${time}. If a message is still in doubt after that, you are asked.`,
      }
    : {
        title: 'Waits out an outage, and is retried while the server remembers it',
        detail: `That is for ${time}, and then you are asked. A server that restarts may forget sooner, and show it twice.`,
      };
}

export function duration(seconds: number): string {
  const [unit, size] = UNITS.find(([, size]) => seconds % size === 0) ?? ['second', 1];
  return new Intl.NumberFormat('en', { style: 'unit', unit, unitDisplay: 'long' }).format(seconds / size);
}
