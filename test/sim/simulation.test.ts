import { describe, expect, test } from 'vitest';
import { ACTIONS } from './actions.ts';
import { bundle } from './bundle.ts';
import { FAULTS } from './faults/index.ts';
import { Patcher } from './patch.ts';
import { PLANTED } from './planted/index.ts';
import { findFailure, runSchedule } from './schedule.ts';

const SCHEDULES = 400;
/** Each shows that the faults reached the code that is meant to survive them. */
const STATES = [
  'transaction died with its worker',
  'commit outlived its worker',
  'commit refused by a full disk',
  'last messages of a dead process lost',
  'unsaved send outlived its tab',
  'restored message shown',
  'back from bfcache',
  'lock stolen',
  'message relayed to another worker',
  'server answered sent (repeat)',
  'server answered retry (out-of-order)',
  'server answered cancelled',
  'socket closed with superseded',
  'socket closed with account-mismatch',
  'subscriber reset (tooLong)',
  'subscriber resumed from a cursor',
  'edit merged into a waiting message',
  'upload resumed',
  'cache gave way',
  'proxy answered after the server',
  'send rode in a request',
  'switched to the route',
  'switched to a socket',
  'host ended a response',
  'response held back',
  'stored 201 replayed',
  'entry in doubt (may-have-been-sent)',
  'page told of view-failed',
  'page told of unknown-view',
  'chat list had more pages',
  'streamed text grew',
  'streamed message finished',
  'streamed message stopped',
  'streamed message broken',
];

const product = await bundle();

async function trace(bundled, seed, focus = []) {
  const lines = [];
  const { failure, steps } = await runSchedule(bundled, seed, { focus, write: (line) => lines.push(line) });
  return { failure, steps, lines };
}

test(`the promises hold in ${SCHEDULES} schedules, which meet every fault and action`, async () => {
  const met = new Set();
  for (let seed = 1; seed <= SCHEDULES; seed++) {
    const { failure, counts } = await runSchedule(product, seed);
    expect(failure, `npm run sim -- --replay ${seed}`).toBeUndefined();
    for (const name of counts.keys()) met.add(name);
  }
  const expected = [
    ...Object.keys(FAULTS).map((name) => `fault: ${name}`),
    ...Object.keys(ACTIONS).map((name) => `action: ${name}`),
    ...STATES.map((name) => `state: ${name}`),
  ];
  expect(expected.filter((name) => !met.has(name))).toEqual([]);
}, 120_000);

test('a seed gives the same trace in a fresh bundle, whatever ran before it', async () => {
  const fresh = await bundle();
  const seeds = [1, 2, 3, 4, 5, 6];
  const traces = new Map();
  for (const seed of seeds) traces.set(seed, await trace(product, seed));
  for (const seed of seeds.toReversed()) expect(await trace(fresh, seed)).toEqual(traces.get(seed));
  expect(traces.get(1).lines).not.toEqual(traces.get(2).lines);
});

test('a failing seed fails at the same step when it is replayed with a trace', async () => {
  const { patches, focus } = PLANTED['no-after'];
  const buggy = await bundle(patches);
  const { seed, failure, steps } = await findFailure(buggy, focus, 100);
  const replay = await trace(buggy, seed, focus);
  expect(replay).toMatchObject({ failure, steps });
  expect(replay.lines.join('\n')).toContain(`FAILED ${failure.rule}`);
});

describe('the checker catches a planted bug', () => {
  test.each(Object.keys(PLANTED))('%s', async (name) => {
    const { patches, focus, rule } = PLANTED[name];
    const caught = await findFailure(await bundle(patches), focus, 500);
    expect(caught).toBeDefined();
    // It is the bug that is caught, and not a patch that crashes or a schedule that fails anyway.
    if (rule) expect(caught.failure.rule).toBe(rule);
    else expect(caught.failure.rule).not.toMatch(/uncaught|unhandled|livelock/);
    expect((await runSchedule(product, caught.seed, { focus })).failure).toBeUndefined();
  });

  test('a patch must match the source exactly once, however that is laid out', async () => {
    await expect(bundle([['no such code', '']])).rejects.toThrow('0 matches');
    await expect(bundle([['return undefined;', '$&']])).rejects.toThrow(/\d\d+ matches/);
    const patcher = new Patcher([['send(a, b)', 'void $&']]);
    expect(patcher.apply('resend(a, b); send(\n  a,\n  b,\n)', 'file')).toBe(
      'resend(a, b); void send(\n  a,\n  b,\n)',
    );
  });
});
