/**
 * What tracing costs when nobody is looking, and how the DevTools panel copes with 10,000 entries.
 *
 *     npx node --conditions=tabpost-source test/bench/inspector.ts [rounds]
 */
import { Browser } from '../support/browser.ts';
import { Panel } from '../support/devtools.ts';
import { optIn } from '../support/devtools-app.ts';
import { buildExtension } from '../support/extension.ts';
import { until, World } from '../support/world.ts';
import { printHardware } from './harness/print.ts';
import { median, medians, rounded } from './harness/statistics.ts';

const BURST = 1000;
const ENTRIES = 10_000;

async function burst(count: number) {
  const start = performance.now();
  const handles = Array.from({ length: count }, (_, i) => chat.send({ text: `message ${i}` }));
  await Promise.all(handles.map(({ settled }) => settled));
  const burstMs = performance.now() - start;
  // The last transaction's tracing comes after the last confirmation.
  while ((await client.outbox.list()).length > 0);
  return burstMs;
}

/**
 * Each burst has a new worker, so the plugin's code is as cold as in a first burst of a real app. The two
 * medians differ by less than their noise, so the share comes from a stopwatch around the plugin's own code.
 */
async function tracing(world: World, rounds: number) {
  const samples = { plain: [], timed: [] };
  for (let round = 0; round < rounds; round++) {
    for (const build of round % 2 ? ['plain', 'timed'] : ['timed', 'plain']) {
      const user = `${build}${round}`;
      const chat = await world.server.openDirect(user, 'zed');
      const tab = await world.online(new URLSearchParams({ build, user, chat }).toString());
      const spentMs = () => (build === 'timed' ? tab.evaluate(() => client.callPlugin('inspector')) : 0);
      const before = await spentMs();
      const burstMs = await tab.evaluate(burst, BURST);
      const pluginMs = (await spentMs()) - before;
      samples[build].push({ burstMs, pluginMs, percent: (100 * pluginMs) / burstMs });
      await tab.close();
    }
  }
  const { burstMs, pluginMs, percent } = medians(samples.timed);
  return {
    burstWithoutMs: medians(samples.plain).burstMs,
    burstWithMs: burstMs,
    pluginMs,
    pluginPercent: percent,
    // The least disturbed runs, for a busy machine.
    leastBurstMs: Math.min(...samples.plain.map((sample) => sample.burstMs)),
    leastPluginMs: Math.min(...samples.timed.map((sample) => sample.pluginMs)),
  };
}

/** Runs in the panel: the time between frames while `step` is done once a frame. */
async function frameTimes(grid: HTMLElement, step: 'scroll' | 'filter') {
  const input = document.querySelector('input[type=search]');
  const type = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, 'value').set;
  const times = [];
  let last = await new Promise(requestAnimationFrame);
  for (let frame = 1; frame <= 120; frame++) {
    if (step === 'scroll') grid.scrollTop += 100;
    else type.call(input, `message ${frame}`);
    if (step === 'filter') input.dispatchEvent(new Event('input', { bubbles: true }));
    const time = await new Promise(requestAnimationFrame);
    times.push(time - last);
    last = time;
  }
  return times;
}

async function panelWithBacklog(world: World) {
  const tab = await world.online();
  world.link.offline();
  await until(tab, () => client.status.connection === 'offline');
  await tab.evaluate(
    (count) => Array.from({ length: count }, (_, i) => chat.send({ text: `message ${i}` })).at(-1).saved,
    ENTRIES,
  );
  const panel = await Panel.open(tab);
  const listed = () => panel.frame.getByText(`${ENTRIES.toLocaleString('en')} entries`).waitFor();
  await listed();
  const loadMs = await panel.frame.evaluate(() => performance.now());

  // The thread's own clock, which other work on the machine doesn't stretch.
  const session = await tab.context().newCDPSession(panel.frame);
  await session.send('Performance.enable', { timeDomain: 'threadTicks' });
  const cpuMs = async () =>
    1000 *
    (await session.send('Performance.getMetrics')).metrics.find(({ name }) => name === 'TaskDuration').value;
  const figures = { panelLoadMs: loadMs };
  for (const step of ['scroll', 'filter']) {
    const before = await cpuMs();
    const times = await panel.grid().evaluate(frameTimes, step);
    figures[`${step}CpuPerFrameMs`] = ((await cpuMs()) - before) / times.length;
    figures[`${step}FrameMs`] = median(times);
  }
  return figures;
}

export async function benchInspector(rounds = 15) {
  const args = [`--load-extension=${await buildExtension()}`];
  const browser = await Browser.launch({ args, ignoreDefaultArgs: ['--disable-extensions'] });
  const world = await World.start(browser, { direct: true });
  try {
    await optIn(world);
    const figures = { ...(await tracing(world, rounds)), ...(await panelWithBacklog(world)) };
    return Object.fromEntries(Object.entries(figures).map(([name, value]) => [name, rounded(value)]));
  } finally {
    await world.close();
    await browser.close();
  }
}

if (import.meta.main) {
  console.table(await benchInspector(Number(process.argv[2] ?? 15)));
  printHardware();
}
