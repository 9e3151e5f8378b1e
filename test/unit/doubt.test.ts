import 'fake-indexeddb/auto';
import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { DEPLOY_WAIT_MS } from '../../src/core/lanes.ts';
import { Outbox } from '../../src/core/outbox.ts';
import { eventually, startOwner } from '../support/owner.ts';

const HOUR = 3_600_000;
const error = { code: 'http-404', message: '' };

function oneEntry(windowMs, fields = {}) {
  const outbox = new Outbox([], { dedupWindowMs: () => windowMs }, 0);
  const draft = { randomId: '1', lane: 'a', payload: {}, size: 2, shownAt: 0, ...fields };
  return {
    outbox,
    entry: outbox.add(draft, 'tab', 0),
    take: (now) => outbox.lanes.take(now, { checks: false }).attempts,
    answer: (outcome, now) => outbox.answer({ randomId: '1', error, ...outcome }, now, 0),
  };
}

test.for([
  ["a proxy's refusal", { status: 'rejected' }, 'unknown'],
  ["the server's word about the key", { status: 'rejected', conclusive: true }, 'failed'],
])('after an attempt with no answer, %s of the repeat leaves it %s', ([, outcome, state]) => {
  const { entry, take, answer } = oneEntry(HOUR);
  take(0);
  answer({ status: 'retry' }, 0);
  expect(take(1000)).toMatchObject([{ inDoubt: true, repeatWithinMs: HOUR - 301_000 }]);
  answer(outcome, 1000);
  expect(entry.state).toBe(state);
});

const AT = { stream: 'main', pts: 1 };

test('an entry whose update has no result waits two seconds for its reply', () => {
  const { outbox, entry, take } = oneEntry(0);
  take(0);
  outbox.witness('1', AT, 0);
  expect([outbox.awaitReplies(1999), entry.state]).toEqual([2000, 'queued']);
  expect([outbox.awaitReplies(2000), entry.state, entry.at]).toEqual([Infinity, 'sent', AT]);
});

test.for([
  ['a refusal', ({ answer }) => answer({ status: 'rejected', conclusive: true }, 0)],
  [
    'a lost reply that is not safe to repeat',
    ({ answer, take }) => [answer({ status: 'retry' }, 0), take(HOUR)],
  ],
  ['a cancel', ({ outbox, entry }) => outbox.cancel(entry)],
  ['a discard', ({ outbox, entry }) => outbox.discard(entry)],
  ['a new owner', ({ entry }) => new Outbox([entry], {}, 0).awaitReplies(0)],
])('an entry whose update has come is sent, in spite of %s', ([, happen]) => {
  const rig = oneEntry(0);
  rig.take(0);
  rig.outbox.witness('1', AT, 0);
  happen(rig);
  expect([rig.entry.state, rig.entry.doubt]).toEqual(['sent', undefined]);
});

test('any refusal of the only attempt is a failure', () => {
  const { entry, take, answer } = oneEntry(0);
  take(0);
  answer({ status: 'rejected' }, 0);
  expect([entry.state, entry.doubt]).toEqual(['failed', undefined]);
});

test('an unknown entry that is retried and then expires is still unknown', () => {
  const { outbox, entry, take, answer } = oneEntry(0, { maxAgeMs: HOUR });
  take(0);
  answer({ status: 'unknown' }, 0);
  outbox.retry(entry, 1000);
  outbox.lanes.take(2 * HOUR, undefined);
  expect(entry).toMatchObject({ state: 'unknown', error: { code: 'expired' } });
});

test('a server that has forgotten the first attempt cannot vouch for it', () => {
  const { outbox, entry, take, answer } = oneEntry(HOUR);
  take(0);
  outbox.lanes.rewind();
  take(2 * HOUR);
  outbox.retry(entry, 2 * HOUR);
  expect(take(2 * HOUR)).toHaveLength(1);
  answer({ status: 'rejected', conclusive: true }, 2 * HOUR);
  expect(entry.state).toBe('unknown');
});

test('an attempt is not repeated in another dedup scope', () => {
  const { outbox, entry, take } = oneEntry(Infinity);
  outbox.dedupScope = 'device 1';
  expect(take(0)).toMatchObject([{ scope: 'device 1' }]);
  outbox.lanes.rewind();
  outbox.dedupScope = 'device 2';
  expect([take(1000), entry.state]).toEqual([[], 'unknown']);
  outbox.retry(entry, 1000);
  expect(take(1000)).toMatchObject([{ scope: 'device 2', inDoubt: true }]);
});

test('an operation that the server does not know waits for a newer server, and then has a last try', () => {
  const { entry, take, answer } = oneEntry(Infinity);
  const unsupported = { status: 'retry', unsent: true, error: { code: 'unknown-operation', message: '' } };
  take(HOUR);
  answer(unsupported, HOUR);
  expect(take(HOUR + DEPLOY_WAIT_MS - 1000)[0].lastTry).toBeUndefined();
  answer(unsupported, HOUR + DEPLOY_WAIT_MS - 1000);
  expect([take(HOUR + DEPLOY_WAIT_MS)[0].lastTry, entry.state]).toEqual([true, 'queued']);
});

test('an attempt whose link drops while it is being stored is in no doubt, and leaves on the next link', async () => {
  const hosts = [];
  const sent = [];
  const open = (host) => {
    hosts.push(host);
    host.ready();
    return { send: (attempts) => sent.push(...attempts) };
  };
  const { owner, send } = await startOwner({ transport: { open } });
  await eventually(() => expect(owner.status.connection).toBe('online'));
  const commit = owner.database.commit.bind(owner.database);
  vi.spyOn(owner.database, 'commit').mockImplementationOnce((writes) => {
    hosts[0].lost({ code: 'network', message: '' });
    return commit(writes);
  });
  await send(['hi']);
  await eventually(() => expect(sent).toMatchObject([{ payload: 'hi', inDoubt: undefined }]));
});

test('whatever answers, `failed` means no effect, and only a retry by the user can make a second one', () => {
  const step = fc.record({
    kind: fc.constantFrom(
      'lost reply',
      'lost request',
      'outage',
      'proxy',
      'refusal',
      'retry',
      'login',
      'restart',
    ),
    afterMs: fc.constantFrom(1000, 40_000, HOUR),
  });
  const windows = fc.constantFrom(0, 120_000, Infinity);
  const property = fc.property(windows, fc.array(step, { maxLength: 25 }), (windowMs, steps) => {
    let { outbox, entry } = oneEntry(windowMs, { maxAgeMs: 2 * HOUR });
    let [now, scope, effects, retries, unanswered] = [0, 0, 0, 0, 0];
    let remembered = { at: -Infinity, scope };
    for (const { kind, afterMs } of steps) {
      now += afterMs;
      if (kind === 'login') scope += 1;
      if (kind === 'retry' && entry.state === 'unknown') retries += 1;
      if (kind === 'retry') outbox.retry(entry, now);
      if (kind === 'restart') {
        entry = structuredClone(entry);
        outbox = new Outbox([entry], { dedupWindowMs: () => windowMs }, now);
      }
      outbox.dedupScope = String(scope);
      const answer = (outcome) => outbox.answer({ randomId: '1', error, ...outcome }, now, 0);
      if (outbox.lanes.take(now, { checks: false }).attempts.length > 0) {
        const isKnown = remembered.scope === scope && now - remembered.at < windowMs;
        if (kind === 'lost reply' && !isKnown) [effects, remembered] = [effects + 1, { at: now, scope }];
        if (kind === 'refusal' && isKnown) return;
        if (kind.startsWith('lost')) unanswered += 1;
        if (kind === 'refusal' || kind === 'proxy')
          answer({ status: 'rejected', conclusive: kind === 'refusal' });
        else answer({ status: 'retry', unsent: !kind.startsWith('lost') });
      }
      if (entry.state === 'failed') expect(effects).toBe(0);
      if (entry.state === 'unknown') expect(unanswered).toBeGreaterThan(0);
      expect(effects).toBeLessThanOrEqual(1 + retries);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});
