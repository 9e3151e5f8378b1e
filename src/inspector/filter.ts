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

type Test = (row: EntryRow) => boolean;

function textOf(row: EntryRow): string {
  let folded = searchable.get(row);
  if (folded === undefined) {
    const { text, name, lane, randomId, tab, error, files = [] } = row;
    folded = fold(
      [text, name, lane, randomId, tab, error?.code, ...files.map((file) => file.name)].join('\n'),
    );
    searchable.set(row, folded);
  }
  return folded;
}

function testFor(term: string): Test {
  const [, minus, column, word = ''] = /^(-(?=.))?(?:(lane|is):)?(.*)$/s.exec(term) ?? [];
  const read = column === 'lane' ? (row: EntryRow) => fold(row.lane) : column === 'is' ? stateOf : textOf;
  return (row) => read(row).includes(word) === !minus;
}

function stateOf(row: EntryRow): string {
  return PHASES[phaseOf(row)].label.toLowerCase();
}

/** Every word must match. `lane:` and `is:` narrow a word to one column, and `-` negates it. */
export function matcher(query: string): Test {
  const tests = fold(query).split(/\s+/).filter(Boolean).map(testFor);
  return (row) => tests.every((test) => test(row));
}
