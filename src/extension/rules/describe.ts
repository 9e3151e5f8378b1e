import type { Rule } from './schema.ts';

const UNITS = [
  ['hour', 3600],
  ['minute', 60],
] as const;

/** What a rule can promise, in plain words. */
export function guarantee(rule: Rule): { title: string; detail: string } {
  if (rule.kind === 'socket') {
    return {
      title: 'Text kept until it is confirmed',
      detail:
        'If the connection dies first, you are told and can copy your text. Nothing is sent again for you.',
    };
  }
  if (rule.dedupWindowSeconds) {
    return {
      title: 'Delivered exactly once, in order',
      detail: `The server knows a repeat for ${duration(rule.dedupWindowSeconds)}. If a message is still in doubt after that, you are asked.`,
    };
  }
  return {
    title: 'Saved, in order, and asks before resending',
    detail: 'Messages wait out an outage. If one may already have arrived, you decide whether it goes again.',
  };
}

export function duration(seconds: number): string {
  const [unit, size] = UNITS.find(([, size]) => seconds % size === 0) ?? ['second', 1];
  return new Intl.NumberFormat('en', { style: 'unit', unit, unitDisplay: 'long' }).format(seconds / size);
}
