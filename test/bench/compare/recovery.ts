import { setTimeout as sleep } from 'node:timers/promises';
import { type Run, withContenders } from './run.ts';

/**
 * Chromium delays the WebSockets of a process in which many have failed. Each tab here has a process of its own,
 * and connects between its outages, which keeps that delay to a few milliseconds.
 */
const TABS = 30;
const FLOOR_TABS = 3;
const SHORTEST_OUTAGE_MS = 5000;
const LONGEST_OUTAGE_MS = 15_000;
/** For the page to notice the outage before it sends, and for a new connection to count as stable. */
const NOTICE_MS = 200;
const CALM_MS = 1500;

/** The clock starts before the server is told to return, and stops when the page has its confirmation. */
async function outage(run: Run, lengthMs: number) {
  await sleep(CALM_MS);
  await run.visit.setReachable(false);
  await sleep(NOTICE_MS);
  const confirming = run.tab.evaluate((text) => bench.send(text).confirmed.then(Date.now), run.texts(1)[0]);
  await sleep(lengthMs - NOTICE_MS);
  const backAt = Date.now();
  await run.visit.setReachable(true);
  if (run.name === 'floor') await run.call('reconnect');
  const ms = (await confirming) - backAt;
  if (ms < 0) throw new Error(`A send of ${run.name} was confirmed during the outage.`);
  return { ms };
}

/** All tabs go through their outages at once. Each contender's outages are spread evenly over the range. */
export function measureRecovery(browser, names: string[], { rounds }) {
  return withContenders(browser, names, async (startRun) => {
    const samples = Object.fromEntries(names.map((name) => [name, []]));
    const plans = [];
    for (const name of names) {
      const tabs = name === 'floor' ? FLOOR_TABS : TABS;
      const stepMs = (LONGEST_OUTAGE_MS - SHORTEST_OUTAGE_MS) / (tabs * rounds - 1);
      for (let tab = 0; tab < tabs; tab++) {
        const run = await startRun(name);
        await run.call('oneByOne', run.texts(5));
        const lengthsMs = Array.from(
          { length: rounds },
          (_, i) => SHORTEST_OUTAGE_MS + (i * tabs + tab) * stepMs,
        );
        plans.push({ run, lengthsMs });
      }
    }
    await Promise.all(
      plans.map(async ({ run, lengthsMs }) => {
        for (const lengthMs of lengthsMs) samples[run.name].push(await outage(run, lengthMs));
      }),
    );
    for (const { run } of plans) await run.finish();
    return samples;
  });
}
