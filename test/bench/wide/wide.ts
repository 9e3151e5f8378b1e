/**
 * A scenario runs once for each of its sizes, in a new browser against a new server. It times its steps with
 * `flat`, if their cost should not depend on the size, or with `linear`.
 */
import { Backend } from '../harness/backend.ts';
import { withChromium } from '../harness/chromium.ts';
import { figure } from '../harness/print.ts';
import { profiled } from '../harness/profile.ts';
import { median, rounded } from '../harness/statistics.ts';
import { Visit } from '../harness/visit.ts';
import { channels } from './channels.ts';
import { channelList, directList, drafts, streamed } from './chat-features.ts';
import { history, historyHeld } from './history.ts';
import { hooks } from './hooks.ts';
import { http } from './http.ts';
import { idle } from './idle.ts';
import { lanes, outbox } from './outbox.ts';
import { largeFile, payloads, smallFiles } from './payloads.ts';
import { tabs } from './tabs.ts';

const SCENARIOS = {
  history,
  historyHeld,
  outbox,
  lanes,
  tabs,
  channels,
  channelList,
  directList,
  drafts,
  streamed,
  payloads,
  smallFiles,
  largeFile,
  plain: hooks('plain'),
  react: hooks('react'),
  vue: hooks('vue'),
  svelte: hooks('svelte'),
  http,
  idle,
};

/** The steps are long, and sampling as often as for the comparison would slow them. */
const SAMPLE_INTERVAL_US = 1000;

/** These have their own setups and sizes. */
const OTHERS = {
  server: async () => (await import('../server/wide.ts')).benchServerWide(),
  async extension() {
    const rows = await (await import('../extension.ts')).benchExtension();
    return Object.fromEntries(rows.map(({ name, ...figures }) => [name, figures]));
  },
  updates: async () => (await import('../updates/updates.ts')).benchUpdates(),
  inspector: async () => (await import('../inspector.ts')).benchInspector(),
};

export const WIDE_NAMES = [...Object.keys(SCENARIOS), ...Object.keys(OTHERS)];

/** A scenario that fails is reported with the figures that it had by then, and the rest still run. */
export async function goWide(name: string, { rounds = 1, scale, profile, json }) {
  const result = {};
  const samples = [];
  try {
    if (name in OTHERS) return { figures: await OTHERS[name]() };
    const { unit, sizes } = SCENARIOS[name];
    Object.assign(result, { unit, sizes: [...new Set(sizes.map((size) => Math.ceil(size * scale)))] });
    for (let round = 0; round < rounds; round++) {
      for (const size of result.sizes)
        await runOnce(
          name,
          size,
          { json, profile: profile && round === 0 && size === result.sizes.at(-1) },
          samples,
        );
    }
  } catch (error) {
    console.error(`${name} failed:`, error);
    process.exitCode = 1;
    result.error = error.message;
  }
  return { ...result, rows: toRows(samples) };
}

async function runOnce(name: string, size: number, { profile, json }, samples) {
  const { run, proxied } = SCENARIOS[name];
  const backend = await Backend.start('wide/app');
  try {
    await withChromium(async (browser) => {
      const visit = await Visit.start(browser, backend, { proxied });
      const timer = (growth: string) => async (step: string, work) => {
        const figures = await (profile
          ? profiled(`${name}-${step.replace(/\W+/g, '-')}`, visit, work, SAMPLE_INTERVAL_US)
          : work());
        if (!json) console.error(`${name} ${size}, ${step}${figures.ms ? `: ${figure(figures.ms)} ms` : ''}`);
        for (const [field, value] of Object.entries(figures))
          samples.push({ step, field, growth, size, value });
      };
      try {
        await run({ visit, size, flat: timer('flat'), linear: timer('linear') });
      } finally {
        await visit.end();
      }
    });
  } finally {
    await backend.stop();
  }
}

/** One row for each figure of each step, with its median at each size. */
function toRows(samples) {
  return [...Map.groupBy(samples, ({ step, field }) => `${step} ${field}`).values()].map((row) => {
    const [{ step, field, growth }] = row;
    const bySize = [...Map.groupBy(row, ({ size }) => size).values()];
    return {
      step,
      field,
      growth,
      values: bySize.map((runs) => rounded(median(runs.map(({ value }) => value)))),
    };
  });
}
