import { defineView, type OutboxEntry } from 'tabpost';
import { type App, RECENT_NOTES } from './events.ts';

export interface Row {
  from: string;
  text: string;
  /** Present while it is in the outbox. */
  entry?: OutboxEntry<string>;
}

const withEntry = (rows: Row[], entry: OutboxEntry<string>, { account }: { account: string }): Row[] => [
  ...rows,
  { from: account, text: entry.payload, entry },
];

/** The latest notes, then the unconfirmed ones. */
export const board = defineView<App & { state: Row[] }>({
  name: 'board',
  version: 1,
  keyOf: () => 'all',
  initial: () => [],
  apply: (rows, { from, text }) => [...rows, { from, text }].slice(-RECENT_NOTES),
  overlay: withEntry,
  overlayFailed: withEntry,
});
