import type { Cursor, Difference, WantedDifference } from '../../protocol/wire.ts';
import type { Engine } from '../engine.ts';
import { RetryError, TOO_MANY_SOCKETS } from '../errors.ts';
import type { Subscriber } from './subscriber.ts';

/**
 * Yields a stream's differences from a cursor on, for as long as the caller listens. It reads the log at the caller's
 * pace and a push only wakes it, so a slow reader queues nothing.
 */
export async function* follow(
  engine: Engine,
  { account, stream, cursor: start }: WantedDifference & { account: string },
  signals: AbortSignal[],
): AsyncGenerator<Difference> {
  let cursor: Cursor | undefined = start;
  let hasNews = false;
  let isOver = signals.some((signal) => signal.aborted);
  let resume = () => {};
  const wake = () => {
    hasNews = true;
    resume();
  };
  // Not left to `finally`, which never runs if the caller abandons the generator at a yield.
  const stop = () => {
    isOver = true;
    engine.hub.unsubscribe(subscriber);
    engine.intake.remove(account, source);
    engine.disconnects.unwatch(account, source);
    for (const signal of signals) signal.removeEventListener('abort', stop);
    wake();
  };
  const subscriber: Subscriber = {
    account,
    start: wake,
    updates: wake,
    signal() {},
    lost: stop,
  };
  const source = { throttle() {}, revoke: stop };
  if (!engine.intake.add(account, source))
    throw new RetryError(TOO_MANY_SOCKETS.code, TOO_MANY_SOCKETS.message);
  for (const signal of signals) signal.addEventListener('abort', stop);
  engine.disconnects.watch(account, source);
  engine.hub.subscribe(subscriber);
  try {
    while (!isOver) {
      if (!hasNews) {
        await new Promise<void>((resolve) => {
          resume = resolve;
        });
        continue;
      }
      hasNews = false;
      const difference: Difference = JSON.parse(await engine.difference(account, { stream, cursor }));
      if (difference.type === 'empty' || isOver) continue;
      if (difference.type === 'slice') hasNews = true;
      if (difference.type === 'tooLong') cursor = difference.cursor;
      else if (difference.type !== 'gone') {
        const { pts, tag } = difference.updates.at(-1) as Cursor;
        cursor = { pts, tag };
      }
      yield difference;
      if (difference.type === 'gone') return;
    }
  } finally {
    stop();
  }
}
