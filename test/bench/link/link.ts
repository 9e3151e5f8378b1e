/** `npm run bench -- link`: round trips and bytes, through a proxy that delays the handshake too. */
import { Backend } from '../harness/backend.ts';
import { withChromium } from '../harness/chromium.ts';
import { figure, printTable } from '../harness/print.ts';
import { median } from '../harness/statistics.ts';
import { Visit } from '../harness/visit.ts';
import { ROUTE_SCENARIOS } from './route.ts';
import { ROUND_TRIP_MS, SCENARIOS as SOCKET_SCENARIOS } from './scenarios.ts';

const SCENARIOS = { ...SOCKET_SCENARIOS, ...ROUTE_SCENARIOS };

export const LINK_NAMES = Object.keys(SCENARIOS);

export async function measureLink(name: string, { rounds = 3 }) {
  const [, run] = SCENARIOS[name];
  const backend = await Backend.start('wide/app');
  const runs = [];
  try {
    await withChromium(async (browser) => {
      for (let round = 0; round < rounds; round++) {
        const visit = await Visit.start(browser, backend, { proxied: true });
        runs.push(await run(visit));
        await visit.end();
      }
    });
  } finally {
    await backend.stop();
  }
  return Object.fromEntries(
    Object.keys(runs[0]).map((key) => [key, median(runs.map((figures) => figures[key]))]),
  );
}

export function printLink(results) {
  const rows = Object.entries(results).flatMap(([name, figures]) =>
    Object.entries(figures).map(([key, value], index) => [
      index === 0 ? SCENARIOS[name][0] : '',
      key,
      figure(value),
    ]),
  );
  printTable(['Work', `Round trips of ${ROUND_TRIP_MS} ms, unless it says otherwise`, 'Median'], rows, 2);
}
