import { afterEach, expect, test, vi } from 'vitest';
import { Connection } from '../../src/worker/connection.ts';

afterEach(() => vi.useRealTimers());

/** A connection that reopens at once, to a transport whose links are ready after `network.openMs`. */
function connect(openMs) {
  vi.useFakeTimers();
  const network = { openMs, lifetimesMs: [], lifecycle: undefined };
  const reopen = () => {
    connection.nudge();
    connection.maintain(true, true);
  };
  const connection = new Connection(new AbortController().signal, {
    open(lifecycle) {
      const startedAt = performance.now();
      network.lifecycle = lifecycle;
      lifecycle.signal.addEventListener('abort', () =>
        network.lifetimesMs.push(performance.now() - startedAt),
      );
      if (network.openMs < Infinity) setTimeout(lifecycle.ready, network.openMs);
      return {};
    },
    ready() {},
    lost: reopen,
  });
  reopen();
  return { connection, network };
}

test('a link that never becomes ready is given up, mostly early, and the status says why', () => {
  const { connection, network } = connect(Infinity);
  vi.advanceTimersByTime(200_000);
  expect(network.lifetimesMs.map((ms) => ms / 1000)).toEqual([10, 20, 10, 40, 10, 20, 10, 80]);
  expect(connection.report()).toMatchObject({ connection: 'offline', error: { code: 'timeout' } });
});

test('a slow link gets the time that it needs, and at once when it reconnects', () => {
  const { connection, network } = connect(30_000);
  vi.advanceTimersByTime(600_000);
  expect(connection.state).toBe('online');
  expect(network.lifetimesMs).toHaveLength(3);

  network.lifecycle.lost({ code: 'network', message: 'Cut.' });
  vi.advanceTimersByTime(30_000);
  expect(connection.state).toBe('online');
});

test.for([[['main']], [{ isTrusted: true }]])(
  'a link that calls ready(%j) is told what it takes',
  ([behind]) => {
    const { connection, network } = connect(Infinity);
    network.lifecycle.ready(behind);
    expect(connection.report()).toMatchObject({
      connection: 'offline',
      error: { code: 'transport-failed', message: expect.stringContaining('{ main: 0 }') },
    });
  },
);
