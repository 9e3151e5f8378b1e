import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { backoffMs, EAGER_RECONNECT } from '../../src/core/backoff.ts';
import { Outbox } from '../../src/core/outbox.ts';

const ONLINE = { checks: false };
const error = { code: 'busy', message: '' };

function makeOutbox(policy = { pipelined: true, cancels: true, dedupWindowMs: () => Infinity }) {
  const outbox = new Outbox([], policy, 0);
  return {
    outbox,
    add: (randomId, fields = {}, now = 0) =>
      outbox.add({ randomId, lane: 'a', payload: {}, size: 2, shownAt: now, ...fields }, 'tab', now),
    take: (now = 0) => outbox.lanes.take(now, ONLINE).attempts.map(({ randomId }) => randomId),
    answer: (randomId, status, now = 0, fields = {}) =>
      outbox.answer({ randomId, status, error, ...fields }, now, 1),
    state: (randomId) => outbox.entries.get(randomId)?.state,
  };
}

test('a lane is pipelined, and each send names the one before it', () => {
  const { outbox, add } = makeOutbox();
  for (const id of ['1', '2', '3']) add(id);
  add('other', { lane: 'b' });
  const { attempts } = outbox.lanes.take(0, ONLINE);
  expect(attempts.map(({ randomId, after }) => [randomId, after])).toEqual([
    ['1', undefined],
    ['2', '1'],
    ['3', '2'],
    ['other', undefined],
  ]);
});

test('a lane rewinds only when everything in flight is answered, and after its backoff', () => {
  const { add, take, answer } = makeOutbox();
  add('1');
  add('2');
  take();
  answer('1', 'retry');
  expect(take(1000)).toEqual([]);
  answer('2', 'retry');
  expect(take(249)).toEqual([]);
  expect(take(250)).toEqual(['1', '2']);
});

test('through a minute of failures, new sends do not reset the backoff', () => {
  const { add, take, answer } = makeOutbox();
  const attemptTimes = [];
  for (let now = 0; now < 65_000; now += 50) {
    add(`m${now}`, {}, now);
    const ids = take(now);
    if (ids.length > 0) attemptTimes.push(now);
    for (const id of ids) answer(id, 'retry', now);
  }
  expect(attemptTimes).toEqual([0, 250, 750, 1750, 3750, 7750, 15_750, 31_750, 61_750]);
});

test("waking ends the longest backoff at once, but not the server's wait", () => {
  const { outbox, add, take, answer } = makeOutbox();
  add('slow');
  add('told', { lane: 'b' });
  take();
  outbox.lanes.get('a').failures = 20;
  answer('slow', 'retry');
  answer('told', 'retry', 0, { waitMs: 12_000 });
  expect(take(1000)).toEqual([]);
  outbox.lanes.wake();
  expect(take(1000)).toEqual(['slow']);
  expect(outbox.lanes.deadline).toBe(12_000);
});

test('a failed upload keeps its place until its turn, and then the lane goes on', () => {
  const { outbox, add, take, state } = makeOutbox();
  add('before');
  const photo = add('photo', { files: [{ name: 'p', type: '', size: 1 }] });
  add('after');
  expect(take()).toEqual(['before']);
  outbox.update(photo, { uploadError: error });
  expect([take(), state('photo')]).toEqual([[], 'queued']);
  outbox.confirm('before');
  expect([take(), state('photo')]).toEqual([['after'], 'failed']);
});

test("the user's retry keeps the randomId, raises the generation and goes to the tail", () => {
  const { outbox, add, take, answer } = makeOutbox();
  const first = add('1');
  take();
  answer('1', 'rejected');
  add('2');
  outbox.retry(first, 0);
  outbox.retry(first, 0);
  expect(outbox.lanes.take(0, ONLINE).attempts).toMatchObject([
    { randomId: '2' },
    { randomId: '1', generation: 1, after: '2' },
  ]);
});

test('an entry never attempted within its maximum age fails, and one that was attempted does not', () => {
  const { outbox, add, take, state } = makeOutbox();
  add('attempted', { maxAgeMs: 1000 });
  take();
  outbox.lanes.rewind();
  add('stale', { lane: 'b', maxAgeMs: 1000 });
  add('patient', { lane: 'c' });
  expect(take(400 * 24 * 3_600_000)).toEqual(['attempted', 'patient']);
  expect(state('stale')).toBe('failed');
});

test('without dedup, only an attempt that certainly had no effect is repeated', () => {
  const { outbox, add, take, answer, state } = makeOutbox({});
  const first = add('1');
  add('2');
  expect(take()).toEqual(['1']);
  answer('1', 'retry', 0, { unsent: true });
  expect(take(250)).toEqual(['1']);
  answer('1', 'retry', 250);
  expect([take(60_000), state('1')]).toEqual([[], 'unknown']);
  outbox.retry(first, 60_000);
  expect(take(60_000)).toEqual(['1']);
});

test('repeats keep to the first half of a short dedup window, and a clock set back closes it', () => {
  for (const [now, expected] of [
    [24_999, 'queued'],
    [25_000, 'unknown'],
    [5000, 'unknown'],
  ]) {
    const { outbox, add, take, state } = makeOutbox({ dedupWindowMs: () => 30_000 });
    add('1');
    take(10_000);
    outbox.lanes.rewind();
    take(now);
    expect(state('1')).toBe(expected);
  }
});

test("a transport's check comes before each attempt, and its refusal leaves the entry unsent", () => {
  const { outbox, add, answer } = makeOutbox({ dedupWindowMs: () => 0 });
  const entry = add('1');
  const take = (now) => outbox.lanes.take(now, { checks: true });
  expect(take(0)).toMatchObject({ attempts: [], checks: [{ randomId: '1' }] });
  answer('1', 'retry');
  expect(take(250).checks).toHaveLength(1);
  expect(entry.doubt).toBeUndefined();
  outbox.lanes.passedCheck(entry);
  expect(take(250)).toMatchObject({ attempts: [{ randomId: '1' }], checks: [] });
});

test('sent is final, and a dependent gets the real id', () => {
  const { outbox, add, take, answer, state } = makeOutbox();
  add('parent');
  add('reply', { parent: { randomId: 'parent', field: 'replyTo' } });
  expect(take()).toEqual(['parent']);
  expect(outbox.confirm('parent', { id: 2e9 })).toBeDefined();
  expect(outbox.confirm('parent', { id: 'other' })).toBeUndefined();
  answer('parent', 'rejected');
  expect(state('parent')).toBe('sent');
  expect(outbox.lanes.take(0, ONLINE).attempts).toMatchObject([{ payload: { replyTo: 2e9 } }]);
});

test('whatever is lost or refused, each lane takes effect once and in order', () => {
  const step = fc.oneof(
    fc.record({ kind: fc.constant('add'), lane: fc.constantFrom('a', 'b') }),
    fc.record({ kind: fc.constantFrom('deliver', 'deliver', 'refuse', 'lose reply', 'cut', 'restart') }),
  );
  const property = fc.property(fc.array(step, { maxLength: 60 }), (steps) => {
    const policy = { pipelined: true, dedupWindowMs: () => Infinity };
    let outbox = new Outbox([], policy, 0);
    let now = 0;
    let wire = [];
    const added = [];
    const effects = [];
    const run = ({ kind, lane }) => {
      now += 60_000;
      if (kind === 'add') {
        added.push(`${lane}${added.length}`);
        outbox.add({ randomId: added.at(-1), lane, payload: 0, size: 1, shownAt: now }, 'tab', now);
      } else if (kind === 'cut' || kind === 'restart') {
        wire = [];
        outbox.lanes.rewind();
        if (kind === 'restart')
          outbox = new Outbox(structuredClone([...outbox.entries.values()]), policy, now);
      } else if (wire.length > 0) {
        const { randomId, after } = wire.shift();
        const runs = kind !== 'refuse' && (!after || effects.includes(after));
        if (runs && !effects.includes(randomId)) effects.push(randomId);
        if (runs && kind === 'deliver') outbox.confirm(randomId);
        else outbox.answer({ status: 'retry', randomId, error }, now, 0);
      }
      wire.push(...outbox.lanes.take(now, ONLINE).attempts);
    };
    for (const each of steps) run(each);
    for (let i = 0; i < 200; i++) run({ kind: 'deliver' });
    const byLane = (ids) => Object.groupBy(ids, (id) => id[0]);
    expect(byLane(effects)).toEqual(byLane(added));
    expect(outbox.confirmed.size).toBe(added.length);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('backoff is jittered over its upper half, and capped', () => {
  expect([0, 0.5, 1].map((jitter) => backoffMs(EAGER_RECONNECT, 1, jitter))).toEqual([150, 225, 300]);
  expect(backoffMs(EAGER_RECONNECT, 10_000, 0)).toBe(15_000);
});
