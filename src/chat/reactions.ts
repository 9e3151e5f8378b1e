import { isObject } from '../protocol/json.ts';
import type { Reaction } from './protocol.ts';

/** A message's reactions in a form that takes a change in constant time, however many people have reacted. */
export type Tally = Map<string, Set<string>>;

export function toTally(reactions: readonly Reaction[] = []): Tally {
  return new Map(reactions.map(({ emoji, users }) => [emoji, new Set(users)]));
}

export function toReactions(tally: Tally): Reaction[] {
  return Array.from(tally, ([emoji, users]) => ({ emoji, users: [...users] }));
}

export function react(tally: Tally, emoji: string, user: string, on: boolean): Tally {
  const users = tally.get(emoji) ?? new Set<string>();
  if (on) tally.set(emoji, users.add(user));
  else if (users.delete(user) && users.size === 0) tally.delete(emoji);
  return tally;
}

export function areReactions(value: unknown): value is Reaction[] {
  return Array.isArray(value) && value.every((each) => isObject(each) && Array.isArray(each.users));
}
