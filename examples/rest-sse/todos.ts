/** What the server, the worker and the page agree on. */
import { defineList, type OutboxEntry } from 'tabpost';

/** What a tab sends, what an update reports, and what a snapshot is made of. */
export type Change =
  | { type: 'add'; id: string; title: string; done?: boolean }
  | { type: 'mark'; id: string; done: boolean }
  | { type: 'remove'; id: string };

export interface App {
  operation: Change;
  update: Change;
}

export interface Todo {
  id: string;
  title: string;
  done: boolean;
  /** A change to it that is still in the outbox: one that has stopped, or else the latest. */
  entry?: OutboxEntry<Change>;
}

export const MAX_TITLE_LENGTH = 200;

function apply(todo: Todo | undefined, change: Change): Todo | undefined {
  if (change.type === 'add') return { id: change.id, title: change.title, done: change.done ?? false };
  return change.type === 'mark' && todo ? { ...todo, done: change.done } : undefined;
}

/** A change that has stopped stays in sight, so that the user can retry or discard it. */
function overlay(todo: Todo | undefined, entry: OutboxEntry<Change>): Todo | undefined {
  const next = todo && isStopped(entry) ? todo : apply(todo, entry.payload);
  return next && { ...next, entry: todo?.entry && isStopped(todo.entry) ? todo.entry : entry };
}

export const isStopped = ({ state }: OutboxEntry<Change>) => state === 'failed' || state === 'unknown';

export const todos = defineList<App & { item: Todo }>({
  name: 'todos',
  version: 1,
  keyOf: () => 'all',
  idOf: (change) => change.id,
  apply,
  overlay,
  overlayFailed: overlay,
});
