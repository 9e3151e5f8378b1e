/**
 * The time that the extension adds to a request on loopback, against a browser that doesn't have it.
 *
 *     npx node test/bench/extension.ts [rounds]
 */
import puppeteer from 'puppeteer-core';
import { CHROMIUM_ARGS, chromiumPath } from '../support/browser.ts';
import { Extension } from '../support/extension.ts';
import { Site } from '../support/extension-site.ts';

const CASES = [
  { name: 'captured send, no dedup (probe first)', path: '/raw/plain', method: 'POST' },
  { name: 'captured send, 24 h dedup window', path: '/raw/dedup', method: 'POST' },
  { name: 'captured send of 1 MB', path: '/raw/dedup', method: 'POST', bytes: 1_000_000, count: 2 },
  { name: 'other POST', path: '/raw/other', method: 'POST' },
  { name: 'GET', path: '/raw/other', method: 'GET' },
];

async function timeRequests({ path, method, count, bytes = 40 }) {
  const times = [];
  for (let index = 0; index < count; index++) {
    const body = method === 'GET' ? undefined : JSON.stringify({ text: 'hello', padding: 'x'.repeat(bytes) });
    // People pause between messages, so no request here rides on the one before it.
    await new Promise((resolve) => setTimeout(resolve, 15));
    const start = performance.now();
    await (await fetch(path, { method, body, headers: { 'content-type': 'application/json' } })).text();
    times.push(performance.now() - start);
  }
  return times;
}

const percentile = (times: number[], share: number) =>
  times.toSorted((a, b) => a - b)[Math.floor(times.length * share)];

/** Not Playwright, which traces every page's requests and not the worker's, and so would flatter the extension. */
function launch(userDataDir?: string) {
  return puppeteer.launch({
    executablePath: chromiumPath(),
    userDataDir,
    args: [...CHROMIUM_ARGS, '--no-sandbox'],
    enableExtensions: true,
    networkEnabled: false,
    targetFilter: (target) => !target.url().startsWith('chrome-extension:'),
  });
}

/** The two pages take turns, so that drift hits both. The first round only warms up. */
async function measure(pages, site: Site, rounds: number) {
  const rows = [];
  for (const { name, count = 20, ...request } of CASES) {
    const [ours, native] = [[], []];
    for (let round = 0; round <= rounds; round++) {
      for (const [index, times] of [ours, native].entries()) {
        const block = await pages[index].evaluate(timeRequests, { ...request, count });
        if (round > 0) times.push(...block);
      }
    }
    const captured = site.received.splice(0).filter(({ headers }) => headers.connection === 'close').length;
    if (captured !== (name.startsWith('captured') ? (rounds + 1) * count : 0)) {
      throw new Error(`${name}: ${captured} requests went through the extension.`);
    }
    const [withMs, withoutMs] = [percentile(ours, 0.5), percentile(native, 0.5)];
    const addedP95Ms = percentile(ours, 0.95) - percentile(native, 0.95);
    rows.push({ name, withoutMs, withMs, addedMs: withMs - withoutMs, addedP95Ms });
  }
  return rows;
}

export async function benchExtension(rounds = 10) {
  const [extension, site] = [await Extension.launch(), await Site.start()];
  let rows;
  try {
    await extension.protect(site.origin, [
      site.rawRule({ name: 'Plain', url: `${site.origin}/raw/plain` }),
      site.rawRule({
        url: `${site.origin}/raw/dedup`,
        addIdHeader: 'Idempotency-Key',
        dedupWindowSeconds: 86_400,
      }),
    ]);
    await extension.restart(async () => {
      const browsers = [await launch(extension.profile), await launch()];
      try {
        const pages = await Promise.all(browsers.map((browser) => browser.newPage()));
        await Promise.all(pages.map((page) => page.goto(`${site.origin}/blank`)));
        rows = await measure(pages, site, rounds);
      } finally {
        await Promise.all(browsers.map((browser) => browser.close()));
      }
    });
    return rows;
  } finally {
    await Promise.all([extension.close(), site.close()]);
  }
}

if (import.meta.main) {
  const rows = await benchExtension(Number(process.argv[2] ?? 10));
  console.table(
    JSON.parse(JSON.stringify(rows, (_, value) => (typeof value === 'number' ? +value.toFixed(1) : value))),
  );
}
