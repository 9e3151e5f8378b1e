import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { expect, test } from 'vitest';

/** For the two bundles that a browser downloads. docs/performance.md says where the bytes go. */
const BUDGET_BYTES = 31_200;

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
  expect(sizes.tab + sizes.worker).toBeLessThanOrEqual(BUDGET_BYTES);
});
