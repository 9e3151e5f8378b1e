import { expect, test } from 'vitest';
import { Pacer, STALL_MS } from '../../src/protocol/pacer.ts';

/** Pours `length` bytes through a link with one queue, and notes how long a short frame would have waited in it. */
function pour({ roundTripMs, bytesPerMs, length, credit = 0 }) {
  const pacer = new Pacer();
  const acksAt = [];
  let [now, freeAt, left, acked, worstWaitMs] = [0, 0, length, 0, 0];
  while (acked < acksAt.length || left > 0) {
    for (let room = pacer.room(credit, now); left > 0 && room > 0; room = pacer.room(credit, now)) {
      const part = Math.min(room, left);
      left -= part;
      pacer.wrote(part, now);
      freeAt = Math.max(freeAt, now) + part / bytesPerMs;
      acksAt.push(freeAt + roundTripMs);
      worstWaitMs = Math.max(worstWaitMs, freeAt - now);
    }
    now = acksAt[acked++];
    pacer.acked(acked, now);
  }
  return { worstWaitMs, tookMs: now, pacer };
}

test.each([
  [200, 1000],
  [200, 10_000],
  [50, 1000],
  [600, 300],
])(
  'at a round trip of %i ms and %i kB/s, the link is kept full and its queue short',
  (roundTripMs, bytesPerMs) => {
    const aloneMs = 100 * roundTripMs;
    const { worstWaitMs, tookMs } = pour({ roundTripMs, bytesPerMs, length: aloneMs * bytesPerMs });
    expect(worstWaitMs).toBeLessThan(roundTripMs + 60);
    expect(tookMs).toBeLessThan(1.15 * aloneMs);
  },
);

test('credit ends once the link has proved slow', () => {
  const credit = 192 * 1024;
  const { pacer, tookMs } = pour({ roundTripMs: 200, bytesPerMs: 50, length: credit, credit });
  pacer.wrote(credit / 4, tookMs);
  expect(pacer.room(credit, tookMs)).toBe(0);
});

test('with no ack, pacing gives way', () => {
  const pacer = new Pacer();
  pacer.wrote(pacer.window, 0);
  expect(pacer.room(0, STALL_MS - 1)).toBe(0);
  expect(pacer.room(0, STALL_MS)).toBeGreaterThan(0);
});
