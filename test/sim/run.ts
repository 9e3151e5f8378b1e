/** `npm run sim`. docs/simulation.md describes it. */
import { parseArgs } from 'node:util';
import { bundle } from './bundle.ts';
import { checkFocus } from './plan.ts';
import { PLANTED } from './planted/index.ts';
import { runSchedule } from './schedule.ts';

const USAGE = `Usage: npm run sim -- [options]
  --count N      how many schedules to run (2000)
  --first SEED   the first seed (1)
  --replay SEED  run one schedule and print its trace
  --plant BUG    plant a bug first: ${Object.keys(PLANTED).join(', ')}
  --focus NAMES  use only these faults, actions, server traits or small limits, separated by semicolons
  --coverage     print how many schedules met each fault and state`;
const MAX_LISTED = 5;
const PROGRESS_EVERY = 10_000;

function refuse(problem: string): never {
  console.error(`${problem}\n\n${USAGE}`);
  process.exit(2);
}

function readOptions() {
  const text = { type: 'string' } as const;
  const flag = { type: 'boolean' } as const;
  try {
    const options = {
      count: text,
      first: text,
      replay: text,
      plant: text,
      focus: text,
      coverage: flag,
      help: flag,
    };
    return parseArgs({ options }).values;
  } catch (error) {
    refuse(error.message);
  }
}

function wholeNumber(name: string, text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text.trim())) refuse(`--${name} must be a whole number from 1 to 999999999.`);
  return Number(text);
}

async function replay(product, seed: number, focus: string[]): Promise<boolean> {
  const { failure, steps } = await runSchedule(product, seed, { focus, write: console.log });
  console.log(`Seed ${seed} ${failure ? `failed: ${failure.rule}` : 'passed'}, in ${steps} steps.`);
  return !failure;
}

async function runMany(
  product,
  first: number,
  count: number,
  focus: string[],
  showCoverage: boolean,
): Promise<boolean> {
  // Errors are part of most schedules, and their stacks are costly. A replay has them.
  Error.stackTraceLimit = 0;
  const failures = new Map<string, number[]>();
  const coverage = new Map<string, { schedules: number; times: number }>();
  const total = { steps: 0, virtualMs: 0, failed: 0 };
  for (let done = 1; done <= count; done++) {
    const { seed, failure, counts, steps, virtualMs } = await runSchedule(product, first + done - 1, {
      focus,
    });
    total.steps += steps;
    total.virtualMs += virtualMs;
    for (const [name, times] of counts) {
      const sum = coverage.get(name) ?? { schedules: 0, times: 0 };
      coverage.set(name, { schedules: sum.schedules + 1, times: sum.times + times });
    }
    if (failure) {
      const seeds = failures.get(failure.rule) ?? [];
      failures.set(failure.rule, seeds);
      total.failed += 1;
      if (seeds.push(seed) <= MAX_LISTED)
        console.log(`Seed ${seed}: ${failure.rule}: ${failure.detail.slice(0, 300)}`);
    }
    if (done % PROGRESS_EVERY === 0 && done < count) console.log(`${done} schedules, ${total.failed} failed`);
  }

  if (showCoverage) {
    console.log('schedules     times');
    for (const [name, { schedules, times }] of [...coverage].sort(([a], [b]) => a.localeCompare(b)))
      console.log(`${String(schedules).padStart(9)} ${String(times).padStart(9)}  ${name}`);
  }
  for (const [rule, seeds] of failures)
    console.log(`${rule}: ${seeds.length} (${seeds.slice(0, 12).join(' ')})`);
  const { user, system } = process.cpuUsage();
  console.log(
    `Seeds ${first} to ${first + count - 1}: ${total.failed} failed. ${total.steps} steps, ` +
      `${(total.virtualMs / 3_600_000).toFixed(1)} simulated hours, ${process.uptime().toFixed(0)} s, ` +
      `${((user + system) / 1000 / count).toFixed(1)} ms of CPU a schedule.`,
  );
  if (total.failed > 0) console.log('To see one, add --replay SEED to the same command.');
  return total.failed === 0;
}

const { count = '2000', first = '1', replay: seed, plant, focus: names, coverage, help } = readOptions();
if (help) {
  console.log(USAGE);
} else {
  if (plant !== undefined && !Object.hasOwn(PLANTED, plant)) refuse(`There is no planted bug "${plant}".`);
  const focus = names?.split(';').map((name) => name.trim()) ?? [];
  const problem = checkFocus(focus);
  if (problem) refuse(problem);
  const product = await bundle(PLANTED[plant]?.patches);
  const passed = await (seed === undefined
    ? runMany(product, wholeNumber('first', first), wholeNumber('count', count), focus, coverage)
    : replay(product, wholeNumber('replay', seed), focus));
  process.exitCode = passed ? 0 : 1;
}
