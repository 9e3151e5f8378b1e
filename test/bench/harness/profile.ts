import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Visit } from './visit.ts';

const FOLDER = 'test-results/bench';
const TOP_FUNCTIONS = 16;

/** Saves CPU profiles of the first tab, the SharedWorker and the server during `work`, and prints their tops. */
export async function profiled(name: string, visit: Visit, work, intervalUs = 200) {
  const threads = { server: { send: (method, params) => visit.server.inspect(method, params) } };
  threads.tab = await visit.tabs.find((tab) => !tab.isClosed()).createCDPSession();
  const worker = await visit.inspectWorker();
  if (worker) threads.worker = worker;

  for (const session of Object.values(threads)) {
    await session.send('Profiler.enable');
    await session.send('Profiler.setSamplingInterval', { interval: intervalUs });
    await session.send('Profiler.start');
  }
  const result = await work();
  const stopped = Object.entries(threads).map(async ([thread, session]) => [
    thread,
    await session.send('Profiler.stop'),
  ]);

  mkdirSync(FOLDER, { recursive: true });
  for (const [thread, { profile }] of await Promise.all(stopped)) {
    await threads[thread].detach?.();
    const path = join(FOLDER, `${name}-${thread}.cpuprofile`);
    writeFileSync(path, JSON.stringify(profile));
    printTop(path, selfTimes(profile, sourceFinder(visit.backend.dir)));
  }
  return result;
}

/** A bundle names each source file in a comment above its code. */
function sourceFinder(dir: string) {
  const bundles = new Map();
  return ({ url, lineNumber }) => {
    if (!url.startsWith('http'))
      return url && `${url.replace(/.*\/(?=(src|test|node_modules)\/)/, '')}:${lineNumber + 1}`;
    const name = basename(new URL(url).pathname);
    if (!bundles.has(name)) bundles.set(name, readFileSync(join(dir, name), 'utf8').split('\n'));
    const comment = bundles
      .get(name)
      .findLast((line, index) => index <= lineNumber && /^\/\/ \S+$/.test(line));
    return comment?.slice(3) ?? name;
  };
}

function selfTimes({ nodes, samples, timeDeltas }, sourceOf) {
  const labels = new Map(
    nodes.map(({ id, callFrame }) => [
      id,
      `${callFrame.functionName || '(anonymous)'}  ${sourceOf(callFrame)}`.trim(),
    ]),
  );
  const times = new Map();
  for (const [index, id] of samples.entries()) {
    const label = labels.get(id);
    times.set(label, (times.get(label) ?? 0) + (timeDeltas[index + 1] ?? 0) / 1000);
  }
  times.delete('(idle)');
  return [...times].sort(([, a], [, b]) => b - a);
}

function printTop(path: string, times: [string, number][]) {
  const busyMs = times.reduce((sum, [, ms]) => sum + ms, 0);
  console.error(`\n${path}: busy for ${busyMs.toFixed(1)} ms`);
  for (const [label, ms] of times.slice(0, TOP_FUNCTIONS))
    console.error(`${ms.toFixed(1).padStart(9)}  ${label}`);
}
