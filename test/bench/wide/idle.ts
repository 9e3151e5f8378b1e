import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { joinChannels } from './steps.ts';

const CHANNELS_PER_TAB = 100;
/** For the first sync and the browser's own start to end. */
const SETTLE_MS = 10_000;
const MINUTE_MS = 60_000;

const sum = (values: number[]) => values.reduce((a, b) => a + b, 0);

function connectCounting(options) {
  app.countWakeUps();
  app.connect({ ...options, worker: 'counting-worker' });
  return app.untilStatus(({ connection }) => connection === 'online');
}

/** Returns a function that reads every counter. The renderers' time includes Chromium's own housekeeping. */
async function counters(visit) {
  const system = await visit.tabs[0].browser().target().createCDPSession();
  const worker = await visit.inspectWorker();
  return async () => {
    const { processInfo } = await system.send('SystemInfo.getProcessInfo');
    const { user, system: kernel } = await visit.server.cpuUsage();
    const { result } = await worker.send('Runtime.evaluate', { expression: 'wakeUps' });
    const renderers = processInfo.filter(({ type }) => type === 'renderer');
    return {
      cpuMsPerTab: (sum(renderers.map(({ cpuTime }) => cpuTime)) * 1000) / visit.tabs.length,
      serverCpuMs: (user + kernel) / 1000,
      workerWakeUps: result.value,
      wakeUpsPerTab:
        sum(await Promise.all(visit.tabs.map((tab) => tab.evaluate(() => wakeUps)))) / visit.tabs.length,
      bytes: visit.proxy.bytes.up + visit.proxy.bytes.down,
    };
  };
}

export const idle = {
  unit: `tabs, and ${CHANNELS_PER_TAB} times as many channels`,
  sizes: [1, 10],
  proxied: true,
  async run({ visit, size, flat }) {
    await joinChannels(visit, size * CHANNELS_PER_TAB);
    while (visit.tabs.length < size) {
      const tab = await visit.openTab();
      await tab.evaluate(connectCounting, { account: visit.account, chat: visit.chat });
    }
    const read = await counters(visit);
    await sleep(SETTLE_MS);
    await flat('one minute', async () => {
      const before = await read();
      await sleep(MINUTE_MS);
      return Object.fromEntries(
        Object.entries(await read()).map(([name, value]) => [name, value - before[name]]),
      );
    });
    assert.equal(await visit.server.sockets(), 1);
  },
};
