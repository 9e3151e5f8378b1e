import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Streams } from '../../src/core/streams.ts';

const update = (pts, count = 1, stream = 's') => ({ stream, pts, count, tag: `t${pts}`, data: pts });
const range = (from, to) => Array.from({ length: to - from + 1 }, (_, i) => from + i);

function streamAt(pts) {
  const streams = new Streams([['s', { pts, tag: `t${pts}` }]]);
  return {
    streams,
    push: (now, ...all) => {
      streams.push(
        all.map((each) => (typeof each === 'number' ? update(each) : each)),
        now,
      );
    },
    delivered: () => streams.takeChanges().items.map((item) => item.pts ?? item.reset),
    requests: (now) => streams.takeFetches(now).due.map(([, { cursor }]) => cursor?.pts),
    answer: (now, difference) => streams.finishFetch('s', difference, now, 0),
  };
}

test('updates that were only reordered come out in order, with no request', () => {
  const stream = streamAt(56);
  stream.push(0, 58);
  stream.push(250, 57);
  stream.push(300, 61, 60, 59);
  expect(stream.delivered()).toEqual([57, 58, 59, 60, 61]);
  expect(stream.requests(10_000)).toEqual([]);
});

test('a gap delivers nothing, and after 500 ms makes one request from the last pts', () => {
  const stream = streamAt(56);
  stream.push(0, 58);
  stream.push(400, 59);
  expect(stream.delivered()).toEqual([]);
  expect(stream.streams.takeFetches(499)).toEqual({ due: [], deadline: 500 });
  expect(stream.requests(500)).toEqual([56]);
  expect(stream.requests(5000)).toEqual([]);
});

test('a repeat is dropped, and a count that does not reach back is a gap', () => {
  const stream = streamAt(132);
  stream.push(0, 132);
  expect(stream.requests(1000)).toEqual([]);
  stream.push(1000, update(140, 5));
  expect(stream.delivered()).toEqual([]);
  stream.push(1100, update(135, 3));
  expect(stream.delivered()).toEqual([135, 140]);
});

test('live updates wait for the difference, even the very next one, whose tag is unchecked', () => {
  const stream = streamAt(10);
  stream.streams.demand('s', 0, 'connect');
  stream.push(0, 11);
  expect(stream.requests(0)).toEqual([10]);
  stream.push(1, 14);
  expect(stream.delivered()).toEqual([]);
  stream.answer(2, { type: 'difference', updates: [11, 12, 13].map((pts) => update(pts)) });
  expect(stream.delivered()).toEqual([11, 12, 13, 14]);
  expect(stream.streams.cursors()).toEqual({ s: { pts: 14, tag: 't14' } });
});

test('a slice that does not advance backs off and shows as stalled', () => {
  const stream = streamAt(10);
  stream.streams.demand('s', 0, 'connect');
  const delays = [];
  for (let now = 0; delays.length < 4; now += delays.at(-1)) {
    expect(stream.requests(now)).toEqual([10]);
    stream.answer(now, { type: 'slice', updates: [update(10)], head: 20 });
    delays.push(stream.streams.takeFetches(now).deadline - now);
  }
  expect(delays).toEqual([125, 250, 500, 1000]);
  expect(stream.streams.progress().stalled).toBe(true);
  expect(stream.delivered()).toEqual([]);
});

test('a pts that the server never reaches is asked about once', () => {
  const stream = streamAt(10);
  stream.push(0, 1e12);
  expect(stream.requests(500)).toEqual([10]);
  stream.answer(501, { type: 'empty' });
  expect(stream.requests(60_000)).toEqual([]);
});

test('at most ten streams are fetched at once', () => {
  const streams = new Streams([]);
  for (const i of range(1, 25)) streams.demand(`c${i}`, 0, 'connect');
  expect(streams.takeFetches(0).due).toHaveLength(10);
  streams.finishFetch('c1', { type: 'gone' }, 0, 0);
  expect(streams.takeFetches(0).due.map(([stream]) => stream)).toEqual(['c11']);
});

test('seq starts and stops the tracking of channels', () => {
  const stream = streamAt(0);
  stream.push(0, { ...update(1), join: 'channel:a' });
  expect(stream.streams.takeFetches(0).due.map(([name]) => name)).toEqual(['channel:a']);
  stream.streams.finishFetch(
    'channel:a',
    { type: 'tooLong', cursor: { pts: 5, tag: 'x' }, snapshot: [] },
    0,
    0,
  );
  stream.push(0, { ...update(2), leave: 'channel:a' });
  expect(stream.delivered()).toEqual([1, 'first', 2, 'gone']);
  expect(Object.keys(stream.streams.cursors())).toEqual(['s']);
});

test('leaving a channel resets it even before its first snapshot, since a page of it may be cached', () => {
  const stream = streamAt(0);
  stream.push(0, { ...update(1), join: 'channel:a' }, { ...update(2), leave: 'channel:a' });
  expect(stream.delivered()).toEqual([1, 2, 'gone']);
});

test('a reset of `seq` drops the channels whose leaving it skipped', () => {
  const cursor = { pts: 1, tag: 't1' };
  const streams = new Streams(
    ['account', 'seq', 'channel:kept', 'channel:left'].map((name) => [name, cursor]),
  );
  const reset = { type: 'tooLong', cursor: { pts: 9, tag: 't9' }, snapshot: [] };
  streams.finishFetch('seq', reset, 0, 0);
  expect(Object.keys(streams.cursors())).toHaveLength(4);
  streams.finishFetch('seq', { ...reset, channels: ['channel:kept'] }, 0, 0);
  expect(Object.keys(streams.cursors())).toEqual(['account', 'seq', 'channel:kept']);
  expect(streams.takeChanges().items.at(-1)).toEqual({ stream: 'channel:left', reset: 'gone', snapshot: [] });
});

test('however updates are dropped, repeated or shuffled, each is delivered once, in order', () => {
  const LAST = 30;
  const step = fc.record({ pts: fc.integer({ min: 1, max: LAST }), waitMs: fc.nat(400), slice: fc.nat(5) });
  const property = fc.property(fc.array(step, { maxLength: 80 }), (steps) => {
    const stream = streamAt(0);
    let now = 0;
    let head = 0;
    let open;
    const serve = (size) => {
      if (open !== undefined) {
        const updates = range(open + 1, Math.min(head, open + size)).map((pts) => update(pts));
        stream.answer(
          now,
          open + size < head ? { type: 'slice', updates, head } : { type: 'difference', updates },
        );
      }
      [open] = stream.requests(now);
    };
    for (const { pts, waitMs, slice } of steps) {
      head = Math.max(head, pts);
      now += waitMs;
      stream.push(now, pts);
      serve(slice);
    }
    head = LAST;
    stream.streams.hint('s', head, now, 'heartbeat');
    for (let round = 0; round < 20; round++, now += 60_000) serve(5);
    expect(stream.delivered()).toEqual(range(1, LAST));
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
