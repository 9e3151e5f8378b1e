import { afterEach, expect, test, vi } from 'vitest';
import { Heartbeat } from '../../src/transports/heartbeat.ts';

afterEach(() => vi.useRealTimers());

function welcomed(handshakeMs = 50) {
  vi.useFakeTimers({ now: 0 });
  const controller = new AbortController();
  const link = { pings: [], deadAt: undefined, waiting: false, answers: true };
  const heartbeat = new Heartbeat(
    {
      ping: () => link.pings.push(Date.now()) && link.answers && heartbeat.answered(),
      dead: () => {
        link.deadAt = Date.now();
        controller.abort();
      },
      isWaiting: () => link.waiting,
    },
    handshakeMs,
    controller.signal,
  );
  return { link, heartbeat };
}

test('an idle link is pinged every 20 s', () => {
  const { link } = welcomed();
  vi.advanceTimersByTime(65_000);
  expect(link).toMatchObject({ pings: [20_000, 40_000, 60_000], deadAt: undefined });
});

test('a link whose requests are frequent and answered at once is pinged as often', () => {
  const { link, heartbeat } = welcomed();
  while (Date.now() < 65_000) {
    heartbeat.expectAnswer();
    vi.advanceTimersByTime(3000);
  }
  expect(link.pings).toEqual([20_000, 40_000, 60_000]);
});

test.for([
  [50, 7000],
  [8000, 17_000],
])('a link that opened in %i ms is given up %i ms after an unanswered send', ([handshakeMs, limitMs]) => {
  const { link, heartbeat } = welcomed(handshakeMs);
  vi.advanceTimersByTime(5000);
  Object.assign(link, { waiting: true, answers: false });
  heartbeat.expectAnswer();
  vi.advanceTimersByTime(60_000);
  expect(link.deadAt).toBe(5000 + limitMs);
});

test('any sign of life keeps a link whose pong is late', () => {
  const { link, heartbeat } = welcomed();
  Object.assign(link, { waiting: true, answers: false });
  for (let i = 0; i < 30; i++) {
    vi.advanceTimersByTime(4000);
    heartbeat.heard();
  }
  expect(link.deadAt).toBeUndefined();
});
