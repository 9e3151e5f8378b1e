import { getOrCreate } from '../collections.ts';
import type { Sql } from '../sql/database.ts';
import { type Head, isAt, type Log } from './log.ts';
import { channelsChangedBy, type LogRow } from './log-row.ts';
import { keepReadable, readChannels } from './members.ts';
import { isSeq, ownKeys } from './names.ts';
import type { LiveStream, Subscriber } from './subscriber.ts';

/** What the hub must do to match one committed state. */
export interface Sync {
  /** A live stream without rows cannot be continued: its place in the log is pruned, or from another history. */
  moves: { live: LiveStream; rows: LogRow[]; head: Head }[];
  /** Subscribers whose right to read a channel may have changed. */
  readers: { subscriber: Subscriber; key: string; canRead: boolean }[];
  starts: { subscriber: Subscriber; keys: string[] }[];
  /** For the keys of `readers` and `starts`. */
  headOf(key: string): Head;
}

export async function readSync(
  sql: Sql,
  log: Log,
  stale: LiveStream[],
  arrivals: Subscriber[],
): Promise<Sync> {
  const moves = await readMoves(sql, log, stale);
  const readers = await checkReaders(sql, moves);
  const channels = await readChannels(sql, [...new Set(arrivals.map(({ account }) => account))]);
  const starts = arrivals.map((subscriber) => ({
    subscriber,
    keys: ownKeys(subscriber.account).concat(channels.get(subscriber.account) ?? []),
  }));
  const keys = new Set([...readers.map(({ key }) => key), ...starts.flatMap((start) => start.keys)]);
  return { moves, readers, starts, headOf: await log.readHeads(sql, keys) };
}

async function readMoves(sql: Sql, log: Log, liveStreams: LiveStream[]): Promise<Sync['moves']> {
  const keys = liveStreams.map((live) => live.key);
  const headOf = await log.readHeads(sql, keys);
  const moved = liveStreams.filter(({ key, head }) => !isAt(head, headOf(key)));
  const spans = moved.map(({ key, head }) => ({ key, from: head, to: headOf(key) }));
  const slices = await log.readEachAfter(sql, spans);
  return moved.map((live, index) => ({ live, head: headOf(live.key), rows: slices[index] ?? [] }));
}

/**
 * A channel that someone has left is checked as well as the leaver's `seq`: news of the next post can arrive before
 * news of the leave.
 */
async function checkReaders(sql: Sql, moves: Sync['moves']): Promise<Sync['readers']> {
  const doubts = moves.flatMap(({ live, rows, head }) => {
    const keys = isSeq(live.key) ? channelsChangedBy(rows) : [];
    if (head.leaves !== live.head.leaves) keys.push(live.key);
    return keys.flatMap((key) => Array.from(live.subscribers, (subscriber) => ({ subscriber, key })));
  });
  const asked = new Map<string, Set<string>>();
  for (const { subscriber, key } of doubts) getOrCreate(asked, subscriber.account, () => new Set()).add(key);
  const readable = await keepReadable(sql, asked);
  return doubts.map(({ subscriber, key }) => ({
    subscriber,
    key,
    canRead: Boolean(readable.get(subscriber.account)?.has(key)),
  }));
}
