import { isObject } from '../protocol/json.ts';
import type { Reaction } from './protocol.ts';

/** A message's reactions by emoji. One that has changed is a set, which takes further changes in constant time. */
export type Tally = Map<string, Reaction['users'] | Set<string>>;

export function toTally(reactions: readonly Reaction[] = []): Tally {
  return new Map(reactions.map(({ emoji, users }) => [emoji, users]));
}

export function toReactions(tally: Tally): Reaction[] {
  return Array.from(tally, ([emoji, users]) => ({ emoji, users: users instanceof Set ? [...users] : users }));
}

export function react(tally: Tally, emoji: string, user: string, on: boolean): Tally {
  const last = tally.get(emoji);
  const users = last instanceof Set ? last : new Set(last);
  if (on) users.add(user);
  else users.delete(user);
  if (users.size > 0) tally.set(emoji, users);
  else tally.delete(emoji);
  return tally;
}

export function areReactions(value: unknown): value is Reaction[] {
  return Array.isArray(value) && value.every((each) => isObject(each) && Array.isArray(each.users));
}
