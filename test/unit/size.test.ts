import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { expect, test } from 'vitest';

/** The size of Socket.IO's client. docs/performance.md says where the bytes go. */
const PAGE_BUDGET_BYTES = 13_200;
/** The size of Replicache, for the page and the worker together. */
const BUDGET_BYTES = 35_600;

async function gzippedBytes(contents) {
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: import.meta.dirname },
    bundle: true,
    minify: true,
    format: 'esm',
    conditions: ['tabpost-source'],
    write: false,
  });
  return gzipSync(outputFiles[0].contents, { level: 9 }).length;
}

test('connect and startWorker with the WebSocket transport fit the size budget', async () => {
  const tab = `export { connect } from 'tabpost';`;
  const worker = `export { startWorker, webSocketTransport } from 'tabpost/worker';`;
  const sizes = { tab: await gzippedBytes(tab), worker: await gzippedBytes(worker) };
  console.info('Minified and gzipped bytes:', sizes);
  expect(sizes.tab).toBeLessThanOrEqual(PAGE_BUDGET_BYTES);
  expect(sizes.tab + sizes.worker).toBeLessThanOrEqual(BUDGET_BYTES);
});
