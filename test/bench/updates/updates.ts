/** What each kind of update costs from the transport to a tab's subscriber, in a small and a large chat. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { serveFiles } from '../../../examples/shared/site.ts';
import { withChromium } from '../harness/chromium.ts';
import { KINDS } from './kinds.ts';

const SIZES = [
  { members: 1000, count: 10_000 },
  { members: 10_000, count: 100_000 },
];

export async function benchUpdates() {
  const server = createServer(serveFiles(import.meta.dirname, ['page.ts', 'worker.ts']));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const figures = {};
  try {
    await withChromium(async (browser) => {
      const tab = await browser.newPage();
      await tab.goto(`http://127.0.0.1:${server.address().port}/page.js`);
      await tab.addScriptTag({ url: '/page.js', type: 'module' });
      for (const kind of Object.keys(KINDS)) {
        for (const { members, count } of SIZES) {
          const ms = await tab.evaluate((...run) => timeRun(...run), kind, count, members);
          figures[`${kind}: ${count} from ${members} members, ms`] = ms;
        }
      }
    });
  } finally {
    server.close().closeAllConnections();
  }
  return figures;
}
