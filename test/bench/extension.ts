/**
 * The time that the extension adds to a request, on loopback.
 *
 *     npx node test/bench/extension.ts [rounds]
 */
import { Extension } from '../support/extension.ts';
import { Site } from '../support/extension-site.ts';

/** Requests alternate between a protected and an unprotected page in blocks of this many, so drift hits both. */
const BLOCK = 20;

const CASES = [
  { name: 'captured send, no dedup (probe first)', path: '/raw/plain', method: 'POST' },
  { name: 'captured send, 24 h dedup window', path: '/raw/dedup', method: 'POST' },
  { name: 'captured send of 1 MB', path: '/raw/dedup', method: 'POST', bytes: 1_000_000, share: 0.1 },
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

export async function benchExtension(rounds = 10) {
  const extension = await Extension.launch();
  // On another host, so that it has none of the extension's scripts.
  const [site, bare] = [await Site.start(), await Site.start('localhost')];
  try {
    await extension.protect(site.origin, [
      site.rawRule({ name: 'Plain', url: `${site.origin}/raw/plain` }),
      site.rawRule({
        url: `${site.origin}/raw/dedup`,
        addIdHeader: 'Idempotency-Key',
        dedupWindowSeconds: 86_400,
      }),
    ]);
    await extension.optionsPage.close();
    const pages = [await site.open(extension.context), await bare.open(extension.context)];
    const rows = [];
    for (const { name, share = 1, ...request } of CASES) {
      const [ours, native] = [[], []];
      for (let round = 0; round <= rounds; round++) {
        for (const [index, times] of [ours, native].entries()) {
          const block = await pages[index].evaluate(timeRequests, { ...request, count: BLOCK * share });
          if (round > 0) times.push(...block);
        }
      }
      const captured = site.received.splice(0).filter(({ headers }) => headers.connection === 'close').length;
      bare.received.length = 0;
      if (captured !== (name.startsWith('captured') ? (rounds + 1) * BLOCK * share : 0)) {
        throw new Error(`${name}: ${captured} requests went through the extension.`);
      }
      const [withMs, withoutMs] = [percentile(ours, 0.5), percentile(native, 0.5)];
      rows.push({
        name,
        withoutMs,
        withMs,
        addedMs: withMs - withoutMs,
        addedP95Ms: percentile(ours, 0.95) - percentile(native, 0.95),
      });
    }
    return rows;
  } finally {
    await Promise.all([extension.close(), site.close(), bare.close()]);
  }
}

if (import.meta.main) {
  const rows = await benchExtension(Number(process.argv[2] ?? 10));
  console.table(
    JSON.parse(JSON.stringify(rows, (_, value) => (typeof value === 'number' ? +value.toFixed(1) : value))),
  );
}
