import { profiled } from '../harness/profile.ts';
import { withContenders } from './run.ts';

const MIN_ROUNDS = 3;
/** On a slow machine a key stops after this long, with fewer rounds. */
const BUDGET_MS = 45_000;

/**
 * Runs each contender once a round, starting one further along each time, and returns each one's samples.
 * The first round only warms the servers up. With `profile`, one more run of ours is profiled and not counted.
 */
export function interleave(
  browser,
  names: string[],
  { key, rounds, profile, proxied, prepare, measure, newest },
) {
  return withContenders(browser, names, async (startRun) => {
    async function runOnce(name: string, around = (_visit, work) => work()) {
      const run = await startRun(name, { proxied });
      await run.warmUp();
      const input = await prepare(run);
      const sample = await around(run.visit, () => measure(run, input));
      await run.finish(newest);
      return sample;
    }

    const samples = Object.fromEntries(names.map((name) => [name, []]));
    const deadline = performance.now() + BUDGET_MS;
    for (let round = 0; round <= rounds && (round <= MIN_ROUNDS || performance.now() < deadline); round++) {
      for (const index of names.keys()) {
        const name = names[(index + round) % names.length];
        const sample = await runOnce(name);
        if (round > 0) samples[name].push(sample);
      }
    }
    if (profile) await runOnce('ours', (visit, work) => profiled(key, visit, work));
    return samples;
  });
}
