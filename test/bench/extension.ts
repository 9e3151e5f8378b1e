/**
 * The time that the extension adds to a request on loopback, against a browser that doesn't have it.
 * A third browser has an extension with one header rule and no other code, which shows the browser's own share.
 *
 *     npx node test/bench/extension.ts [rounds]
 */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import puppeteer from 'puppeteer-core';
import { CHROMIUM_ARGS, chromiumPath } from '../support/browser.ts';
import { Extension } from '../support/extension.ts';
import { Site } from '../support/extension-site.ts';
import { scratchDir } from './harness/scratch.ts';

/** Three browsers that have just started keep the cores busy. */
const SETTLE_MS = 5000;
const USUAL_BYTES = 500;
const CASES = [
  { name: 'captured send, with its probe', path: '/raw/probed', method: 'POST' },
  {
    name: 'captured send, with its probe, at a round trip of 20 ms',
    path: '/raw/probed',
    method: 'POST',
    delayMs: 20,
  },
  { name: 'captured send, without a probe', path: '/raw/send', method: 'POST' },
  { name: 'captured send of ten times the size', path: '/raw/send', method: 'POST', bytes: 10 * USUAL_BYTES },
  { name: 'captured send of 1 MB', path: '/raw/send', method: 'POST', bytes: 1_000_000, count: 2 },
  { name: 'other POST', path: '/raw/other', method: 'POST' },
  { name: 'GET', path: '/raw/other', method: 'GET' },
];

/** The extension tells a page to make each request that it has saved. */
function countCaptures() {
  globalThis.captures = [];
  document.addEventListener('tabpost:to-page', ({ detail }) => {
    if (JSON.parse(detail).t === 'go') captures.push(detail);
  });
}

async function timeRequests({ path, method, count, bytes }) {
  const times = [];
  for (let index = 0; index < count; index++) {
    const body = method === 'GET' ? undefined : JSON.stringify({ text: 'hello', padding: 'x'.repeat(bytes) });
    // People pause between messages, so no request here rides on the one before it.
    await new Promise((resolve) => setTimeout(resolve, 60));
    const start = performance.now();
    await (await fetch(path, { method, body, headers: { 'content-type': 'application/json' } })).text();
    times.push(performance.now() - start);
  }
  return times;
}

const percentile = (times: number[], share: number) =>
  times.toSorted((a, b) => a - b)[Math.floor(times.length * share)];

/** Not Playwright, which traces every page's requests and not the worker's, and so would flatter the extension. */
function launch({ userDataDir = undefined, args = [] } = {}) {
  return puppeteer.launch({
    executablePath: chromiumPath(),
    userDataDir,
    args: [...CHROMIUM_ARGS, '--no-sandbox', ...args],
    enableExtensions: true,
    networkEnabled: false,
    targetFilter: (target) => !target.url().startsWith('chrome-extension:'),
  });
}

function writeHeaderRuleExtension() {
  const dir = scratchDir();
  const action = { type: 'modifyHeaders', requestHeaders: [{ header: 'Referer', operation: 'remove' }] };
  const manifest = {
    manifest_version: 3,
    name: 'One header rule',
    version: '1',
    permissions: ['declarativeNetRequestWithHostAccess'],
    host_permissions: ['http://127.0.0.1/*'],
    declarative_net_request: { rule_resources: [{ id: 'rules', enabled: true, path: 'rules.json' }] },
  };
  writeFileSync(join(dir, 'manifest.json'), JSON.stringify(manifest));
  writeFileSync(
    join(dir, 'rules.json'),
    JSON.stringify([{ id: 1, condition: { urlFilter: '#never|' }, action }]),
  );
  return dir;
}

/** The pages take turns, so that drift hits both. The first round only warms up. */
async function measure(pages, site: Site, rounds: number) {
  const rows = [];
  for (const { name, count = 10, bytes = USUAL_BYTES, delayMs, ...request } of CASES) {
    site.beforeProbe = site.answer = async () => (delayMs ? sleep(delayMs, {}) : {});
    const [ours, native, control] = [[], [], []];
    for (let round = 0; round <= rounds; round++) {
      for (const [index, times] of [ours, native, control].entries()) {
        const block = await pages[index].evaluate(timeRequests, { ...request, count, bytes });
        if (round > 0) times.push(...block);
      }
    }
    site.received.length = 0;
    const captured = await pages[0].evaluate(() => captures.splice(0).length);
    if (captured !== (name.startsWith('captured') ? (rounds + 1) * count : 0)) {
      throw new Error(`${name}: ${captured} requests went through the extension.`);
    }
    const [withMs, withoutMs] = [percentile(ours, 0.5), percentile(native, 0.5)];
    const addedP95Ms = percentile(ours, 0.95) - percentile(native, 0.95);
    const byHeaderRuleMs = percentile(control, 0.5) - withoutMs;
    const noiseMs = percentile(native, 0.75) - percentile(native, 0.25);
    rows.push({ name, withoutMs, withMs, addedMs: withMs - withoutMs, addedP95Ms, byHeaderRuleMs, noiseMs });
  }
  return rows;
}

export async function benchExtension(rounds = 10) {
  const [extension, site] = [await Extension.launch(), await Site.start()];
  let rows;
  try {
    await extension.protect(site.origin, [
      site.rawRule({ name: 'Probed', url: `${site.origin}/raw/probed` }),
      site.rawRule({ probe: false }),
    ]);
    await extension.restart(async () => {
      const browsers = [
        await launch({ userDataDir: extension.profile }),
        await launch(),
        await launch({ args: [`--load-extension=${writeHeaderRuleExtension()}`] }),
      ];
      try {
        const pages = await Promise.all(browsers.map((browser) => browser.newPage()));
        await Promise.all(pages.map((page) => page.goto(`${site.origin}/blank`)));
        await pages[0].evaluate(countCaptures);
        await sleep(SETTLE_MS);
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
