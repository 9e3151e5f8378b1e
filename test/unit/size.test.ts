import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { expect, test } from 'vitest';

/** Just above today's sizes, which are over the peers'. docs/performance.md says where the bytes go. */
const MAX_PAGE_BYTES = 17_200;
const MAX_TOTAL_BYTES = 55_000;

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

test('connect and startWorker with the WebSocket transport have not grown', async () => {
  const tab = `export { connect } from 'tabpost';`;
  const worker = `export { startWorker, webSocketTransport } from 'tabpost/worker';`;
  const sizes = { tab: await gzippedBytes(tab), worker: await gzippedBytes(worker) };
  console.info('Minified and gzipped bytes:', sizes);
  expect(sizes.tab).toBeLessThanOrEqual(MAX_PAGE_BYTES);
  expect(sizes.tab + sizes.worker).toBeLessThanOrEqual(MAX_TOTAL_BYTES);
});
