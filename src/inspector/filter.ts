import { isSettled, needsUser, PHASES, phaseOf } from './explain.ts';
import type { EntryRow } from './hook/model.ts';

export const GROUPS = {
  all: { label: 'All', has: () => true },
  waiting: { label: 'Waiting', has: (row: EntryRow) => row.state === 'queued' },
  stopped: { label: 'Failed or unknown', has: needsUser },
  settled: { label: 'Settled', has: isSettled },
};

export type Group = keyof typeof GROUPS;

const fold = (text: string) => text.normalize('NFKC').toLowerCase();
const searchable = new WeakMap<EntryRow, string>();

function textOf(row: EntryRow): string {
  const { text, name, lane, randomId, tab, error, files = [] } = row;
  const fields = () => [text, name, lane, randomId, tab, error?.code, ...files.map((file) => file.name)];
  const folded = searchable.get(row) ?? fold(fields().join('\n'));
  searchable.set(row, folded);
  return folded;
}

function matchesTerm(row: EntryRow, term: string): boolean {
  if (term.startsWith('-') && term.length > 1) return !matchesTerm(row, term.replace(/^-+/, ''));
  if (term.startsWith('lane:')) return fold(row.lane).includes(term.slice('lane:'.length));
  if (term.startsWith('is:')) return fold(PHASES[phaseOf(row)].label).includes(term.slice('is:'.length));
  return textOf(row).includes(term);
}

/** Every word must match. `lane:` and `is:` narrow a word to one column, and `-` negates it. */
export function matcher(query: string): (row: EntryRow) => boolean {
  const terms = fold(query).split(/\s+/).filter(Boolean);
  return (row) => terms.every((term) => matchesTerm(row, term));
}
